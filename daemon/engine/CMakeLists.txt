add_library(engine STATIC variant.c)
target_link_libraries(engine PUBLIC os import_messages)
