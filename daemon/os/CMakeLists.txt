add_library(os STATIC activation_${ANEB_OS}.c files.c list.c log.c memory.c
  process.c process_${ANEB_OS}.c seal.c table.c power.c)
target_link_libraries(os PUBLIC proto iosurface)

add_custom_target(hash_sources
  COMMAND ${CMAKE_COMMAND} "-DROOT=${PROJECT_SOURCE_DIR}" "-DOUTPUT=${ANEB_GENERATED}/build_id.c"
          -P "${PROJECT_SOURCE_DIR}/.ci/cmake/BuildId.cmake"
  BYPRODUCTS "${ANEB_GENERATED}/build_id.c"
  VERBATIM)
add_library(build_id STATIC "${ANEB_GENERATED}/build_id.c")
add_dependencies(build_id hash_sources)

add_library(os_json STATIC json.c)
target_link_libraries(os_json PUBLIC os system::jansson)
