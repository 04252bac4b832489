aneb_unit_test(cli
  SOURCES main.c test_figures.c test_golden_frames.c test_npy.c test_trace_file.c
  LIBRARIES cli_support system::crypto)
target_compile_definitions(test_cli PRIVATE PROTOCOL_PAGE="${PROJECT_SOURCE_DIR}/docs/protocol.md")
