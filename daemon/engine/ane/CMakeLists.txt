add_library(ane_engine STATIC
  api.c device.c engine.c failure.c foundation.c layout.c model.c procedure.c program.c report.c
  request.c route_client.c route_memory.c runtime.c runtime_${ANEB_OS}.c self_test.c trial.c
  probe/probe.c probe/table.c probe/text.c)
target_link_libraries(ane_engine PUBLIC engine iosurface mil os_json)
# Objective-C exceptions unwind through these frames.
target_compile_options(ane_engine PRIVATE -fexceptions)

if(APPLE)
  # Clang goes by the file's extension, so the project need not enable a second language.
  set_source_files_properties(guard.m PROPERTIES LANGUAGE C COMPILE_OPTIONS "-xobjective-c")
  target_sources(ane_engine PRIVATE guard.m)
  find_library(ANEB_objc_LIBRARY objc REQUIRED)
  target_link_libraries(ane_engine PUBLIC "${ANEB_objc_LIBRARY}")
endif()
