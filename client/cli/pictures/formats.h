/* PNG and JPEG files. They are streamed, so one may be a pipe. Messages say what is wrong with
 * "it". Transparency and colour profiles are ignored. */
#pragma once

#include <stdio.h>

#include "client/cli/pictures/picture.h"

/* `wanted` is as for picture_allocate(). Free the picture whatever happens. */
typedef bool picture_reader(FILE *file, picture_size wanted, picture *out, error_info *error);

/* Looks at the next byte without taking it. NULL if the file is in neither format. */
picture_reader *picture_reader_for(FILE *file);

picture_reader read_png;
picture_reader read_jpeg;

/* With 8 bits a sample. */
bool write_png(FILE *file, const picture *image);

/* The orientation in EXIF data that starts with its TIFF header, or 0 if it has none. */
int exif_orientation(const uint8_t *bytes, size_t size);
