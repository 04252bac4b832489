aneb_unit_test(ane_rules SOURCES test_rules.c LIBRARIES ane_engine)

# These need the stand-in's controls.
if(NOT APPLE)
  foreach(name engine opinion split standin surfaces targets)
    aneb_test_program(test_ane_${name} SOURCES test_${name}.c LIBRARIES unit_main ane_engine)
    add_test(NAME ane_${name}
      COMMAND "${PROJECT_SOURCE_DIR}/tests/standin/with-standin" $<TARGET_FILE:test_ane_${name}>)
    set_tests_properties(ane_${name} PROPERTIES ENVIRONMENT "ANEB_BUILD_DIR=${PROJECT_BINARY_DIR}")
    target_sources(test_ane_${name} PRIVATE rig.c)
    target_link_libraries(test_ane_${name} PRIVATE mil)
    add_dependencies(test_ane_${name} standin)
  endforeach()
  target_link_libraries(test_ane_opinion PRIVATE split_engine)
  target_link_libraries(test_ane_split PRIVATE split_engine)

  # `aneb` as a Mac has it, so that what it tells launchd is tested here too.
  aneb_test_program(aneb_for_launchd
    SOURCES "${PROJECT_SOURCE_DIR}/client/cli/machine/service_darwin.c"
            "$<FILTER:$<TARGET_OBJECTS:aneb>,EXCLUDE,service_linux>"
    LIBRARIES "$<TARGET_PROPERTY:aneb,LINK_LIBRARIES>")
endif()
