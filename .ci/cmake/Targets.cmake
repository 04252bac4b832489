# Shorthands for the kinds of target that several folders declare.

# aneb_sources(VARIABLE FOLDER...): the folders' C files, less main.c and other platforms' files.
function(aneb_sources variable)
  list(TRANSFORM ARGN APPEND "/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB files CONFIGURE_DEPENDS ${patterns})
  set(others darwin linux arm64 x86)
  list(REMOVE_ITEM others ${ANEB_OS} ${ANEB_CPU})
  list(JOIN others "|" others)
  list(FILTER files EXCLUDE REGEX "(/main|_(${others}))\\.c$")
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

# aneb_protobuf(TARGET NAME [LIBRARY...]): a library generated from proto/NAME.proto.
function(aneb_protobuf target name)
  set(outputs "${ANEB_GENERATED}/${name}.pb-c.c" "${ANEB_GENERATED}/${name}.pb-c.h")
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND ${PROTOC_C} "--c_out=${ANEB_GENERATED}" -I. ${name}.proto
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/proto"
    DEPENDS "${PROJECT_SOURCE_DIR}/proto/${name}.proto"
    VERBATIM)
  add_library(${target} STATIC ${outputs})
  target_link_libraries(${target} PUBLIC system::protobuf ${ARGN})
endfunction()

# aneb_program(NAME SOURCE...): an installed executable.
function(aneb_program name)
  add_executable(${name} ${ARGN})
  install(TARGETS ${name} RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
  # Apple files compiled programs under the caller's signing identifier, so every build has the same.
  if(APPLE AND NOT CMAKE_CROSSCOMPILING)
    set(sign codesign --force --sign - --identifier local.aneb.${name})
    add_custom_command(TARGET ${name} POST_BUILD COMMAND ${sign} $<TARGET_FILE:${name}> VERBATIM)
    # Stripping breaks a signature, and macOS kills a program whose signature is broken.
    install(CODE "
      set(folder \"${CMAKE_INSTALL_BINDIR}\")
      cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
      execute_process(COMMAND ${sign} \"\$ENV{DESTDIR}\${folder}/${name}\" COMMAND_ERROR_IS_FATAL ANY)")
  endif()
endfunction()

# aneb_test_program(NAME SOURCES file... LIBRARIES target...): built into tests/bin/.
function(aneb_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 ARGUMENT "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${ARGUMENT_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARGUMENT_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
endfunction()

# aneb_unit_test(NAME SOURCES file... LIBRARIES target...): a Check program that CTest runs.
function(aneb_unit_test name)
  aneb_test_program(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE unit_main)
  add_test(NAME ${name} COMMAND test_${name})
endfunction()
