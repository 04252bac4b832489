/* Pictures in memory, and the image ports that they go into and come out of. */
#pragma once

#include "proto/base/error.h"
#include "proto/base/tensor.h"

enum {
    PICTURE_MOST_PIXELS = 100 * 1000 * 1000,
    SAMPLES_A_LEVEL = 257 /* A port's levels run to 255, and samples to 65535. */
};

typedef struct {
    size_t width;
    size_t height;
} picture_size;

/* Starts zero-filled. */
typedef struct {
    picture_size size; /* As stored. */
    size_t channels;   /* 1 for gray, or 3 for red, green and blue. */
    int orientation;   /* EXIF's number for how to turn and mirror it; 0 or 1 for not at all. */
    uint16_t *samples; /* Row by row, and pixel by pixel. */
} picture;

/* As it is meant to be seen. */
picture_size picture_upright_size(const picture *image);

/* For a decoder that has read the header: makes room for the samples, unless the picture is too
 * large, or is not of the upright size `wanted`. A width of 0 wants any. */
bool picture_allocate(picture *image, picture_size wanted, error_info *error);

void picture_free(picture *image);

/* Whether the layout is [1, 1 or 3, height, width], as an image port's is. */
bool layout_holds_picture(const tensor_layout *layout);

picture_size layout_picture_size(const tensor_layout *layout);

/* Writes levels from 0 to 255 into a packed tensor of floats, stretching the picture to its size.
 * `color` is the interface's word for the port's channels. */
void picture_to_tensor(const picture *image, const char *color, const tensor_layout *layout,
                       void *data);

/* The other way. Levels are rounded, and kept from 0 to 255. */
picture picture_from_tensor(const char *color, const tensor_layout *layout, const void *data);
