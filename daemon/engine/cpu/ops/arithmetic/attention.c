/* Attention, a block of queries at a time, so that the scores never leave the cache. */
#include <math.h>

#include "daemon/engine/cpu/kernels/vector.h"
#include "daemon/engine/cpu/ops/arithmetic/matrices.h"
#include "daemon/engine/cpu/plan/origins.h"

enum {
    /* Each block packs the keys and values again, so it should not be short. */
    LEAST_BLOCK_QUERIES = 160,
    BLOCK_SCORES = 96 * 1024
};

/* softmax(scale * query * key + mask) * value, with each of the three perhaps transposed first. */
typedef struct {
    const cpu_tensor *query;
    const cpu_tensor *key;
    const cpu_tensor *value;
    const cpu_tensor *mask; /* Floats, or NULL. */
    bool transpose_query;
    bool transpose_key;
    bool transpose_value;
    float scale;
} attention_operands;

typedef struct {
    matrix_batch query;
    matrix_batch key;
    matrix_batch value;
    cpu_view mask_rows; /* Where each query's row of the mask starts. */
    float scale;
    size_t block_queries;
    size_t blocks; /* For each matrix of the batch. */
} attention;

static void attend_block(const kernel_call *call, size_t index, size_t first) {
    const attention *a = call->parameters;
    const row_kernels *rows = vector_kernels()->rows;
    size_t queries = smaller(a->block_queries, a->query.rows - first);
    size_t keys = a->key.columns;
    size_t width = a->value.columns;
    size_t first_row = index * a->query.rows + first;
    float *scores = call->scratch;
    float *sums = scores + queries * keys;
    float *out = (float *)call->outputs[0] + first_row * width;

    gemm_matrix query = matrix_at(&a->query, call->inputs[0], index);
    query.data += first * (query.is_transposed ? 1 : query.stride);
    gemm(&(gemm_problem){queries, keys, a->query.columns, query,
                         matrix_at(&a->key, call->inputs[1], index), scores, keys, a->scale});
    const float *mask = call->inputs[3];
    for (size_t i = 0; i < queries; i++)
        sums[i] = rows->exponentiate(scores + i * keys, scores + i * keys,
                                     mask ? mask + view_locate(&a->mask_rows, first_row + i) : NULL,
                                     keys);
    gemm(&(gemm_problem){queries, width, keys, (gemm_matrix){scores, keys},
                         matrix_at(&a->value, call->inputs[2], index), out, width, 1});
    /* The outputs are fewer than the scores, so the division waits until here. */
    for (size_t i = 0; i < queries; i++)
        rows->scale(out + i * width, 1 / sums[i], width);
}

static void attend(const kernel_call *call) {
    const attention *a = call->parameters;
    for (size_t task = call->first; task < call->end; task++)
        attend_block(call, task / a->blocks, task % a->blocks * a->block_queries);
}

/* Returns the mask with a float for every key, and finds its rows. */
static const cpu_tensor *spread_mask(op_context *op, const cpu_tensor *mask,
                                     const cpu_shape *scores, cpu_view *rows) {
    cpu_shape row = {1, {scores->dims[scores->rank - 1]}};
    cpu_shape wide = op_broadcast_shape(op, &mask->shape, &row);
    cpu_view view = op_broadcast_view(op, &mask->shape, &wide);
    *rows = op_broadcast_view(op, &wide, scores);
    rows->shape.rank--;
    *rows = view_collapse(rows);
    return op_view(op, mask, &view);
}

static cpu_shape batch_of_all(op_context *op, const attention_operands *given) {
    const cpu_tensor *tensors[] = {given->query, given->key, given->value};
    const char *names[] = {"query", "key", "value"};
    cpu_shape batch = {0};
    for (size_t i = 0; i < 3; i++) {
        op_require_rank(op, names[i], tensors[i], 2, CPU_MAX_RANK);
        if (tensors[i]->count == 0)
            op_unsupported(op, "`%s` is empty", names[i]);
        cpu_shape own = batch_shape(tensors[i]);
        batch = op_broadcast_shape(op, &batch, &own);
    }
    return batch;
}

static void choose_blocks(attention *a, size_t batch, uint64_t cost) {
    size_t most = larger(LEAST_BLOCK_QUERIES, BLOCK_SCORES / a->key.columns);
    size_t blocks = divide_up(a->query.rows, most);
    blocks *= gemm_parts(batch * blocks, cost / blocks);
    a->block_queries = smaller(round_up(divide_up(a->query.rows, blocks), 4), a->query.rows);
    a->blocks = divide_up(a->query.rows, a->block_queries);
}

static size_t matrix_count(const cpu_tensor *x) {
    return shape_span(&x->shape, 0, x->shape.rank - 2);
}

static const cpu_tensor *as_matrices(op_context *op, const cpu_tensor *x, size_t count,
                                     const cpu_tensor *like) {
    size_t columns = like->shape.dims[like->shape.rank - 1];
    return op_reshape(op, x, &(cpu_shape){3, {count, x->count / count / columns, columns}});
}

/* Where heads share keys and values, converters repeat those for each head. Instead, the queries of
 * each group become one taller matrix, which has its rows in the same order. */
static void group_heads(op_context *op, attention_operands *operands, cpu_shape *batch) {
    size_t heads = shape_count(batch);
    if (operands->transpose_query || matrix_count(operands->query) != heads ||
        matrix_count(operands->key) != heads || matrix_count(operands->value) != heads)
        return;
    const cpu_tensor *key = op_unrepeated(op, operands->key, operands->key->count / heads);
    const cpu_tensor *value = op_unrepeated(op, operands->value, operands->value->count / heads);
    if (!key || !value ||
        operands->key->count / key->count != operands->value->count / value->count)
        return;
    size_t groups = heads / (operands->key->count / key->count);
    operands->query = as_matrices(op, operands->query, groups, operands->query);
    operands->key = as_matrices(op, key, groups, operands->key);
    operands->value = as_matrices(op, value, groups, operands->value);
    *batch = (cpu_shape){1, {groups}};
}

static const cpu_tensor *add_attention(op_context *op, const attention_operands *given) {
    cpu_shape batch = batch_of_all(op, given);
    cpu_shape shape = batch;
    attention_operands used = *given;
    group_heads(op, &used, &batch);
    attention a = {.scale = given->scale};
    op_step step = {attend, PARAMETERS(a)};
    step.inputs[0] = op_matrices(op, used.query, used.transpose_query, &batch, &a.query);
    step.inputs[1] = op_matrices(op, used.key, used.transpose_key, &batch, &a.key);
    step.inputs[2] = op_matrices(op, used.value, used.transpose_value, &batch, &a.value);
    if (a.query.columns != a.key.rows || a.key.columns != a.value.rows)
        op_invalid(op, "a query of shape %s, a key of shape %s and a value of shape %s do not fit",
                   shape_text(&given->query->shape).text, shape_text(&given->key->shape).text,
                   shape_text(&given->value->shape).text);
    op_append_dim(op, &shape, (int64_t)(shape_count(&batch) * a.query.rows / shape_count(&shape)));
    op_append_dim(op, &shape, (int64_t)a.value.columns);
    step.outputs[0] = op_tensor(op, given->query->dtype, &shape);
    shape.dims[shape.rank - 1] = a.key.columns;
    if (given->mask)
        step.inputs[3] = spread_mask(op, given->mask, &shape, &a.mask_rows);

    uint64_t cost = gemm_cost(a.query.rows, a.key.columns, a.query.columns + a.value.columns) +
                    a.query.rows * a.key.columns / 2;
    choose_blocks(&a, shape_count(&batch), cost);
    step.tasks = shape_count(&batch) * a.blocks;
    step.cost = shape_count(&batch) * cost;
    step.scratch_bytes = a.block_queries * (a.key.columns + 1) * sizeof(float);
    op_add_step(op, &step);
    return step.outputs[0];
}

static void plan_attention(op_context *op) {
    attention_operands given = {.transpose_key = true};
    given.query = op_floats(op, "query");
    given.key = op_floats(op, "key");
    given.value = op_floats(op, "value");
    given.mask = op_optional(op, "attn_mask");
    op_require_rank(op, "query", given.query, 2, CPU_MAX_RANK);
    given.scale = 1 / sqrtf((float)given.query->shape.dims[given.query->shape.rank - 1]);
    if (given.mask && given.mask->dtype == MIL_BOOL) {
        const cpu_tensor *open = op_scalar(op, MIL_FP32, 0);
        const cpu_tensor *closed = op_scalar(op, MIL_FP32, -INFINITY);
        given.mask = op_map(op, map_of(MAP_SELECT), MIL_FP32, given.mask, open, closed);
    } else if (given.mask) {
        given.mask = op_floats(op, "attn_mask");
    }
    op_result(op, add_attention(op, &given));
}

/* The op that made an operand, if it has that name. It has been planned, so it is well formed. */
static const mil_operation *maker(const mil_operation *user, const char *operand,
                                  const char *name) {
    const mil_operation *producer = mil_operand(user, operand)->producer;
    return producer && mil_operation_is(producer, name) ? producer : NULL;
}

/* False if the operand is there and is not one number in the text. */
static bool read_number(const mil_operation *operation, const char *name, double *number) {
    const mil_value *value = mil_constant_operand(operation, name);
    if (value && value->data && mil_type_count(&value->type) == 1) {
        *number = mil_value_number(value, 0);
        return true;
    }
    return !mil_operand(operation, name);
}

/* Looks for matmul, perhaps scaled by a constant, as the operand x of `user`. */
static bool match_scores(op_context *op, const mil_operation *user, attention_operands *found) {
    const mil_operation *product = maker(user, "x", "mul");
    const mil_operation *scaling = product ? product : maker(user, "x", "real_div");
    double factor = 1;
    if (scaling && !read_number(scaling, "y", &factor))
        return false;
    const mil_operation *matmul = maker(scaling ? scaling : user, "x", "matmul");
    double transposes[2] = {0, 0};
    if (!matmul || !read_number(matmul, "transpose_x", &transposes[0]) ||
        !read_number(matmul, "transpose_y", &transposes[1]) ||
        !mil_type_equal(&matmul->outputs[0]->type, &mil_operand(op_operation(op), "x")->type))
        return false;
    found->query = op_tensor_of(op, mil_operand(matmul, "x"));
    found->key = op_tensor_of(op, mil_operand(matmul, "y"));
    found->transpose_query = transposes[0] != 0;
    found->transpose_key = transposes[1] != 0;
    found->scale = (float)(product ? factor : 1 / factor);
    return isnormal(found->scale);
}

static bool is_matrices(const cpu_tensor *x) {
    return tensor_is_float(x) && x->shape.rank >= 2 && x->count > 0;
}

const cpu_tensor *op_fuse_attention(op_context *op, const cpu_tensor *value, bool transpose_value) {
    const mil_operation *softmax = maker(op_operation(op), "x", "softmax");
    double axis = -1;
    if (!softmax || !op_will_run(op) || !read_number(softmax, "axis", &axis) ||
        (axis != -1 && axis + 1 != (double)softmax->outputs[0]->type.rank))
        return NULL;
    const mil_operation *masking = maker(softmax, "x", "add");
    attention_operands found = {.value = value, .transpose_value = transpose_value};
    if (!match_scores(op, masking ? masking : softmax, &found) || !is_matrices(found.query) ||
        !is_matrices(found.key) || !is_matrices(value))
        return NULL;
    found.mask = masking ? op_tensor_of(op, mil_operand(masking, "y")) : NULL;
    return add_attention(op, &found);
}

const op_row attention_ops[] = {
    {"scaled_dot_product_attention", .plan = plan_attention},
    {0},
};
