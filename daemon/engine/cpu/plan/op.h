/* All that an op is written with. An op is a row in its family's table, under ops/, and a plan
 * function, which reads the arguments, works out the results' types, and adds the steps that
 * compute them. It runs when a program is checked, compiled or loaded, never in an eval.
 *
 * Nothing here returns a failure: a call that finds something wrong, like op_invalid(), leaves the
 * plan function by longjmp(). So a plan function owns nothing, and takes memory from op_allocate().
 *
 * The planner does the rest. It checks results against the declared types and rounds float16 ones,
 * runs steps whose inputs are constant ahead of time, drops those whose outputs are empty or
 * unused, fuses maps, and places tensors in memory. */
#pragma once

#include "daemon/engine/cpu/kernels/maps.h"
#include "daemon/engine/cpu/kernels/view.h"
#include "daemon/mil/mil.h"

/* No tensor has more elements, even leaving out its empty axes. So a product of its dims fits an
 * int, and a product of two such fits a size_t. */
#define CPU_MAX_ELEMENTS ((size_t)INT32_MAX)

typedef struct op_context op_context;

typedef struct {
    mil_dtype dtype; /* As MIL sees it. Its elements are words; see kernel.h. */
    cpu_shape shape;
    size_t count;
    struct cpu_storage *storage; /* The planner's own. */
} cpu_tensor;

typedef struct {
    const char *name; /* NULL ends a table. */
    void (*plan)(op_context *op);
    /* Its results are elements of its inputs, or otherwise need no rounding to float16. */
    bool only_moves;
    const void *detail;    /* For a plan function that serves several rows. */
    const char *arguments; /* Left out of the tables: it is filled in from signatures.c. */
} op_row;

/* The op being planned. */
const mil_operation *op_operation(const op_context *op);
const void *op_detail(const op_context *op);
int op_opset(const op_context *op); /* 17 for ios17. */

/* False in a check, where only types matter, and where earlier ops may have been refused. */
bool op_will_run(const op_context *op);

/* The program is wrong. The message follows the op's name: "`axis` is 4, but the rank is 2". */
_Noreturn void op_invalid(op_context *op, const char *format, ...) PRINTF_LIKE(2);

/* The program may be right, but the CPU cannot run this form of the op. */
_Noreturn void op_unsupported(op_context *op, const char *format, ...) PRINTF_LIKE(2);

/* Zero-filled memory for as long as the program is loaded, so parameters may point into it. The
 * size must be bounded by the op's text; a table that grows with a tensor is a step's output. */
void *op_allocate(op_context *op, size_t count, size_t size);
mil_arena *op_arena(const op_context *op); /* Where that comes from. */

/* Arguments that are tensors. */

bool op_has(const op_context *op, const char *name);
const cpu_tensor *op_input(op_context *op, const char *name);
const cpu_tensor *op_optional(op_context *op, const char *name); /* NULL if it is absent. */
const cpu_tensor *op_floats(op_context *op, const char *name);
const cpu_tensor *op_indices(op_context *op, const char *name); /* Of any integer type. */

/* Each tensor of a variadic argument: at least one. */
const cpu_tensor *const *op_inputs(op_context *op, const char *name, size_t *count);

/* The tensor of any variable defined so far, for an op that looks back at how its input was made.
 */
const cpu_tensor *op_tensor_of(op_context *op, const mil_variable *variable);

bool tensor_is_float(const cpu_tensor *x);
bool tensor_is_constant(const cpu_tensor *x);

/* Arguments that decide the plan. Each is computed now, and is unsupported unless it is constant.
 * One that is absent has its default from mil/signatures.c, and is missing if it has none. One that
 * this op never has reads as 0. */

double op_default(op_context *op, const char *name);
const cpu_word *op_constant(op_context *op, const char *name, const cpu_tensor *x);
int64_t op_integer(op_context *op, const char *name);
float op_number(op_context *op, const char *name);
bool op_flag(op_context *op, const char *name);
const char *op_string(op_context *op, const char *name);

/* The string's index in `choices`, which ends with NULL. */
size_t op_choice(op_context *op, const char *name, const char *const *choices);

/* Reads up to `capacity` integers or bools, each in the range of int32_t, and returns how many. */
size_t op_integers(op_context *op, const char *name, int64_t *out, size_t capacity);

/* Reads exactly `count` of them. */
void op_integers_exactly(op_context *op, const char *name, int64_t *out, size_t count);

/* An axis of a tensor of that rank, from one that may count from the end. */
size_t op_wrap_axis(op_context *op, const char *name, int64_t axis, size_t rank);
size_t op_axis(op_context *op, const char *name, size_t rank);

/* A list of distinct axes, as a mask with bit 0 for axis 0. If it is absent, all of them. */
unsigned op_axes(op_context *op, const char *name, size_t rank);

/* Shapes. */

typedef struct {
    char text[MIL_TYPE_TEXT_SIZE];
} shape_words;

/* For messages: shape_text(&x->shape).text is "[1, 768]". */
shape_words shape_text(const cpu_shape *shape);

void op_require_rank(op_context *op, const char *name, const cpu_tensor *x, size_t least,
                     size_t most);
void op_require_shape(op_context *op, const char *name, const cpu_tensor *x,
                      const cpu_shape *shape);

/* Its elements; unsupported if there are more than a tensor may have. */
size_t op_count(op_context *op, const cpu_shape *shape);

/* Adds a last axis, refusing a negative or excessive size or rank. */
void op_append_dim(op_context *op, cpu_shape *shape, int64_t size);

/* The shape that two broadcast to. */
cpu_shape op_broadcast_shape(op_context *op, const cpu_shape *first, const cpu_shape *second);

/* Reads a tensor of shape `from` as one of shape `to`, which it must broadcast to. */
cpu_view op_broadcast_view(op_context *op, const cpu_shape *from, const cpu_shape *to);

/* For a result whose shape the inputs' values decide. Unsupported if it was declared with a `?`. */
cpu_shape op_declared_shape(op_context *op, size_t result);

/* Making tensors. */

/* One that a step is yet to write. */
const cpu_tensor *op_tensor(op_context *op, mil_dtype dtype, const cpu_shape *shape);

/* Constants. The words are copied. */
const cpu_tensor *op_literal(op_context *op, mil_dtype dtype, const cpu_shape *shape,
                             const cpu_word *words);
const cpu_tensor *op_scalar(op_context *op, mil_dtype dtype, double number);

/* The same words in another shape, or taken for another type. Both are free. */
const cpu_tensor *op_reshape(op_context *op, const cpu_tensor *x, const cpu_shape *shape);
const cpu_tensor *op_retype(op_context *op, const cpu_tensor *x, mil_dtype dtype);

/* A vector shaped to broadcast along one axis of `like`, whose size it must have, or else 1. */
const cpu_tensor *op_along_axis(op_context *op, const cpu_tensor *vector, const cpu_tensor *like,
                                size_t axis);

/* The tensor that a view of x shows, after checking that it stays within x. Maps and matrix
 * products read through it, so often no copy is made. */
const cpu_tensor *op_view(op_context *op, const cpu_tensor *x, const cpu_view *view);

/* Axis i of the result is axis order[i] of x. */
const cpu_tensor *op_transpose(op_context *op, const cpu_tensor *x, const size_t *order);

/* The reverse of op_view(): x as a view of another tensor, returned, that it would be copied from.
 * If there is none, x itself as it lies. */
const cpu_tensor *op_source(op_context *op, const cpu_tensor *x, cpu_view *view);

/* Applies a map to operands that broadcast; b and c may be NULL. */
const cpu_tensor *op_map(op_context *op, map_kernel *map, mil_dtype dtype, const cpu_tensor *a,
                         const cpu_tensor *b, const cpu_tensor *c);

/* The same for a shared map whose result has the type of a. */
const cpu_tensor *op_apply(op_context *op, map_id id, const cpu_tensor *a, const cpu_tensor *b);

/* Converts as the op `cast` does. */
const cpu_tensor *op_cast(op_context *op, const cpu_tensor *x, mil_dtype dtype);

/* a * b over their last two axes; the others broadcast. */
const cpu_tensor *op_matmul(op_context *op, const cpu_tensor *a, bool transpose_a,
                            const cpu_tensor *b, bool transpose_b);

/* Steps. */

enum {
    STEP_MAX_TENSORS = 8
};

typedef struct {
    cpu_kernel *kernel;
    const void *parameters; /* Copied. */
    size_t parameter_bytes;
    /* The kernel gets the words of each, in the same place; NULL stays NULL. An input may be empty,
     * and so may an output if another is not. */
    const cpu_tensor *inputs[STEP_MAX_TENSORS];
    const cpu_tensor *outputs[STEP_MAX_TENSORS];
    /* In place of `inputs`, where there may be more. */
    const cpu_tensor *const *many_inputs;
    size_t many_input_count;
    size_t tasks;  /* Pieces that threads may do at once; 0 means 1. */
    uint64_t cost; /* Nanoseconds on one core, roughly; 0 means one for each element touched. */
    size_t scratch_bytes;
    /* Its one output is its first input with changes, and may be given the same memory. The kernel
     * then sees equal addresses, and need not copy. */
    bool updates_input;
} op_step;

#define PARAMETERS(value) .parameters = &(value), .parameter_bytes = sizeof(value)

void op_add_step(op_context *op, const op_step *step);

/* Gives the op's next result. A list is a tensor too, in whatever form its ops agree on: its
 * declared type is not checked. */
void op_result(op_context *op, const cpu_tensor *x);

/* Control flow. A block's steps go inline, between labels and jumps. */

/* Plans the ops of one of this op's blocks on those inputs, and returns its outputs. */
const cpu_tensor *const *op_block(op_context *op, size_t block, const cpu_tensor *const *inputs,
                                  size_t input_count, size_t *output_count);

/* A tensor that may be written many times: by op_assign(), or as a step's output, which then keeps
 * what the step leaves alone. What is reshaped from it changes with it. */
const cpu_tensor *op_variable(op_context *op, mil_dtype dtype, const cpu_shape *shape);
void op_assign(op_context *op, const cpu_tensor *variable, const cpu_tensor *x);

typedef struct cpu_node op_label;

op_label *op_new_label(op_context *op);
void op_place_label(op_context *op, op_label *label);

/* Jumps unless `condition`, one bool, is true; always, if it is NULL. An eval that jumps back too
 * often fails. */
void op_jump_unless(op_context *op, const cpu_tensor *condition, op_label *label);

/* Fails each eval in which `condition`, one bool, is false, before it writes any output. The cause
 * follows the op's name, as with op_invalid(). */
void op_guard(op_context *op, const cpu_tensor *condition, const char *cause);

/* The same with the error_info that a step has left at the start of `error`. */
void op_guard_with_error(op_context *op, const cpu_tensor *condition, const cpu_tensor *error);
