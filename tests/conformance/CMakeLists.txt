aneb_test_program(list_ops SOURCES list_ops.c LIBRARIES cpu_engine)
add_test(NAME ops_page_is_current
         COMMAND sh -c "\"$0\" | diff \"$1\" - || ! echo 'Run: make docs-ops'"
                 $<TARGET_FILE:list_ops> ${PROJECT_SOURCE_DIR}/docs/ops.md)
