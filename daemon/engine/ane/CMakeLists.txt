aneb_sources(sources . doctor objc)
add_library(ane_engine STATIC ${sources})
target_link_libraries(ane_engine PUBLIC engine iosurface mil os_json)
# Objective-C exceptions unwind through these frames.
target_compile_options(ane_engine PRIVATE -fexceptions)

if(APPLE)
  # Clang goes by the file's extension, so the project need not enable a second language.
  set_source_files_properties(objc/guard.m PROPERTIES LANGUAGE C COMPILE_OPTIONS "-xobjective-c")
  target_sources(ane_engine PRIVATE objc/guard.m)
  find_library(ANEB_objc_LIBRARY objc REQUIRED)
  target_link_libraries(ane_engine PUBLIC "${ANEB_objc_LIBRARY}")
endif()
