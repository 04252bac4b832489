add_library(engine STATIC staging.c variant.c)
target_link_libraries(engine PUBLIC os import_messages)

aneb_sources(sources opinion split)
add_library(split_engine STATIC buffer.c ${sources})
target_link_libraries(split_engine PUBLIC cpu_engine engine iosurface)
