add_library(engine STATIC staging.c variant.c)
target_link_libraries(engine PUBLIC os import_messages)
