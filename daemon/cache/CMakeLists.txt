aneb_sources(sources .)
add_library(cache STATIC ${sources})
target_link_libraries(cache PUBLIC import_messages os_json system::sqlite)
