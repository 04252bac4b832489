add_library(engine STATIC staging.c variant.c)
target_link_libraries(engine PUBLIC os import_messages)

add_library(split_engine STATIC buffer.c split/binding.c split/engine.c split/wiring.c)
target_link_libraries(split_engine PUBLIC engine iosurface)
