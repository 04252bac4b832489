foreach(topic rewrites variant)
  aneb_unit_test(import_${topic} SOURCES test_${topic}.c trial.c LIBRARIES importer)
endforeach()
