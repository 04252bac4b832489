/* Vector loops over whole rows; vector.h says what each does. */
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

const row_kernels IN_THIS_SET(rows) = {
    .fill = fill,
    .transpose = transpose,
};
