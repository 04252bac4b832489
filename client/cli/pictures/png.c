#include <png.h>
#include <stdlib.h>

#include "client/cli/pictures/formats.h"
#include "client/cli/support/memory.h"

static void give_up(png_structp decoder, const char *cause) {
    error_set(png_get_error_ptr(decoder), CODE_INVALID_ARGUMENT,
              "it is not a whole PNG (%s); copy or save it again", cause);
    png_longjmp(decoder, 1);
}

/* Warnings are about chunks that make no difference here, such as a colour profile. */
static void ignore(png_structp decoder, const char *warning) {
    (void)decoder;
    (void)warning;
}

static void read_header(png_structp decoder, png_infop facts, picture *out) {
    png_set_user_limits(decoder, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* Ours has a cure. */
    png_read_info(decoder, facts);
    out->size.width = png_get_image_width(decoder, facts);
    out->size.height = png_get_image_height(decoder, facts);
    out->channels = png_get_color_type(decoder, facts) & PNG_COLOR_MASK_COLOR ? 3 : 1;
    png_bytep exif;
    png_uint_32 exif_size;
    if (png_get_eXIf_1(decoder, facts, &exif_size, &exif))
        out->orientation = exif_orientation(exif, exif_size);
}

/* libpng's simplified calls would take 16-bit samples for linear light, and change their values. */
static void read_samples(png_structp decoder, png_infop facts, picture *out) {
    png_set_expand_16(decoder);
    png_set_strip_alpha(decoder);
    png_set_swap(decoder);
    int passes = png_set_interlace_handling(decoder);
    png_read_update_info(decoder, facts);
    for (int pass = 0; pass < passes; pass++) {
        for (size_t y = 0; y < out->size.height; y++)
            png_read_row(decoder, (png_bytep)(out->samples + y * out->size.width * out->channels),
                         NULL);
    }
}

static bool decode(png_structp decoder, png_infop facts, picture_size wanted, picture *out,
                   error_info *error) {
    if (setjmp(png_jmpbuf(decoder)))
        return false;
    read_header(decoder, facts, out);
    if (!picture_allocate(out, wanted, error))
        return false;
    read_samples(decoder, facts, out);
    return true;
}

bool read_png(FILE *file, picture_size wanted, picture *out, error_info *error) {
    png_structp decoder =
        require_memory(png_create_read_struct(PNG_LIBPNG_VER_STRING, error, give_up, ignore));
    png_infop facts = require_memory(png_create_info_struct(decoder));
    png_init_io(decoder, file);
    bool was_read = decode(decoder, facts, wanted, out, error);
    png_destroy_read_struct(&decoder, &facts, NULL);
    return was_read;
}

bool write_png(FILE *file, const picture *image) {
    png_image header = {.version = PNG_IMAGE_VERSION,
                        .width = (png_uint_32)image->size.width,
                        .height = (png_uint_32)image->size.height,
                        .format = image->channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB};
    size_t count = image->size.width * image->size.height * image->channels;
    uint8_t *levels = allocate_array(count, 1);
    for (size_t i = 0; i < count; i++)
        levels[i] = (uint8_t)(image->samples[i] / SAMPLES_A_LEVEL);
    bool was_written = png_image_write_to_stdio(&header, file, false, levels, 0, NULL);
    free(levels);
    return was_written;
}
