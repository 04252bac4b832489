/* Each 16-bit value that is only a wider one in transit gets a wide twin, which goes through the
 * same ops. Whatever takes the value as an integer then reads the twin. */
#include "daemon/import/passes/widen.h"

#include "daemon/import/passes/operands.h"
#include "daemon/import/passes/rewrite.h"

enum {
    EXACT_IN_UINT16 = 65536,
    EXACT_IN_FP16 = 2049
};

/* The ops that the converter casts integers around. A cast anywhere else is the author's. */
#define INTEGER_MOVERS " gather gather_along_axis gather_nd squeeze topk "
#define FLOAT_MOVERS                                                                               \
    " expand_dims flatten2d gather gather_along_axis gather_nd identity reshape reverse "          \
    "slice_by_index slice_by_size split squeeze tile transpose "

typedef struct {
    size_t count;
    mil_variable **wide; /* By the narrow variable's index. */
} twins;

static mil_variable *twin_of(const twins *known, const mil_variable *variable) {
    return variable && variable->index < known->count ? known->wide[variable->index] : NULL;
}

static bool is_short(mil_dtype dtype) {
    return dtype == MIL_INT16 || dtype == MIL_UINT16;
}

static mil_variable *converted(rewriter *pass, mil_variable *x, mil_dtype dtype) {
    if (x->type.dtype == dtype)
        return x;
    mil_type type = x->type;
    type.dtype = dtype;
    return rewrite_emit(
        pass, "cast", &type,
        OPERANDS({"x", x}, {"dtype", constant_string(pass, mil_dtype_name(dtype))}));
}

static void set_operand(mil_operation *operation, const char *name, mil_variable *variable) {
    mil_find_argument(operation, name)->variables[0] = variable;
}

/* Writes the op again with one operand changed, and with results of those types. */
static mil_operation *repeat(rewriter *pass, const mil_operation *operation, operand changed,
                             const mil_dtype *dtypes, size_t dtype_count) {
    mil_builder *builder = &pass->builder;
    mil_operation *copy = mil_operation_new(builder, operation->name, operation->position);
    copy->origin = mil_origin(operation);
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_argument *from = &operation->arguments[i];
        mil_argument *to = mil_add_argument(builder, copy, from->name);
        for (size_t j = 0; j < from->count; j++)
            mil_bind(builder, to, from->variables[j]);
    }
    set_operand(copy, changed.name, changed.variable);
    for (size_t i = 0; i < operation->output_count; i++) {
        const mil_variable *output = operation->outputs[i];
        mil_type type = output->type;
        type.dtype = dtypes[i < dtype_count ? i : 0];
        mil_add_output(builder, copy, mil_variable_new(builder, output->name, &type));
    }
    rewrite_keep(pass, copy);
    return copy;
}

/* A cast straight back says that the author wants the loss. */
static bool widen_cast(rewriter *pass, mil_operation *cast, mil_variable *x, twins *known) {
    const mil_variable *result = cast->outputs[0];
    mil_dtype to = result->type.dtype;
    mil_variable *twin = twin_of(known, x);
    bool has_moved = twin && !mil_operation_is(x->producer, "cast");
    if (has_moved && (is_short(x->type.dtype) || mil_dtype_is_integer(to))) {
        x = twin;
        set_operand(cast, "x", x);
    }
    rewrite_keep(pass, cast);
    if (is_short(to))
        known->wide[result->index] = converted(pass, x, MIL_INT32);
    else if (to == MIL_FP16 && (x->type.dtype == MIL_INT32 || x->type.dtype == MIL_FP32))
        known->wide[result->index] = x;
    return true;
}

static bool may_exceed(const mil_variable *x, int64_t axis, int64_t size) {
    axis += axis < 0 ? (int64_t)x->type.rank : 0;
    return axis >= 0 && axis < (int64_t)x->type.rank &&
           (x->type.shape[axis] == MIL_UNKNOWN || x->type.shape[axis] > size);
}

/* The op is replaced, and not repeated: it may be random, or long. Result number `index` is made
 * wide, and then cast to what it was. */
static bool widen_result(rewriter *pass, const mil_operation *operation, operand changed,
                         size_t index, mil_dtype dtype, twins *known) {
    mil_dtype dtypes[2] = {operation->outputs[0]->type.dtype};
    dtypes[index] = dtype;
    const mil_operation *wide = repeat(pass, operation, changed, dtypes, 2);
    if (index > 0)
        rewrite_replace(pass, operation->outputs[0], wide->outputs[0]);
    mil_variable *narrow = operation->outputs[index];
    mil_variable *cast = converted(pass, wide->outputs[index], narrow->type.dtype);
    rewrite_emit_into(pass, "identity", narrow, OPERANDS({"x", cast}));
    known->wide[narrow->index] = wide->outputs[index];
    return true;
}

/* The argument that has the op give places along an axis in too few bits, or NULL. */
static const char *short_places(const mil_operation *operation, const mil_variable *x) {
    bool is_top = mil_operation_is(operation, "topk") && operation->output_count == 2;
    bool is_extreme =
        operation_among(operation, " reduce_argmax reduce_argmin ") && operation->output_count == 1;
    const char *name = is_top ? "output_indices_dtype" : "output_dtype";
    int64_t axis = (int64_t)operand_number(operation, "axis", 0, -1);
    return (is_top || is_extreme) && operand_is(operation, name, "uint16") &&
                   may_exceed(x, axis, EXACT_IN_UINT16)
               ? name
               : NULL;
}

/* Narrow values would rank in the wrong order, so the places come from the twin too. */
static void rank_twin(rewriter *pass, const mil_operation *operation, mil_variable *twin,
                      twins *known) {
    mil_operation *wide = repeat(pass, operation, (operand){"x", twin}, &twin->type.dtype, 1);
    if (mil_operand(wide, "output_indices_dtype"))
        set_operand(wide, "output_indices_dtype", constant_string(pass, "int32"));
    for (size_t i = 0; i < operation->output_count; i++) {
        mil_variable *narrow = operation->outputs[i];
        mil_variable *cast = converted(pass, wide->outputs[i], narrow->type.dtype);
        rewrite_emit_into(pass, "identity", narrow, OPERANDS({"x", cast}));
        known->wide[narrow->index] = is_short(narrow->type.dtype) ? wide->outputs[i] : NULL;
    }
}

static bool widen_operation(rewriter *pass, mil_operation *operation, void *context) {
    twins *known = context;
    mil_variable *x = mil_operand(operation, "x");
    if (!x || x->type.kind != MIL_TENSOR || operation->output_count == 0 || operation->block_count)
        return rewrite_keep(pass, operation);
    if (mil_operation_is(operation, "cast"))
        return widen_cast(pass, operation, x, known);
    const mil_variable *indices = mil_operand(operation, "indices");
    if (twin_of(known, indices) && is_short(indices->type.dtype))
        set_operand(operation, "indices", twin_of(known, indices));
    mil_variable *twin = twin_of(known, x);
    bool is_integer = is_short(x->type.dtype);
    if (twin && is_integer && mil_operation_is(operation, "topk")) {
        rank_twin(pass, operation, twin, known);
        return true;
    }
    const char *places = short_places(operation, x);
    if (places)
        return widen_result(pass, operation, (operand){places, constant_string(pass, "int32")},
                            operation->output_count - 1, MIL_INT32, known);
    if (mil_operation_is(operation, "random_categorical") && operation->output_count == 1 &&
        x->type.dtype == MIL_FP16 && may_exceed(x, -1, EXACT_IN_FP16))
        return widen_result(pass, operation, (operand){"x", converted(pass, x, MIL_FP32)}, 0,
                            MIL_FP32, known);
    rewrite_keep(pass, operation);
    if (!twin || !operation_among(operation, is_integer ? INTEGER_MOVERS : FLOAT_MOVERS))
        return true;
    const mil_operation *wide = repeat(pass, operation, (operand){"x", twin}, &twin->type.dtype, 1);
    for (size_t i = 0; i < operation->output_count; i++)
        known->wide[operation->outputs[i]->index] = wide->outputs[i];
    return true;
}

void widen_indices(mil_program *program, mil_function *function) {
    twins known = {function->variable_count};
    known.wide = arena_allocate(&program->arena, known.count, sizeof *known.wide);
    rewrite_function(program, function, widen_operation, &known, NULL);
    arena_release(&program->arena, known.wide, known.count * sizeof *known.wide);
}
