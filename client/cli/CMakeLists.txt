# What needs no daemon, apart so that the tests and the fuzzer can link it.
add_library(cli_support STATIC
  element.c folder.c histogram.c memory.c npy_data.c npy_header.c output_folder.c page.c table.c
  terminal.c trace_file.c)
target_link_libraries(cli_support PUBLIC proto system::jansson)

aneb_program(aneb
  command.c complete.c help.c interrupt.c main.c measure.c observer.c scheduling.c sibling.c)
target_link_libraries(aneb PRIVATE cli_support aneb_static)

# Commands for models.
target_sources(aneb PRIVATE check.c inspect.c inspect_child.c)
target_sources(aneb PRIVATE bench.c compile.c inputs.c model.c progress.c run.c verify.c workload.c)

# Commands for the daemon.
target_sources(aneb PRIVATE
  app.c app_table.c cache.c dashboard.c metrics.c process_${ANEB_OS}.c status.c stop.c top.c trace.c)

# Commands for the machine.
target_sources(aneb PRIVATE profile.c synthetic.c)
target_sources(aneb PRIVATE
  child.c doctor.c doctor_checks.c doctor_report.c service.c service_${ANEB_OS}.c service_files.c)
target_link_libraries(aneb PRIVATE iosurface service_templates)

install(FILES man/aneb.1 man/anebd.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completions/aneb.bash RENAME aneb
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES completions/_aneb DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES completions/aneb.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/aneb)
