/* Quantisation, and the constexpr ops that unpack compressed weights. Those are ordinary ops, whose
 * steps fold away because their inputs are constant. Where panels can hold the codes, the ops also
 * note how, and then products and gathers leave the unpacked weights unused. */
#include <string.h>

#include "daemon/engine/cpu/ops/compose.h"
#include "daemon/engine/cpu/ops/weights/weights.h"

static const cpu_tensor *as_floats(op_context *op, const cpu_tensor *x) {
    return tensor_is_float(x) ? x : op_cast(op, x, MIL_FP32);
}

/* scale * (data - offset), in the type of the scale. The offset may be NULL. */
static const cpu_tensor *dequantize(op_context *op, const cpu_tensor *data,
                                    const cpu_tensor *offset, const cpu_tensor *scale) {
    data = as_floats(op, data);
    if (offset)
        data = op_apply(op, MAP_SUBTRACT, data, as_floats(op, offset));
    return op_apply(op, MAP_MULTIPLY, scale, data);
}

/* The codes of a result of that shape, if they are stored in the program. */
static coded_weights find_codes(op_context *op, const cpu_tensor *data, const cpu_shape *shape,
                                size_t bits) {
    if (tensor_is_float(data) || bits > 8 || shape->rank < 2)
        return (coded_weights){0};
    return (coded_weights){shape->dims[0], shape_span(shape, 1, shape->rank),
                           op_stored_bytes(op, data), bits};
}

/* x has one element for each block of `data`, and may lack its first axes. NULL unless only the
 * first two axes have blocks. */
static const cpu_tensor *block_matrix(op_context *op, const cpu_tensor *x, const cpu_tensor *data) {
    size_t lacking = data->shape.rank - x->shape.rank;
    size_t rows = lacking == 0 ? x->shape.dims[0] : 1;
    size_t columns = lacking <= 1 ? x->shape.dims[1 - lacking] : 1;
    if (x->count != rows * columns || !tensor_is_constant(x))
        return NULL;
    return op_shaped(op, x, SHAPE(op, rows, columns));
}

/* For the result of dequantize(), whose data may itself come from a palette. */
static void note_scaling(op_context *op, const cpu_tensor *data, const cpu_tensor *offset,
                         const cpu_tensor *scale) {
    coded_weights coded = find_codes(op, data, &data->shape, mil_dtype_bits(data->dtype));
    coded.is_signed = mil_dtype_is_signed(data->dtype);
    const coded_weights *earlier = tensor_coding(data);
    if (earlier && !earlier->scales && data->dtype == scale->dtype && data->shape.rank >= 2 &&
        earlier->rows == data->shape.dims[0])
        coded = *earlier;
    if (!coded.codes)
        return;
    if (offset) {
        cpu_shape shape = scale->count < offset->count ? offset->shape : scale->shape;
        if ((offset->dtype != scale->dtype && mil_dtype_bits(offset->dtype) > 8) ||
            (offset->count > 1 && scale->count > 1 && !shape_equal(&offset->shape, &scale->shape)))
            return;
        offset = offset->count == 1 ? op_shaped(op, offset, (cpu_shape){0}) : offset;
        coded.offsets = block_matrix(op, op_broadcast(op, as_floats(op, offset), &shape), data);
        scale = op_broadcast(op, scale, &shape);
    }
    coded.scales = block_matrix(op, scale, data);
    if (coded.scales && (coded.offsets || !offset))
        op_note_coding(op, &coded, sizeof coded);
}

/* For a result that is looked up in one palette of single numbers for each block of its rows. */
static void note_palettes(op_context *op, const cpu_tensor *indices, const cpu_shape *shape,
                          const cpu_tensor *table, size_t bits) {
    coded_weights coded = find_codes(op, indices, shape, bits);
    size_t count = table->count >> bits;
    if (!coded.codes || !tensor_is_float(table) || !tensor_is_constant(table) ||
        mil_dtype_is_signed(indices->dtype) || (count > 1 && count != table->shape.dims[0]))
        return;
    coded.palettes = op_shaped(op, table, SHAPE(op, count, table->count / count));
    op_note_coding(op, &coded, sizeof coded);
}

/* A scalar, or a vector along `axis`. NULL stays NULL. */
static const cpu_tensor *per_channel(op_context *op, const cpu_tensor *x, const cpu_tensor *data) {
    if (!x)
        return NULL;
    if (x->count == 1)
        return op_shaped(op, x, (cpu_shape){0});
    op_input(op, "axis");
    return op_along_axis(op, x, data, op_axis(op, "axis", data->shape.rank));
}

static void plan_dequantize(op_context *op) {
    const cpu_tensor *data = op_indices(op, op_detail(op));
    const cpu_tensor *offset = per_channel(op, op_optional(op, "zero_point"), data);
    const cpu_tensor *scale = per_channel(op, op_floats(op, "scale"), data);
    op_result(op, dequantize(op, data, offset, scale));
    note_scaling(op, data, offset, scale);
}

static void plan_quantize(op_context *op) {
    const cpu_tensor *x = op_floats(op, "input");
    const cpu_tensor *offset = per_channel(op, op_optional(op, "zero_point"), x);
    mil_dtype dtype = op_dtype_choice(op, "output_dtype", MIL_INT8, MIL_UINT8);
    x = op_apply(op, MAP_DIVIDE, x, per_channel(op, op_floats(op, "scale"), x));
    x = op_apply(op, MAP_ROUND, x, NULL);
    if (offset)
        x = op_apply(op, MAP_ADD, x, as_floats(op, offset));
    x = op_apply_number(op, MAP_MAXIMUM, x, dtype == MIL_INT8 ? INT8_MIN : 0);
    x = op_apply_number(op, MAP_MINIMUM, x, dtype == MIL_INT8 ? INT8_MAX : UINT8_MAX);
    op_result(op, op_map(op, map_of(MAP_TO_INTEGER), dtype, x, NULL, NULL));
}

static void plan_constexpr_cast(op_context *op) {
    mil_dtype dtype = op_dtype_choice(op, "output_dtype", MIL_FP32, MIL_FP16);
    op_result(op, op_cast(op, op_floats(op, "source_val"), dtype));
}

/* From one element for each block of `data` to something that broadcasts against it. */
static const cpu_tensor *per_block(op_context *op, const char *name, const cpu_tensor *x,
                                   const cpu_tensor *data) {
    op_require_rank(op, name, x, data->shape.rank, data->shape.rank);
    for (size_t axis = data->shape.rank; axis-- > 0;) {
        size_t blocks = x->shape.dims[axis];
        if (blocks == 0 || data->shape.dims[axis] % blocks != 0)
            op_invalid(op, "the %zu blocks of `%s` do not divide axis %zu of shape %s", blocks,
                       name, axis, shape_text(&data->shape).text);
        if (blocks > 1)
            x = op_stretch(op, x, axis, data->shape.dims[axis] / blocks);
    }
    return x;
}

static const cpu_tensor *shift_and_scale(op_context *op, const cpu_tensor *data) {
    const cpu_tensor *offset = op_optional(op, "offset");
    offset = offset ? per_block(op, "offset", as_floats(op, offset), data) : NULL;
    return dequantize(op, data, offset, per_block(op, "scale", op_floats(op, "scale"), data));
}

static void plan_blockwise(op_context *op) {
    const cpu_tensor *data = op_input(op, "data");
    op_result(op, shift_and_scale(op, data));
    note_scaling(op, data, op_optional(op, "offset"), op_input(op, "scale"));
}

static void unpack_bits(const kernel_call *call) {
    const unsigned *bits = call->parameters;
    const int32_t *bytes = call->inputs[0];
    int32_t *out = call->outputs[0];
    for (size_t i = call->first; i < call->end; i++) {
        size_t first = i * *bits;
        uint32_t pair = (uint8_t)bytes[first / 8] | (uint8_t)bytes[(first + *bits - 1) / 8] << 8;
        out[i] = (int32_t)(pair >> first % 8 & ((1U << *bits) - 1));
    }
}

/* Before ios18, integers of under 8 bits come packed in bytes, with their shape beside them. */
static const cpu_tensor *unpacked(op_context *op, const char *name, unsigned bits) {
    const cpu_tensor *bytes = op_indices(op, name);
    size_t dims[CPU_MAX_RANK];
    size_t rank = smaller(op_input(op, "shape")->count, CPU_MAX_RANK);
    op_sizes(op, "shape", dims, rank);
    cpu_shape shape = op_shape_of(op, dims, rank);
    const cpu_tensor *out = op_tensor(op, MIL_INT32, &shape);
    if (bytes->count != divide_up(out->count * bits, 8))
        op_invalid(op, "`%s` has %zu bytes, but %zu values of %u bits need %zu", name, bytes->count,
                   out->count, bits, divide_up(out->count * bits, 8));
    op_add_step(op, &(op_step){unpack_bits, PARAMETERS(bits), .inputs = {bytes}, .outputs = {out},
                               .tasks = out->count});
    return out;
}

static unsigned palette_bits(op_context *op, size_t size) {
    for (unsigned bits = 1; bits <= 8; bits++) {
        if (size == 1U << bits)
            return bits;
    }
    op_invalid(op, "`lut` has %zu entries, but needs a power of two from 2 to 256", size);
}

/* The table is [blocks along each axis..., entries, vector]. */
static const cpu_tensor *look_up(op_context *op, const cpu_tensor *indices) {
    const cpu_tensor *table = op_input(op, "lut");
    size_t rank = indices->shape.rank;
    op_require_rank(op, "lut", table, rank + 2, rank + 2);
    size_t entries = table->shape.dims[rank];
    size_t vector = table->shape.dims[rank + 1];
    if (palette_bits(op, entries) != mil_dtype_bits(indices->dtype))
        op_invalid(op, "`lut` has %zu entries, which does not suit indices of %s", entries,
                   mil_dtype_name(indices->dtype));
    cpu_shape blocks = op_shape_of(op, table->shape.dims, rank);
    size_t block_count = shape_count(&blocks);
    const cpu_tensor *starts = op_reshape(op, op_counting(op, block_count), &blocks);
    starts = op_apply_number(op, MAP_INTEGER_MULTIPLY, starts, (double)entries);
    starts = per_block(op, "lut", starts, indices);
    const cpu_tensor *places = op_apply(op, MAP_INTEGER_ADD, starts, indices);
    table = op_shaped(op, table, SHAPE(op, block_count * entries, vector));
    const cpu_tensor *found = op_gather(op, table, places, 0);
    if (vector == 1)
        return op_reshape(op, found, &indices->shape);
    op_input(op, "vector_axis");
    size_t axis = op_axis(op, "vector_axis", rank);
    axis_split split = split_at(&indices->shape, axis);
    found = op_shaped(op, found, SHAPE(op, split.outer * split.size, split.inner, vector));
    return op_shaped(op, op_swap_axes(op, found, 1, 2),
                     op_resize_axis(op, &indices->shape, axis, (int64_t)(split.size * vector)));
}

static void plan_lut_to_dense(op_context *op) {
    const cpu_tensor *indices = op_indices(op, "indices");
    const cpu_tensor *table = op_input(op, "lut");
    if (!op_has(op, "shape")) {
        op_result(op, look_up(op, indices));
        note_palettes(op, indices, &indices->shape, table, mil_dtype_bits(indices->dtype));
        return;
    }
    op_require_rank(op, "lut", table, 1, 1);
    unsigned bits = palette_bits(op, table->count);
    const cpu_tensor *places = unpacked(op, "indices", bits);
    op_result(op, op_gather(op, table, places, 0));
    if (indices->dtype == MIL_UINT8)
        note_palettes(op, indices, &places->shape, table, bits);
}

typedef struct {
    size_t dense_count;
    size_t sparse_count;
} sparsity;

/* Also gives whether the mask has as many set bits as there are values. */
static void spread(const kernel_call *call) {
    const sparsity *how = call->parameters;
    const int32_t *mask = call->inputs[0];
    const cpu_word *values = call->inputs[1];
    cpu_word *out = call->outputs[0];
    size_t next = 0;
    for (size_t i = 0; i < how->dense_count; i++) {
        out[i] = mask[i] && next < how->sparse_count ? values[next] : (cpu_word){0};
        next += mask[i] != 0;
    }
    *(int32_t *)call->outputs[1] = next == how->sparse_count;
}

static void condense(const kernel_call *call) {
    const sparsity *how = call->parameters;
    const int32_t *mask = call->inputs[0];
    const cpu_word *dense = call->inputs[1];
    cpu_word *out = memset(call->outputs[0], 0, how->sparse_count * sizeof *out);
    for (size_t i = 0, next = 0; i < how->dense_count && next < how->sparse_count; i++) {
        if (mask[i])
            out[next++] = dense[i];
    }
}

static const cpu_tensor *to_dense(op_context *op, const cpu_tensor *mask,
                                  const cpu_tensor *values) {
    const cpu_tensor *out = op_tensor(op, values->dtype, &mask->shape);
    const cpu_tensor *agree = op_tensor(op, MIL_BOOL, &(cpu_shape){0});
    sparsity how = {mask->count, values->count};
    op_add_step(
        op, &(op_step){spread, PARAMETERS(how), .inputs = {mask, values}, .outputs = {out, agree}});
    op_guard(op, agree, "the mask does not have one set bit for each value; the model is damaged");
    return out;
}

static void give_sparse(op_context *op, const cpu_tensor *mask, const cpu_tensor *dense,
                        size_t count) {
    cpu_shape shape = SHAPE(op, count);
    const cpu_tensor *values = op_tensor(op, dense->dtype, &shape);
    sparsity how = {mask->count, count};
    op_add_step(
        op, &(op_step){condense, PARAMETERS(how), .inputs = {mask, dense}, .outputs = {values}});
    op_result(op, mask);
    op_result(op, values);
}

static void plan_sparse_to_dense(op_context *op) {
    const cpu_tensor *mask = op_has(op, "shape") ? unpacked(op, "mask", 1) : op_indices(op, "mask");
    op_result(op, to_dense(op, mask, op_input(op, "nonzero_data")));
}

static void plan_sparse_blockwise(op_context *op) {
    const cpu_tensor *mask = op_indices(op, "data_mask");
    const cpu_tensor *values = op_input(op, "nonzero_data");
    give_sparse(op, mask, shift_and_scale(op, to_dense(op, mask, values)), values->count);
}

static void plan_lut_to_sparse(op_context *op) {
    const cpu_tensor *mask = op_indices(op, "indices_mask");
    const cpu_tensor *indices = op_indices(op, "indices_nonzero_data");
    const cpu_tensor *dense = look_up(op, to_dense(op, mask, indices));
    size_t vector = op_input(op, "lut")->shape.dims[mask->shape.rank + 1];
    if (vector != 1)
        mask = op_stretch(op, mask, op_axis(op, "vector_axis", mask->shape.rank), vector);
    give_sparse(op, mask, dense, indices->count * vector);
}

const op_row compression_ops[] = {
    {"quantize", plan_quantize},
    {"dequantize", plan_dequantize, .detail = "input"},
    {"constexpr_affine_dequantize", plan_dequantize, .detail = "quantized_data"},
    {"constexpr_blockwise_shift_scale", plan_blockwise},
    {"constexpr_cast", plan_constexpr_cast, .only_moves = true},
    {"constexpr_lut_to_dense", plan_lut_to_dense, .only_moves = true},
    {"constexpr_lut_to_sparse", plan_lut_to_sparse, .only_moves = true},
    {"constexpr_sparse_to_dense", plan_sparse_to_dense, .only_moves = true},
    {"constexpr_sparse_blockwise_shift_scale", plan_sparse_blockwise},
    {0},
};
