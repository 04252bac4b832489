aneb_unit_test(cache SOURCES test_cache.c LIBRARIES cache)
aneb_unit_test(probe_results SOURCES test_probe_results.c LIBRARIES cache)
