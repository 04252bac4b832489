/* Lays weights out in panels. These steps run once, when a program is compiled. */
#include <string.h>

#include "daemon/engine/cpu/ops/weights/weights.h"
#include "proto/base/half.h"

enum {
    LEAST_WEIGHTS = 1024,
    LEAST_COLUMNS = PANEL_COLUMNS / 2
};

/* Finds an element of the weights, or of what stands for blocks of them. */
typedef struct {
    size_t block_depth;
    size_t block_columns;
    size_t depth_stride;
    size_t column_stride;
} grid;

/* It has no padding, since it is hashed. */
typedef struct {
    panel_format format;
    size_t columns;
    grid weights;
    grid scales;
    size_t bits;
    size_t palette_columns; /* In the source. */
} packing;

static size_t grid_index(const grid *cells, size_t row, size_t column) {
    return row / cells->block_depth * cells->depth_stride +
           column / cells->block_columns * cells->column_stride;
}

/* Writes one row of a panel, with zeros for the columns that the last panel lacks. */
static void pack_numbers(char *out, const packing *how, const float *in, const grid *cells,
                         size_t row, size_t first_column) {
    float numbers[PANEL_COLUMNS] = {0};
    for (size_t i = 0; i < smaller(PANEL_COLUMNS, how->columns - first_column); i++)
        numbers[i] = in ? in[grid_index(cells, row, first_column + i)] : 1;
    if (how->format.number_size == sizeof(float))
        memcpy(out, numbers, sizeof numbers);
    else
        halves_from_floats((uint16_t *)out, numbers, PANEL_COLUMNS);
}

static void pack_plain(const kernel_call *call) {
    const packing *how = call->parameters;
    size_t depth = how->format.depth;
    size_t panels = divide_up(how->columns, PANEL_COLUMNS);
    for (size_t task = call->first; task < call->end; task++) {
        const float *in = (const float *)call->inputs[0] + task / panels * depth * how->columns;
        char *panel = (char *)call->outputs[0] + task * how->format.bytes;
        for (size_t row = 0; row < depth; row++)
            pack_numbers(panel + row * PANEL_COLUMNS * how->format.number_size, how, in,
                         &how->weights, row, task % panels * PANEL_COLUMNS);
    }
}

/* Flipping the sign bit adds the bias. */
static uint32_t read_code(const packing *how, const uint8_t *bytes, size_t index) {
    size_t first = index * how->bits;
    uint32_t pair = bytes[first / 8] | (uint32_t)bytes[(first + how->bits - 1) / 8] << 8;
    return (pair >> first % 8 & ((1U << how->bits) - 1)) ^ (uint32_t)how->format.bias;
}

static void pack_codes(uint32_t *words, const packing *how, const uint8_t *bytes, size_t first_row,
                       size_t column) {
    size_t planes = how->format.planes;
    size_t index = grid_index(&how->weights, first_row, column);
    for (size_t row = 0; row < smaller(how->format.block, how->format.depth - first_row); row++) {
        uint32_t code = read_code(how, bytes, index + row * how->weights.depth_stride);
        for (size_t plane = 0; plane < planes; plane++, code >>= PLANE_BITS)
            words[(row / CODE_RUN * planes + plane) * PANEL_COLUMNS] |=
                code % SMALL_PALETTE << code_shift(row % CODE_RUN);
    }
}

static void pack_palettes(float *out, const packing *how, const float *in, size_t first_column) {
    size_t entries = (size_t)1 << how->bits;
    size_t end = smaller(first_column + PANEL_COLUMNS, how->columns);
    for (size_t column = first_column; column < end; column += how->format.palette_columns) {
        memcpy(out, in + column / how->palette_columns * entries, entries * sizeof *out);
        out += (size_t)1 << how->format.planes * PLANE_BITS;
    }
}

static void pack_coded(const kernel_call *call) {
    const packing *how = call->parameters;
    const panel_format *format = &how->format;
    for (size_t task = call->first; task < call->end; task++) {
        char *panel = memset((char *)call->outputs[0] + task * format->bytes, 0, format->bytes);
        size_t first = task * PANEL_COLUMNS;
        if (call->inputs[1])
            pack_palettes((float *)panel, how, call->inputs[1], first);
        char *block = panel + format->palette_bytes;
        for (size_t row = 0; row < format->depth; row += format->block) {
            pack_numbers(block, how, call->inputs[2], &how->scales, row, first);
            if (call->inputs[3])
                pack_numbers(block + format->block_head / 2, how, call->inputs[3], &how->scales,
                             row, first);
            for (size_t i = 0; i < smaller(PANEL_COLUMNS, how->columns - first); i++)
                pack_codes((uint32_t *)(block + format->block_head) + i, how, call->inputs[0], row,
                           first + i);
            block += format->block_bytes;
        }
    }
}

/* For a matrix of that many cells, which cover the weights in their own orientation. */
static grid make_grid(const packing *how, size_t rows, size_t columns, bool is_turned) {
    if (is_turned)
        return (grid){how->format.depth / columns, how->columns / rows, 1, columns};
    return (grid){how->format.depth / rows, how->columns / columns, columns, 1};
}

static bool describe_palettes(packing *how, const cpu_tensor *palettes, bool is_turned) {
    size_t count = palettes->shape.dims[0];
    how->palette_columns = how->columns / count;
    size_t shared = count == 1 ? PANEL_COLUMNS : how->palette_columns & -how->palette_columns;
    how->format.palette_columns = smaller(shared, PANEL_COLUMNS);
    how->format.palette_bytes = PANEL_COLUMNS / how->format.palette_columns * sizeof(float)
                                << how->format.planes * PLANE_BITS;
    return is_turned || count == 1;
}

/* False if panels cannot hold these codes. */
static bool describe_codes(packing *how, const coded_weights *coded, bool is_turned) {
    panel_format *format = &how->format;
    const size_t *blocks = coded->scales ? coded->scales->shape.dims : (const size_t[]){1, 1};
    how->scales = make_grid(how, blocks[0], blocks[1], is_turned);
    how->bits = coded->bits;
    format->planes = divide_up(coded->bits, PLANE_BITS);
    format->bias = coded->is_signed ? (size_t)1 << (coded->bits - 1) : 0;
    format->block = how->scales.block_depth;
    if (format->block == format->depth)
        format->block = round_up(format->depth, LONGEST_DIGIT_RUN);
    format->block_head = (coded->offsets ? 2 : 1) * PANEL_COLUMNS * format->number_size;
    format->block_bytes = format->block_head + format->block / CODE_RUN * format->planes *
                                                   PANEL_COLUMNS * sizeof(uint32_t);
    if (coded->palettes && !describe_palettes(how, coded->palettes, is_turned))
        return false;
    format->bytes =
        format->palette_bytes + divide_up(format->depth, format->block) * format->block_bytes;
    return format->block % CODE_RUN == 0;
}

bool op_pack(op_context *op, const cpu_tensor *weights, bool is_turned, packed_weights *out) {
    const size_t *dims = weights->shape.dims + weights->shape.rank - 2;
    packing plain = {.format = {.depth = dims[is_turned]}, .columns = dims[!is_turned]};
    if (!op_will_run(op) || !tensor_is_constant(weights) || !tensor_is_float(weights) ||
        weights->count == 0 || dims[0] * dims[1] < LEAST_WEIGHTS || plain.columns < LEAST_COLUMNS)
        return false;
    plain.format.number_size = weights->dtype == MIL_FP16 ? sizeof(uint16_t) : sizeof(float);
    plain.format.bytes = plain.format.depth * PANEL_COLUMNS * plain.format.number_size;
    plain.weights = make_grid(&plain, dims[0], dims[1], is_turned);
    packing how = plain;
    const coded_weights *coded = tensor_coding(weights);
    op_step step = {pack_plain, PARAMETERS(how), .inputs = {weights}};
    if (coded && coded->rows == dims[0] && coded->columns == dims[1] &&
        describe_codes(&how, coded, is_turned))
        step = (op_step){pack_coded, PARAMETERS(how),
                         .inputs = {coded->codes, coded->palettes, coded->scales, coded->offsets}};
    else
        how = plain;
    cpu_shape shape = {3,
                       {weights->count / dims[0] / dims[1], divide_up(how.columns, PANEL_COLUMNS),
                        how.format.bytes / sizeof(cpu_word)}};
    step.outputs[0] = op_shared_tensor(op, &shape, &how, sizeof how);
    step.tasks = shape.dims[0] * shape.dims[1];
    step.cost = 2 * weights->count;
    op_add_step(op, &step);
    *out = (packed_weights){step.outputs[0], how.format, how.columns};
    return true;
}
