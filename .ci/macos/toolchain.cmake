# For ./link, which makes the tools and the stub libraries first.
get_filename_component(tools "${CMAKE_CURRENT_LIST_DIR}/../../build/macos-tools" ABSOLUTE)

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER "${tools}/cc")
set(CMAKE_AR "${tools}/ar" CACHE FILEPATH "")
set(CMAKE_RANLIB "${tools}/ranlib" CACHE FILEPATH "")
# Nothing is installed from this build, but CMake asks for the tool.
set(CMAKE_INSTALL_NAME_TOOL true CACHE FILEPATH "")
# The results are never run, so the time that optimising takes is saved.
add_compile_options(-O0 -fno-sanitize=undefined -g0)

set(CMAKE_FIND_ROOT_PATH "${tools}/root")
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
