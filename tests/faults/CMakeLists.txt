if(APPLE)
  return()
endif()

aneb_test_program(fault_errand SOURCES errand.c LIBRARIES recipe)

add_library(fault_shim MODULE shim.c)
target_compile_options(fault_shim PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(fault_shim PRIVATE -fno-sanitize=all)
target_link_libraries(fault_shim PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(fault_shim PROPERTIES
  C_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib")
