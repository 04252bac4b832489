# Language level, warnings and output folders, for every target.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Assertions stay on: they guard invariants, and a supervised process that stops is restarted.
set(CMAKE_C_FLAGS_RELEASE "-O2")

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla)
if(ANEB_WERROR)
  add_compile_options(-Werror)
endif()
if(ANEB_SANITIZE)
  add_compile_options(-fsanitize=${ANEB_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=${ANEB_SANITIZE})
endif()

# Files that differ by platform are named NAME_${ANEB_OS}.c or NAME_${ANEB_CPU}.c.
if(APPLE)
  set(ANEB_OS darwin)
  add_compile_definitions(_DARWIN_C_SOURCE)
else()
  set(ANEB_OS linux)
  add_compile_definitions(_GNU_SOURCE)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(arm64|aarch64)$")
  set(ANEB_CPU arm64)
else()
  set(ANEB_CPU x86)
endif()

# Includes are written from the root: "proto/base/error.h". Generated headers go by their bare names.
set(ANEB_GENERATED "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${ANEB_GENERATED}")
include_directories("${PROJECT_SOURCE_DIR}")
include_directories(SYSTEM "${ANEB_GENERATED}")
add_compile_definitions(ANEB_RELEASE="${PROJECT_VERSION}")
