cmake_minimum_required(VERSION 3.21)
project(aneb VERSION 0.1.0 LANGUAGES C DESCRIPTION "A broker for Apple's Neural Engine")

option(ANEB_TESTS "Build the tests, the stand-in frameworks and the benchmarks" ON)
option(ANEB_WERROR "Treat compiler warnings as errors" OFF)
set(ANEB_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(GNUInstallDirs)
include(.ci/cmake/Compiler.cmake)
include(.ci/cmake/Dependencies.cmake)
include(.ci/cmake/Targets.cmake)

foreach(folder proto daemon/os daemon/mil daemon/engine daemon/engine/cpu daemon/engine/ane
               daemon/import daemon/cache daemon/worker daemon/broker client launchd)
  add_subdirectory(${folder})
endforeach()

if(ANEB_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
