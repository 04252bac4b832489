aneb_unit_test(cache SOURCES test_cache.c LIBRARIES cache)
