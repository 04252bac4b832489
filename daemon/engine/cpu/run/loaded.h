/* A program as it stays in memory once its graphs have gone. */
#pragma once

#include "daemon/engine/cpu/plan/graph.h"
#include "daemon/engine/cpu/program.h"
#include "daemon/engine/cpu/run/blocks.h"

typedef enum {
    OPERAND_ABSENT,
    OPERAND_WORKSPACE,
    OPERAND_CONSTANT,
    OPERAND_PORT
} operand_kind;

typedef struct {
    operand_kind kind;
    size_t place; /* As in cpu_storage. */
} loaded_operand;

typedef struct {
    /* NULL for a jump, whose one input is its condition, if it has one. A jump with parameters is a
     * guard: it ends the eval, and they are the message. */
    cpu_kernel *kernel;
    const void *parameters;
    size_t tasks;
    uint64_t cost;  /* Rough nanoseconds. */
    bool is_shared; /* Among the pool's threads. */
    size_t target;  /* The step that a jump goes to. */
    size_t input_count;
    size_t output_count;
} loaded_step;

typedef struct {
    cpu_function described;
    size_t step_count;
    loaded_step *steps;
    size_t first_store; /* The first step that writes to a port. */
    size_t operand_count;
    loaded_operand *operands; /* Of each step in turn. */
    bool uses_pool;
} loaded_function;

struct cpu_program {
    mil_arena arena;
    size_t function_count;
    loaded_function *functions;
    uint64_t loop_turns;
    size_t threads;
    memory_block constants;
    workspace_pool own_workspaces;
    workspace_pool *workspaces; /* Each holds temporaries, then each thread's scratch. */
    size_t temporary_bytes;
    size_t scratch_bytes;

    /* A fit has neither constants nor workspaces of its own. A constant's place is an index here.
     */
    size_t stored_count;
    struct stored_constant **stored;
};

/* load.c. A program on its way. */
typedef struct {
    cpu_program *program;
    cpu_graph *graphs; /* One for each function. */
} program_draft;

/* Plans and schedules each function. Free the draft even after a failure. */
bool draft_plan(mil_program *source, const cpu_limits *limits, program_draft *draft,
                error_info *error);

/* Fails if the program would take too much memory with these constants. */
bool draft_check_size(const program_draft *draft, uint64_t constant_bytes, const cpu_limits *limits,
                      error_info *error);

/* Keeps the steps, once each constant has its place, and returns the size of a workspace. */
size_t draft_keep(const program_draft *draft);

/* Also frees its program, unless that has been set to NULL. */
void draft_free(program_draft *draft, size_t graph_count);

/* Parses model.mil in the folder, and maps its weights. Free *out even after a failure. */
bool source_read_folder(const char *folder, mil_program **out, error_info *error);
