file(GLOB suites CONFIGURE_DEPENDS test_*.c)
aneb_unit_test(cpu SOURCES main.c snippet.c ${suites} LIBRARIES cpu_engine)
target_compile_options(test_cpu PRIVATE -Wno-missing-field-initializers)
