#include "daemon/import/passes/optimize.h"

#include <string.h>

#include "daemon/import/passes/rewrite.h"

enum {
    WIDEST_ROW = 16384, /* That every Neural Engine takes. */
    TILE = 32           /* Rows and columns that are transposed together, to stay in the cache. */
};

/* A product seen as weights[outputs, inputs] times activations[batches, inputs, columns]. */
typedef struct {
    mil_variable *weights;
    mil_variable *activations;
    mil_variable *bias;
    bool weights_are_transposed;
    bool activations_are_transposed;
    bool result_is_transposed;
    int64_t batches;
    int64_t inputs;
    int64_t outputs;
    int64_t columns;
} product;

static bool read_flag(const mil_operation *operation, const char *name, bool *out) {
    const mil_value *value = mil_constant_operand(operation, name);
    bool is_flag = value && value->data && mil_type_equal(&value->type, &(mil_type){0});
    *out = is_flag && mil_value_integer(value, 0);
    return is_flag || !mil_operand(operation, name);
}

static bool find_factors(const mil_operation *operation, product *out) {
    mil_variable *x = mil_operand(operation, "x");
    if (mil_operation_is(operation, "linear")) {
        *out = (product){mil_operand(operation, "weight"), x, mil_operand(operation, "bias"),
                         .activations_are_transposed = true, .result_is_transposed = true};
        return x && out->weights;
    }
    mil_variable *y = mil_operand(operation, "y");
    bool flips_x;
    bool flips_y;
    if (!mil_operation_is(operation, "matmul") || !x || !y ||
        !read_flag(operation, "transpose_x", &flips_x) ||
        !read_flag(operation, "transpose_y", &flips_y))
        return false;
    if (x->value)
        *out = (product){x, y, .weights_are_transposed = flips_x,
                         .activations_are_transposed = flips_y};
    else
        *out = (product){y, x, .weights_are_transposed = !flips_y,
                         .activations_are_transposed = !flips_x, .result_is_transposed = true};
    return true;
}

static bool is_plain(const mil_variable *variable, mil_dtype dtype) {
    const mil_type *type = &variable->type;
    return type->kind == MIL_TENSOR && type->dtype == dtype && type->rank > 0 &&
           mil_type_is_fixed(type) && mil_type_count(type) > 0 && mil_type_count(type) <= INT32_MAX;
}

static void measure(product *found) {
    const mil_type *weights = &found->weights->type;
    const mil_type *activations = &found->activations->type;
    found->outputs = weights->shape[weights->rank - (found->weights_are_transposed ? 1 : 2)];
    found->inputs = weights->shape[weights->rank - (found->weights_are_transposed ? 2 : 1)];
    size_t from_end = found->activations_are_transposed ? 2 : 1;
    found->columns = activations->rank > 1 ? activations->shape[activations->rank - from_end] : 1;
    found->batches = (int64_t)mil_type_count(activations) / found->inputs / found->columns;
}

static bool find_product(const mil_operation *operation, product *out) {
    if (operation->output_count != 1 || !find_factors(operation, out))
        return false;
    const mil_variable *result = operation->outputs[0];
    mil_dtype dtype = result->type.dtype;
    if ((dtype != MIL_FP16 && dtype != MIL_FP32) || !is_plain(result, dtype) ||
        !is_plain(out->weights, dtype) || !is_plain(out->activations, dtype) ||
        (out->bias && !is_plain(out->bias, dtype)) || !out->weights->value ||
        out->activations->value || out->weights->type.rank < 2)
        return false;
    measure(out);
    return (int64_t)mil_type_count(&out->weights->type) == out->outputs * out->inputs &&
           out->columns <= WIDEST_ROW &&
           (int64_t)mil_type_count(&result->type) == out->batches * out->columns * out->outputs;
}

static void transpose(char *out, const char *in, size_t rows, size_t columns, size_t size) {
    for (size_t first = 0; first < rows; first += TILE) {
        for (size_t column = 0; column < columns; column++) {
            for (size_t row = first; row < rows && row < first + TILE; row++)
                memcpy(out + (column * rows + row) * size, in + (row * columns + column) * size,
                       size);
        }
    }
}

/* Weights that need no transposing keep their place in the weight file. So do those whose file is
 * absent, which only reports meet. */
static mil_value *make_kernel(mil_program *program, const product *found) {
    const mil_value *weights = found->weights->value;
    mil_type type = {
        .dtype = weights->type.dtype, .rank = 4, .shape = {found->outputs, found->inputs, 1, 1}};
    if (!found->weights_are_transposed || !weights->data) {
        mil_value *kernel = arena_allocate(&program->arena, 1, sizeof *kernel);
        *kernel = *weights;
        kernel->type = type;
        return kernel;
    }
    void *data;
    mil_value *kernel = mil_tensor_new(program, &type, &data);
    transpose(data, weights->data, (size_t)found->inputs, (size_t)found->outputs,
              mil_dtype_bits(type.dtype) / 8);
    return kernel;
}

static mil_variable *emit_reshape(rewriter *pass, mil_variable *x, const int64_t shape[4]) {
    mil_type type = {.dtype = x->type.dtype, .rank = 4};
    memcpy(type.shape, shape, 4 * sizeof *shape);
    if (mil_type_equal(&type, &x->type))
        return x;
    return rewrite_emit(pass, "reshape", &type,
                        OPERANDS({"x", x}, {"shape", constant_integers(pass, shape, 4)}));
}

static mil_variable *emit_transpose(rewriter *pass, mil_variable *x, const int64_t order[4]) {
    mil_type type = x->type;
    for (size_t axis = 0; axis < 4; axis++)
        type.shape[axis] = x->type.shape[order[axis]];
    return rewrite_emit(pass, "transpose", &type,
                        OPERANDS({"x", x}, {"perm", constant_integers(pass, order, 4)}));
}

/* As [batches, inputs, 1, columns]. */
static mil_variable *emit_image(rewriter *pass, const product *found) {
    if (!found->activations_are_transposed || found->columns == 1)
        return emit_reshape(pass, found->activations,
                            (int64_t[]){found->batches, found->inputs, 1, found->columns});
    mil_variable *rows = emit_reshape(
        pass, found->activations, (int64_t[]){found->batches, 1, found->columns, found->inputs});
    return emit_transpose(pass, rows, (int64_t[]){0, 3, 1, 2});
}

static void emit_convolution(rewriter *pass, const product *found, mil_value *kernel,
                             mil_variable *result) {
    mil_variable *image = emit_image(pass, found);
    mil_type type = image->type;
    type.shape[1] = found->outputs;
    mil_variable *ones = constant_integers(pass, (int64_t[]){1, 1}, 2);
    image = rewrite_emit(pass, "conv", &type,
                         OPERANDS({"x", image}, {"weight", mil_inline_new(&pass->builder, kernel)},
                                  {"bias", found->bias}, {"strides", ones}, {"dilations", ones},
                                  {"groups", constant_integer(pass, MIL_INT32, 1)},
                                  {"pad_type", constant_string(pass, "valid")},
                                  {"pad", constant_integers(pass, (int64_t[4]){0}, 4)}));
    if (found->result_is_transposed && found->columns > 1)
        image = emit_transpose(pass, image, (int64_t[]){0, 2, 3, 1});
    mil_variable *shape = constant_integers(pass, result->type.shape, result->type.rank);
    rewrite_emit_into(pass, "reshape", result, OPERANDS({"x", image}, {"shape", shape}));
}

/* `context` holds the kernels made so far, two for each variable, so that shared weights stay so.
 */
static bool convert(rewriter *pass, mil_operation *operation, void *context) {
    product found;
    if (!find_product(operation, &found))
        return rewrite_keep(pass, operation);
    mil_value **kernel =
        (mil_value **)context + 2 * found.weights->index + found.weights_are_transposed;
    if (!*kernel)
        *kernel = make_kernel(pass->builder.program, &found);
    emit_convolution(pass, &found, *kernel, operation->outputs[0]);
    return true;
}

void optimize_products(mil_program *program, mil_function *function) {
    mil_value **kernels =
        arena_allocate(&program->arena, 2 * function->variable_count, sizeof *kernels);
    rewrite_function(program, function, convert, kernels, NULL);
}
