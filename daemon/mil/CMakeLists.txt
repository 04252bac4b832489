aneb_sources(sources . text)
add_library(mil STATIC ${sources})
target_link_libraries(mil PUBLIC base)
