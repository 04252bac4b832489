/* What the readers of a pipeline's stages share. Stages pass values by name, in a table from names
 * to variables of the same names. */
#pragma once

#include "daemon/import/read/package_reader.h"

/* The type of a pipeline's input until a stage takes it: only stages state theirs in MIL. */
#define UNTYPED ((mil_type){.kind = MIL_TUPLE})

typedef struct {
    package_reader *reader;
    size_t depth; /* Of pipelines within pipelines. */
    /* Of the ops whose meaning depends on the opset, the one from the oldest; or NULL. */
    const mil_operation *dated;
    const char *dated_opset;
} pipeline_reader;

bool stage_find(package_reader *reader, const name_table *values, const char *name,
                mil_variable **out);

/* The same as a stage's input of the type `wanted`, with a cast if its dtype is another. */
bool stage_take(pipeline_reader *pipeline, const name_table *values, const char *name,
                const mil_type *wanted, mil_variable **out);

/* Moves a stage's ops into the function, whose opset is the newest of its stages'. */
void stage_append(pipeline_reader *pipeline, const mil_block *body, const char *opset);

/* Fails if that has changed what an op means. */
bool stage_check_opsets(const pipeline_reader *pipeline);

typedef struct {
    const char *name;
    mil_variable *variable;
} stage_operand;

/* GIVEN({"x", first}, {"y", second}) */
#define GIVEN(...) ((const stage_operand[]){__VA_ARGS__, {NULL, NULL}})

/* Appends an op with one output to `block`, and returns that. Type inference fills in each `?`. */
mil_variable *stage_emit(package_reader *reader, mil_block *block, const char *operation,
                         const char *name, mil_type type, const stage_operand *operands);

/* The same for a cast, which keeps the name. It writes nothing if `x` has that dtype. */
mil_variable *stage_cast(package_reader *reader, mil_block *block, mil_variable *x,
                         mil_dtype dtype);
