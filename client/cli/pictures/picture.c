#include "client/cli/pictures/picture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/support/element.h"
#include "client/cli/support/memory.h"

enum {
    CHANNEL_AXIS = 1,
    HEIGHT_AXIS = 2,
    WIDTH_AXIS = 3,
    TOP_LEVEL = 255,
    GRAY = -1 /* In place of a channel's number. */
};

/* How to get from an upright pixel to the stored one. */
typedef struct {
    bool swaps;
    bool mirrors_x;
    bool mirrors_y;
} turning;

static turning turning_of(const picture *image) {
    static const turning by_orientation[] = {
        [2] = {.mirrors_x = true},
        [3] = {.mirrors_x = true, .mirrors_y = true},
        [4] = {.mirrors_y = true},
        [5] = {.swaps = true},
        [6] = {.swaps = true, .mirrors_y = true},
        [7] = {.swaps = true, .mirrors_x = true, .mirrors_y = true},
        [8] = {.swaps = true, .mirrors_x = true},
    };
    size_t count = sizeof by_orientation / sizeof *by_orientation;
    return by_orientation[(size_t)image->orientation < count ? image->orientation : 0];
}

picture_size picture_upright_size(const picture *image) {
    picture_size stored = image->size;
    return turning_of(image).swaps ? (picture_size){stored.height, stored.width} : stored;
}

bool picture_allocate(picture *image, picture_size wanted, error_info *error) {
    picture_size size = picture_upright_size(image);
    if (size.height == 0 || size.width > PICTURE_MOST_PIXELS / size.height)
        return FAIL(error, CODE_LIMIT,
                    "it is %zux%zu pixels, and the most is %d million; scale it down first",
                    size.width, size.height, PICTURE_MOST_PIXELS / 1000000);
    if (wanted.width && (size.width != wanted.width || size.height != wanted.height))
        return FAIL(error, CODE_INVALID_ARGUMENT,
                    "it is %zux%zu pixels, not %zux%zu; give --resize to stretch it to that",
                    size.width, size.height, wanted.width, wanted.height);
    image->samples = allocate_array(size.width * size.height * image->channels, sizeof(uint16_t));
    return true;
}

void picture_free(picture *image) {
    free(image->samples);
}

bool layout_holds_picture(const tensor_layout *layout) {
    const uint64_t *shape = layout->shape;
    return layout->rank == WIDTH_AXIS + 1 && shape[0] == 1 &&
           (shape[CHANNEL_AXIS] == 1 || shape[CHANNEL_AXIS] == 3) && shape[HEIGHT_AXIS] > 0 &&
           shape[WIDTH_AXIS] > 0 && dtype_kind(layout->dtype) == 'f';
}

picture_size layout_picture_size(const tensor_layout *layout) {
    return (picture_size){layout->shape[WIDTH_AXIS], layout->shape[HEIGHT_AXIS]};
}

/* Which of red, green and blue a port's channel holds. */
static int channel_in(const char *color, const tensor_layout *layout, size_t channel) {
    if (layout->shape[CHANNEL_AXIS] == 1)
        return GRAY;
    return (int)(strcmp(color, "bgr") == 0 ? 2 - channel : channel);
}

/* Gray is ITU-R 601's mix of the colours, as in Pillow. */
static double level_at(const picture *image, size_t x, size_t y, int channel) {
    turning turn = turning_of(image);
    size_t column = turn.swaps ? y : x;
    size_t row = turn.swaps ? x : y;
    column = turn.mirrors_x ? image->size.width - 1 - column : column;
    row = turn.mirrors_y ? image->size.height - 1 - row : row;
    const uint16_t *pixel = image->samples + (row * image->size.width + column) * image->channels;
    double sample = image->channels == 1 ? pixel[0]
                    : channel == GRAY    ? 0.299 * pixel[0] + 0.587 * pixel[1] + 0.114 * pixel[2]
                                         : pixel[channel];
    return sample / SAMPLES_A_LEVEL;
}

/* The old pixels along one axis that count towards a new one. Their weights form a triangle, which
 * widens as the picture shrinks, so that no pixel is passed over. */
typedef struct {
    double centre;
    double reach;
    size_t first;
    size_t end;
} footprint;

static footprint footprint_of(size_t place, size_t new_length, size_t old_length) {
    double scale = (double)old_length / (double)new_length;
    double centre = ((double)place + 0.5) * scale;
    double reach = fmax(scale, 1);
    return (footprint){centre, reach, (size_t)fmax(centre - reach + 0.5, 0),
                       (size_t)fmin(centre + reach + 0.5, (double)old_length)};
}

static double weight_at(footprint along, size_t place) {
    return fmax(1 - fabs((double)place + 0.5 - along.centre) / along.reach, 0);
}

static double blend(const picture *image, footprint across, footprint down, int channel) {
    double sum = 0;
    double weights = 0;
    for (size_t y = down.first; y < down.end; y++) {
        double row_weight = weight_at(down, y);
        for (size_t x = across.first; x < across.end; x++) {
            double weight = row_weight * weight_at(across, x);
            sum += weight * level_at(image, x, y, channel);
            weights += weight;
        }
    }
    return sum / weights;
}

void picture_to_tensor(const picture *image, const char *color, const tensor_layout *layout,
                       void *data) {
    picture_size old = picture_upright_size(image);
    size_t height = layout->shape[HEIGHT_AXIS];
    size_t width = layout->shape[WIDTH_AXIS];
    bool takes_fractions = strcmp(color, "gray_float") == 0;
    for (size_t i = 0; i < layout->shape[CHANNEL_AXIS] * height * width; i++) {
        double level = blend(image, footprint_of(i % width, width, old.width),
                             footprint_of(i / width % height, height, old.height),
                             channel_in(color, layout, i / width / height));
        element_set_float(layout->dtype, data, i, takes_fractions ? level : round(level));
    }
}

picture picture_from_tensor(const char *color, const tensor_layout *layout, const void *data) {
    picture image = {.size = layout_picture_size(layout), .channels = layout->shape[CHANNEL_AXIS]};
    size_t pixels = image.size.width * image.size.height;
    image.samples = allocate_array(pixels * image.channels, sizeof *image.samples);
    for (size_t i = 0; i < pixels * image.channels; i++) {
        int channel = channel_in(color, layout, i / pixels);
        double level = fmin(fmax(round(element_get(layout->dtype, data, i)), 0), TOP_LEVEL);
        image.samples[i % pixels * image.channels + (channel == GRAY ? 0 : (size_t)channel)] =
            (uint16_t)(level * SAMPLES_A_LEVEL);
    }
    return image;
}
