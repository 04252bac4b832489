/* Vector loops for convolution and pooling; vector.h says what each does. */
#include <math.h>
#include <stdbool.h>

#include "daemon/engine/cpu/kernels/lanes/lanes.h"
#include "daemon/engine/cpu/kernels/vector.h"

enum {
    WIDEST_GROUP = 4, /* Vectors of outputs that share each pass over the taps. */
    MAX_POINTS = 6    /* Along the side of a Winograd tile. */
};

typedef enum {
    WEIGH,
    SUM,
    MAXIMUM
} combination;

static void take_even(float *out, const float *in, size_t count) {
    size_t i = 0;
    for (; i + LANES < count; i += LANES)
        lanes_store(out + i, lanes_even(lanes_load(in + 2 * i), lanes_load(in + 2 * i + LANES)));
    for (; i < count; i++)
        out[i] = in[2 * i];
}

ALWAYS_INLINE void combine_group(combination how, size_t vectors, float *out, size_t room,
                                 const float *in, const window_walk *walk, const float *weights) {
    lanes totals[WIDEST_GROUP];
#pragma GCC unroll 4
    for (size_t i = 0; i < vectors; i++)
        totals[i] = lanes_of(how == MAXIMUM ? -INFINITY : 0);
    for (size_t tap = 0; tap < walk->taps; tap++) {
        const float *from = in + walk->offsets[tap];
#pragma GCC unroll 4
        for (size_t i = 0; i < vectors; i++) {
            lanes x = lanes_load(from + i * LANES);
            if (how == MAXIMUM)
                totals[i] =
                    lanes_select(lanes_is_nan(totals[i]), totals[i], lanes_max(totals[i], x));
            else
                totals[i] += how == WEIGH ? x * weights[tap] : x;
        }
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < vectors; i++)
        lanes_store_within(out + i * LANES, totals[i], room - i * LANES);
}

ALWAYS_INLINE void combine(combination how, float *out, const float *plane, const window_walk *walk,
                           const float *weights) {
    size_t columns = walk->columns;
    for (size_t row = 0; row < walk->rows; row++, out += columns) {
        const float *in = plane + row * walk->row_step;
        /* A row's last vector may spill into the next row, which is written afterwards. */
        size_t room = (walk->rows - row) * columns;
        size_t i = 0;
        for (; i + (WIDEST_GROUP - 1) * LANES < columns; i += WIDEST_GROUP * LANES)
            combine_group(how, WIDEST_GROUP, out + i, room - i, in + i, walk, weights);
        for (; i + LANES < columns; i += 2 * LANES)
            combine_group(how, 2, out + i, room - i, in + i, walk, weights);
        if (i < columns)
            combine_group(how, 1, out + i, room - i, in + i, walk, weights);
    }
}

static void weigh(float *out, const float *plane, const window_walk *walk, const float *weights) {
    combine(WEIGH, out, plane, walk, weights);
}

static void sum(float *out, const float *plane, const window_walk *walk) {
    combine(SUM, out, plane, walk, NULL);
}

static void maximum(float *out, const float *plane, const window_walk *walk) {
    combine(MAXIMUM, out, plane, walk, NULL);
}

static void unfold(float *out, size_t out_stride, const float *plane, const window_walk *walk,
                   const window_run *runs, size_t run_count) {
    for (size_t tap = 0; tap < walk->taps; tap++) {
        float *to = out + tap * out_stride;
        const float *shifted = plane + walk->offsets[tap];
        for (size_t run = 0; run < run_count; run++) {
            const float *from = shifted + runs[run].start;
            size_t length = runs[run].length;
            for (size_t i = 0; i < length; i += LANES)
                lanes_store(to + i, lanes_load(from + i));
            to += length;
        }
    }
}

/* The two transforms along one side, whose elements lie `step` apart, for the points 0, 1, -1 and
 * infinity, and for the larger tile 2 and -2 as well. The weights' transform is in winograd.c. */
ALWAYS_INLINE void to_points(size_t tile, lanes *x, size_t step) {
    lanes a = x[0];
    lanes b = x[step];
    lanes c = x[2 * step];
    lanes d = x[3 * step];
    if (tile == 2) {
        x[0] = a - c;
        x[step] = b + c;
        x[2 * step] = c - b;
        x[3 * step] = b - d;
        return;
    }
    lanes e = x[4 * step];
    x[0] = 4 * a + (e - 5 * c);
    x[step] = (e - 4 * c) + (d - 4 * b);
    x[2 * step] = (e - 4 * c) - (d - 4 * b);
    x[3 * step] = (e - c) + 2 * (d - b);
    x[4 * step] = (e - c) - 2 * (d - b);
    x[5 * step] = 4 * b + (x[5 * step] - 5 * d);
}

ALWAYS_INLINE void to_outputs(size_t tile, lanes *x, size_t step) {
    lanes near_sum = x[step] + x[2 * step];
    lanes near_difference = x[step] - x[2 * step];
    if (tile == 2) {
        x[0] += near_sum;
        x[step] = near_difference - x[3 * step];
        return;
    }
    lanes far_sum = x[3 * step] + x[4 * step];
    lanes far_difference = x[3 * step] - x[4 * step];
    x[0] += near_sum + far_sum;
    x[step] = near_difference + 2 * far_difference;
    x[2 * step] = near_sum + 4 * far_sum;
    x[3 * step] = near_difference + 8 * far_difference + x[5 * step];
}

/* Places above or left of the image wrap round to huge ones, so one comparison finds both edges. */
ALWAYS_INLINE void tile_in(size_t tile, float *points, const float *pixels,
                           const winograd_band *band, size_t top, size_t left) {
    size_t side = tile + 2;
    lanes square[MAX_POINTS * MAX_POINTS];
    for (size_t y = 0; y < side; y++) {
        size_t start = (top + y) * band->width + left;
#pragma GCC unroll 6
        for (size_t x = 0; x < side; x++) {
            bool exists = top + y < band->height && left + x < band->width;
            square[y * side + x] =
                exists ? lanes_load(pixels + (start + x) * WINOGRAD_CHANNELS) : lanes_of(0);
        }
        to_points(tile, square + y * side, 1);
    }
    for (size_t x = 0; x < side; x++) {
        to_points(tile, square + x, side);
#pragma GCC unroll 6
        for (size_t y = 0; y < side; y++)
            lanes_store(points + (y * side + x) * band->point_stride, square[y * side + x]);
    }
}

ALWAYS_INLINE void tile_out(size_t tile, float *pixels, const float *points,
                            const winograd_band *band, size_t top, size_t left) {
    size_t side = tile + 2;
    lanes square[MAX_POINTS * MAX_POINTS];
    for (size_t x = 0; x < side; x++) {
#pragma GCC unroll 6
        for (size_t y = 0; y < side; y++)
            square[y * side + x] = lanes_load(points + (y * side + x) * band->point_stride);
        to_outputs(tile, square + x, side);
    }
    for (size_t y = 0; y < tile && top + y < band->height; y++) {
        float *row = pixels + ((top + y) * band->width + left) * WINOGRAD_CHANNELS;
        to_outputs(tile, square + y * side, 1);
#pragma GCC unroll 4
        for (size_t x = 0; x < tile; x++) {
            if (left + x < band->width)
                lanes_store(row + x * WINOGRAD_CHANNELS, square[y * side + x]);
        }
    }
}

static void winograd_in(float *points, const float *pixels, const winograd_band *given) {
    const winograd_band band = *given; /* So that no store can seem to change it. */
    for (size_t row = 0; row < band.tile_rows; row++) {
        for (size_t column = 0; column < band.tile_columns; column++, points += band.tile_stride) {
            size_t top = row * band.tile - band.top;
            size_t left = column * band.tile - band.left;
            for (size_t channel = 0; channel < WINOGRAD_CHANNELS; channel += LANES) {
                if (band.tile == 2)
                    tile_in(2, points + channel, pixels + channel, &band, top, left);
                else
                    tile_in(4, points + channel, pixels + channel, &band, top, left);
            }
        }
    }
}

static void winograd_out(float *pixels, const float *points, const winograd_band *given) {
    const winograd_band band = *given;
    for (size_t row = 0; row < band.tile_rows; row++) {
        for (size_t column = 0; column < band.tile_columns; column++, points += band.tile_stride) {
            for (size_t channel = 0; channel < WINOGRAD_CHANNELS; channel += LANES) {
                if (band.tile == 2)
                    tile_out(2, pixels + channel, points + channel, &band, 2 * row, 2 * column);
                else
                    tile_out(4, pixels + channel, points + channel, &band, 4 * row, 4 * column);
            }
        }
    }
}

const window_kernels IN_THIS_SET(windows) = {
    .take_even = take_even,
    .weigh = weigh,
    .sum = sum,
    .maximum = maximum,
    .unfold = unfold,
    .winograd_in = winograd_in,
    .winograd_out = winograd_out,
};
