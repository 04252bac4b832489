if(APPLE)
  return()
endif()

add_library(mac_quirks MODULE quirks.c)
target_compile_options(mac_quirks PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(mac_quirks PRIVATE -fno-sanitize=all)
target_link_libraries(mac_quirks PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(mac_quirks PROPERTIES
  C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib")
