/* One pass over a function, in which a rule keeps each op or writes others in its place. */
#pragma once

#include "daemon/mil/build.h"

typedef struct {
    mil_builder builder;
    mil_block *block;              /* Where ops are written. */
    const mil_operation *original; /* New ops take their position and names from it. */
    mil_variable **replacements;   /* By variable index. */
    size_t replacement_count;
    error_info *error;
} rewriter;

/* It gets each op after those in its blocks, with replaced variables already swapped. */
typedef bool rewrite_rule(rewriter *pass, mil_operation *operation, void *context);

bool rewrite_function(mil_program *program, mil_function *function, rewrite_rule *rule,
                      void *context, error_info *error);

/* Returns true, so that a rule can end with it. */
bool rewrite_keep(rewriter *pass, mil_operation *operation);

/* Later uses of `old`, a variable from before the pass, become uses of `replacement`. */
void rewrite_replace(rewriter *pass, const mil_variable *old, mil_variable *replacement);

typedef struct {
    const char *name;
    mil_variable *variable; /* NULL: the argument is left out. */
} operand;

/* OPERANDS({"x", first}, {"y", second}) */
#define OPERANDS(...) ((const operand[]){__VA_ARGS__, {NULL, NULL}})

/* Writes an op with one output, of that type, and returns the output. */
mil_variable *rewrite_emit(rewriter *pass, const char *name, const mil_type *type,
                           const operand *operands);

/* The same, defining a variable that exists. */
void rewrite_emit_into(rewriter *pass, const char *name, mil_variable *output,
                       const operand *operands);

/* Inline constants. */
mil_variable *constant_number(rewriter *pass, mil_dtype dtype, double number);
mil_variable *constant_integer(rewriter *pass, mil_dtype dtype, int64_t integer);
mil_variable *constant_integers(rewriter *pass, const int64_t *integers, size_t count);
mil_variable *constant_string(rewriter *pass, const char *text);
