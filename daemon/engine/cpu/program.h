/* The cpu engine without the cache around it: loads a MIL program, and evaluates its functions.
 * Shapes must be fixed, and states lowered to inputs and outputs. */
#pragma once

#include "daemon/mil/mil.h"
#include "proto/base/tensor.h"

typedef struct cpu_program cpu_program;
typedef struct cpu_binding cpu_binding;

typedef struct {
    const char *name;
    tensor_layout layout; /* Packed. */
    /* For an output that is an input with some slices changed: that input's name, or else NULL. */
    const char *patched_input;
} cpu_port;

typedef struct {
    const char *name;
    size_t input_count;
    size_t output_count;
    const cpu_port *ports; /* The inputs, then the outputs, in the order of the text. */
} cpu_function;

typedef struct {
    uint64_t bytes;      /* Of the constants, and of the memory that an eval works in. */
    uint64_t work;       /* Rough nanoseconds, to compute the constants, and for an eval's steps. */
    uint64_t loop_turns; /* In one eval. */
    bool is_one_thread;  /* Evals leave the helper threads to others. */
} cpu_limits;

extern const cpu_limits cpu_default_limits;

/* Loads the BLAS. Call it once, before other threads read the environment. Without it, results are
 * the same and matrix products are slow. */
bool cpu_start(error_info *error);

/* Computes the constants of the program in `folder`, which holds model.mil and its weight files,
 * and leaves them in the file `prepared`. CODE_REFUSED if the CPU cannot run the program. */
bool cpu_program_prepare(const char *folder, const char *prepared, error_info *error);

/* Maps the constants from `prepared`: CODE_NOT_FOUND if that is missing, cut short or of another
 * release. If it is NULL, they are computed into memory. */
bool cpu_program_load(const char *folder, const char *prepared, cpu_program **out,
                      error_info *error);

/* The same from a program that has been read, with its weights mapped. It is not kept. */
bool cpu_program_create(mil_program *source, const cpu_limits *limits, cpu_program **out,
                        error_info *error);

/* Its bindings must have gone. Safe on NULL. */
void cpu_program_free(cpu_program *program);

uint64_t cpu_program_bytes(const cpu_program *program);

/* In the order of the text; NULL past the last. */
const cpu_function *cpu_program_function(const cpu_program *program, size_t index);

/* Takes a buffer for each port, aligned for its dtype; the array is not kept. No output may overlap
 * another buffer, but one may be the very buffer of its `patched_input`, and is then not copied. */
bool cpu_bind(cpu_program *program, size_t function, void *const *buffers, cpu_binding **out,
              error_info *error);
void cpu_unbind(cpu_binding *binding);

/* Any thread may call it; evals of one program that overlap each get working memory of their own.
 * Unless that is lacking, it fails only for a loop that does not
 * end, or an index that is out of range where that is checked, and has then written no output. */
bool cpu_eval(cpu_binding *binding, error_info *error);

/* Starts an eval, or goes on with the one that was paused. Between ops it asks `should_pause`, if
 * that is not NULL, and *is_done says whether it ran to the end. It never pauses once it has begun
 * to write outputs. */
bool cpu_advance(cpu_binding *binding, bool (*should_pause)(void *context), void *context,
                 bool *is_done, error_info *error);

/* Gives up the eval that was paused, if there is one. */
void cpu_abandon(cpu_binding *binding);
