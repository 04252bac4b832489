aneb_unit_test(mil_arena SOURCES test_arena.c LIBRARIES mil os)
aneb_unit_test(mil_text SOURCES test_text.c LIBRARIES mil os)
aneb_unit_test(mil_errors SOURCES test_errors.c LIBRARIES mil os)
aneb_unit_test(mil_weights SOURCES test_weights.c LIBRARIES mil os)
