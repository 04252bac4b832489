/* Vector loops over whole rows; vector.h says what each does. */
#include <math.h>
#include <stdbool.h>

#include "daemon/engine/cpu/kernels/lanes_math.h"
#include "daemon/engine/cpu/kernels/vector.h"

static void fill(cpu_word *out, cpu_word word, size_t count) {
    lanes all = (lanes)(word.integer + (integer_lanes){0});
    if (count < LANES) {
        lanes_store_part(&out->number, all, count);
        return;
    }
    for (size_t i = 0; i + LANES < count; i += LANES)
        lanes_store(&out[i].number, all);
    lanes_store(&out[count - LANES].number, all);
}

ALWAYS_INLINE void transpose_square(float *out, size_t out_stride, const float *in,
                                    ptrdiff_t in_stride, size_t rows, size_t columns) {
    lanes square[LANES];
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++)
        square[i] = lanes_load_within(in + (ptrdiff_t)smaller(i, rows - 1) * in_stride, columns);
    lanes_transpose(square);
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++) {
        if (i < columns)
            lanes_store_within(out + i * out_stride, square[i], rows);
    }
}

static void transpose(float *out, size_t out_stride, const float *in, ptrdiff_t in_stride,
                      size_t rows, size_t columns) {
    for (size_t row = 0; row < rows; row += LANES) {
        for (size_t column = 0; column < columns; column += LANES) {
            float *to = out + column * out_stride + row;
            const float *from = in + (ptrdiff_t)row * in_stride + column;
            if (row + LANES <= rows && column + LANES <= columns)
                transpose_square(to, out_stride, from, in_stride, LANES, LANES);
            else
                transpose_square(to, out_stride, from, in_stride, rows - row, columns - column);
        }
    }
}

ALWAYS_INLINE float sum_of(lanes x) {
    typedef float four __attribute__((vector_size(4 * sizeof(float))));
    four parts[LANES / 4];
    memcpy(parts, &x, sizeof x);
    four sum = LANES > 4 ? parts[0] + parts[LANES / 4 - 1] : parts[0];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

ALWAYS_INLINE float largest_of(lanes x) {
    float largest = x[0];
#pragma GCC unroll 8
    for (size_t i = 1; i < LANES; i++)
        largest = x[i] > largest ? x[i] : largest;
    return largest;
}

/* The end of a row, which is shorter than a vector, filled up with `padding`. */
ALWAYS_INLINE lanes load_end(const float *from, size_t count, float padding) {
    static const float places[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return lanes_select(lanes_load(places) < (float)count, lanes_load_part(from, count),
                        lanes_of(padding));
}

/* A NaN may be missed here, but then it spoils the row's sum. */
static float largest_in(const float *row, size_t count) {
    lanes even = lanes_of(-INFINITY);
    lanes odd = even;
    size_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        even = lanes_max(lanes_load(row + i), even);
        odd = lanes_max(lanes_load(row + i + LANES), odd);
    }
    for (; i + LANES <= count; i += LANES)
        even = lanes_max(lanes_load(row + i), even);
    if (i < count)
        odd = lanes_max(load_end(row + i, count - i, -INFINITY), odd);
    return largest_of(lanes_max(even, odd));
}

static float exponentiate(float *out, const float *in, const float *mask, size_t count) {
    if (mask) {
        map_of(MAP_ADD)(count, out, (const void *[]){in, mask});
        in = out;
    }
    float largest = largest_in(in, count);
    lanes sum = {0};
    size_t i = 0;
#pragma GCC unroll 2
    for (; i + LANES <= count; i += LANES) {
        lanes power = lanes_exp_negative(lanes_load(in + i) - largest);
        lanes_store(out + i, power);
        sum += power;
    }
    if (i < count) {
        lanes power = lanes_exp_negative(load_end(in + i, count - i, -INFINITY) - largest);
        lanes_store_part(out + i, power, count - i);
        sum += power;
    }
    return sum_of(sum);
}

ALWAYS_INLINE void shift_and_scale(float *out, const float *in, size_t count, float centre,
                                   float factor) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        lanes_store(out + i, (lanes_load(in + i) - centre) * factor);
    if (i < count)
        lanes_store_part(out + i, (lanes_load_part(in + i, count - i) - centre) * factor,
                         count - i);
}

static void scale(float *row, float factor, size_t count) {
    shift_and_scale(row, row, count, 0, factor);
}

/* The mean of the distances from `centre`, or of their squares. */
ALWAYS_INLINE float moment(const float *row, size_t count, float centre, bool squares) {
    enum {
        SUMS = 4 /* Independent of each other, so that the additions overlap. */
    };
    lanes sums[SUMS] = {0};
    size_t i = 0;
    for (; i + SUMS * LANES <= count; i += SUMS * LANES) {
#pragma GCC unroll 4
        for (size_t j = 0; j < SUMS; j++) {
            lanes distance = lanes_load(row + i + j * LANES) - centre;
            sums[j] += squares ? distance * distance : distance;
        }
    }
    for (; i < count; i += LANES) {
        lanes x = i + LANES <= count ? lanes_load(row + i) : load_end(row + i, count - i, centre);
        sums[0] += squares ? (x - centre) * (x - centre) : x - centre;
    }
    return sum_of(sums[0] + sums[1] + sums[2] + sums[3]) / (float)count;
}

static void standardise(float *out, const float *in, size_t count, float epsilon) {
    float mean = moment(in, count, 0, false);
    float variance = moment(in, count, mean, true);
    shift_and_scale(out, in, count, mean, 1 / sqrtf(variance + epsilon));
}

enum {
    MOST_PANEL_ROWS = 3 /* With more, the sums would not fit in AVX2's registers. */
};

/* Adds the terms from `at` on: a vector of them, or `room` if that is fewer. */
ALWAYS_INLINE void add_terms(lanes (*sums)[PANEL_COLUMNS], const float *in, size_t rows,
                             size_t depth, const uint16_t *panel, size_t at, size_t room) {
    const uint16_t *run = panel + at / PANEL_RUN * PANEL_RUN * PANEL_COLUMNS + at % PANEL_RUN;
#pragma GCC unroll 4
    for (size_t column = 0; column < PANEL_COLUMNS; column++) {
        lanes weights = lanes_load_halves(run + column * PANEL_RUN);
#pragma GCC unroll 3
        for (size_t row = 0; row < rows; row++)
            sums[row][column] += weights * lanes_load_within(in + row * depth + at, room);
    }
}

ALWAYS_INLINE void multiply_rows(float *out, const float *in, size_t rows, size_t depth,
                                 const uint16_t *panel) {
    lanes sums[MOST_PANEL_ROWS][PANEL_COLUMNS] = {0};
    size_t at = 0;
    for (; at + LANES <= depth; at += LANES)
        add_terms(sums, in, rows, depth, panel, at, LANES);
    if (at < depth)
        add_terms(sums, in, rows, depth, panel, at, depth - at);
#pragma GCC unroll 12
    for (size_t i = 0; i < rows * PANEL_COLUMNS; i++)
        out[i] = sum_of(sums[i / PANEL_COLUMNS][i % PANEL_COLUMNS]);
}

static void multiply_panel(float *out, const float *in, size_t rows, size_t depth,
                           const uint16_t *panel) {
    for (size_t row = 0; row < rows; row += MOST_PANEL_ROWS) {
        if (rows - row == 1)
            multiply_rows(out + row * PANEL_COLUMNS, in + row * depth, 1, depth, panel);
        else if (rows - row == 2)
            multiply_rows(out + row * PANEL_COLUMNS, in + row * depth, 2, depth, panel);
        else
            multiply_rows(out + row * PANEL_COLUMNS, in + row * depth, 3, depth, panel);
    }
}

const row_kernels IN_THIS_SET(rows) = {
    .fill = fill,
    .transpose = transpose,
    .exponentiate = exponentiate,
    .scale = scale,
    .standardise = standardise,
    .multiply_panel = multiply_panel,
};
