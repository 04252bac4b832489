aneb_sources(sources . base clients loading objects report workers)
add_library(broker STATIC ${sources})
target_link_libraries(broker PUBLIC board build_id cache engine iosurface worker_messages system::uv)

aneb_program(anebd main.c)
target_link_libraries(anebd PRIVATE broker)
add_dependencies(anebd aneb-import aneb-worker)
