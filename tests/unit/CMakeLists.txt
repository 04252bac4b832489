aneb_find(check check.h check_pic check)
# Debian's Check is static and was built against subunit.
find_library(ANEB_subunit_LIBRARY subunit)

add_library(unit_main STATIC unit.c)
target_link_libraries(unit_main PUBLIC system::check Threads::Threads m
                      $<$<BOOL:${ANEB_subunit_LIBRARY}>:${ANEB_subunit_LIBRARY}>)
target_compile_definitions(unit_main PUBLIC CORPUS_FOLDER="${PROJECT_SOURCE_DIR}/../shared/corpus")

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder "${list}" DIRECTORY)
  add_subdirectory("${folder}")
endforeach()
