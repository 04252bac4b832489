# Run as a script from the root: writes the source archive of HEAD and a Homebrew formula for it into
# the folder OUTPUT. URL is the folder that the archive will be served from; by default, OUTPUT.

file(STRINGS CMakeLists.txt project_line REGEX "^project")
string(REGEX MATCH "[0-9]+\\.[0-9.]+" version "${project_line}")
set(archive aneb-${version}.tar.gz)
get_filename_component(OUTPUT "${OUTPUT}" ABSOLUTE)
if(NOT URL)
  string(REPLACE " " "%20" URL "file://${OUTPUT}")
endif()
string(APPEND URL /${archive})

file(MAKE_DIRECTORY "${OUTPUT}")
execute_process(COMMAND git archive --prefix=aneb-${version}/ -o "${OUTPUT}/${archive}" HEAD
                COMMAND_ERROR_IS_FATAL ANY)
file(SHA256 "${OUTPUT}/${archive}" SHA256)
configure_file("${CMAKE_CURRENT_LIST_DIR}/aneb.rb.in" "${OUTPUT}/aneb.rb" @ONLY)
