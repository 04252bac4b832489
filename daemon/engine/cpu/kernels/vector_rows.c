/* Vector loops over whole rows; vector.h says what each does. */
#include <math.h>
#include <stdbool.h>

#include "daemon/engine/cpu/kernels/lanes/lanes_math.h"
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
#pragma GCC unroll 16
    for (size_t i = 0; i < LANES; i++)
        square[i] = lanes_load_within(in + (ptrdiff_t)smaller(i, rows - 1) * in_stride, columns);
    lanes_transpose(square);
#pragma GCC unroll 16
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

/* The end of a row, which is shorter than a vector, filled up with `padding`. */
ALWAYS_INLINE lanes load_end(const float *from, size_t count, float padding) {
    return lanes_select(lanes_places() < (float)count, lanes_load_part(from, count),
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
    return lanes_largest(lanes_max(even, odd));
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
    return lanes_sum(sum);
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
    return lanes_sum(sums[0] + sums[1] + sums[2] + sums[3]) / (float)count;
}

static void standardise(float *out, const float *in, size_t count, float epsilon) {
    float mean = moment(in, count, 0, false);
    float variance = moment(in, count, mean, true);
    shift_and_scale(out, in, count, mean, 1 / sqrtf(variance + epsilon));
}

/* Turning a square of sums over adds up the lanes of all its rows at once. */
static void dot_rows(float *out, const float *vector, const float *matrix, size_t stride,
                     size_t rows, size_t depth, float factor) {
    for (size_t row = 0; row < rows; row += LANES) {
        lanes sums[LANES];
#pragma GCC unroll 16
        for (size_t i = 0; i < LANES; i++) {
            const float *in = matrix + smaller(row + i, rows - 1) * stride;
            lanes sum = {0};
            for (size_t at = 0; at < depth; at += LANES)
                sum += lanes_load_within(vector + at, depth - at) *
                       lanes_load_within(in + at, depth - at);
            sums[i] = sum;
        }
        lanes_transpose(sums);
#pragma GCC unroll 16
        for (size_t i = 1; i < LANES; i++)
            sums[0] += sums[i];
        lanes_store_within(out + row, sums[0] * factor, rows - row);
    }
}

const row_kernels IN_THIS_SET(rows) = {
    .fill = fill,
    .transpose = transpose,
    .exponentiate = exponentiate,
    .scale = scale,
    .standardise = standardise,
    .dot_rows = dot_rows,
};
