aneb_sources(sources . arrays daemon machine models pictures support)

# What needs no daemon, apart so that the tests and the fuzzer can link it.
set(plain "/(element|folder|formats|histogram|jpeg|memory|npy_data|npy_header|output_folder|page|picture|png|table|terminal|trace_file)\\.c$")
set(plain_sources ${sources})
list(FILTER plain_sources INCLUDE REGEX ${plain})
list(FILTER sources EXCLUDE REGEX ${plain})
add_library(cli_support STATIC ${plain_sources})
target_link_libraries(cli_support PUBLIC proto system::jansson system::jpeg system::png)

aneb_program(aneb main.c ${sources})
target_link_libraries(aneb PRIVATE cli_support aneb_static iosurface service_templates)

install(FILES man/aneb.1 man/anebd.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completions/aneb.bash RENAME aneb
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES completions/_aneb DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES completions/aneb.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/aneb)
