aneb_protobuf(coreml_messages coreml)

add_library(importer STATIC
  attention.c decode.c defaults.c fold.c half_form.c import.c lower.c naming.c normalise.c
  optimize.c package.c package_shapes.c package_value.c ports.c refusal.c rewrite.c scan.c shapes.c
  source.c tidy.c weight_plan.c weight_write.c)
target_link_libraries(importer PUBLIC mil cpu_engine os import_messages coreml_messages)

# For `aneb inspect` and `aneb check`.
target_sources(importer PRIVATE constraint_tests.c constraints.c cost.c findings.c report.c)
target_link_libraries(importer PUBLIC system::jansson)

aneb_program(aneb-import main.c memory_cap_${ANEB_OS}.c)
target_link_libraries(aneb-import PRIVATE importer build_id)
