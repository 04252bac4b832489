add_library(cache STATIC
  cache.c catalogue.c database.c eviction.c files.c names.c programs.c recovery.c schema.c
  variants.c)
target_link_libraries(cache PUBLIC import_messages os_json system::sqlite)
