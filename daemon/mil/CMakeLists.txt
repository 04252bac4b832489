add_library(mil STATIC
  arena.c build.c flexibility.c lexer.c mapping.c mil.c names.c parse.c parse_tensor.c parse_type.c
  parse_value.c parser.c place.c print.c scope.c signatures.c type.c value.c weights.c)
target_link_libraries(mil PUBLIC base)
