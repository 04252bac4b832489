# System libraries, as targets named system::NAME. They are found by file and not by pkg-config,
# which answers with the host's paths when cross-linking.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_program(PROTOC_C NAMES protoc-c protoc REQUIRED)

# Homebrew keeps some of these out of its main prefix.
if(APPLE AND NOT CMAKE_CROSSCOMPILING)
  foreach(prefix /opt/homebrew /usr/local)
    list(APPEND CMAKE_PREFIX_PATH ${prefix}/opt/openssl@3 ${prefix})
  endforeach()
endif()

# aneb_find(NAME HEADER LIBRARY...)
function(aneb_find name header)
  find_path(ANEB_${name}_INCLUDE ${header} REQUIRED)
  find_library(ANEB_${name}_LIBRARY NAMES ${ARGN} REQUIRED)
  add_library(system::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(system::${name} INTERFACE "${ANEB_${name}_INCLUDE}")
  target_link_libraries(system::${name} INTERFACE "${ANEB_${name}_LIBRARY}")
endfunction()

aneb_find(uv uv.h uv)
aneb_find(sqlite sqlite3.h sqlite3)
aneb_find(protobuf protobuf-c/protobuf-c.h protobuf-c)
aneb_find(crypto openssl/evp.h crypto)
aneb_find(jansson jansson.h jansson)
aneb_find(png png.h png)
aneb_find(jpeg jpeglib.h jpeg)
