#include <setjmp.h>
#include <stdio.h>
#include <string.h>

/* These need stdio.h, and the second needs the first. */
#include <jpeglib.h>

#include <jerror.h>

#include "client/cli/pictures/formats.h"

#define EXIF_PREFIX "Exif\0"

enum {
    EXIF_MARKER = JPEG_APP0 + 1,
    LONGEST_MARKER = 0xffff
};

typedef struct {
    struct jpeg_decompress_struct decoder;
    struct jpeg_error_mgr handlers;
    jmp_buf way_out;
    error_info *error;
} reading;

static void give_up(j_common_ptr decoder) {
    reading *job = decoder->client_data;
    char cause[JMSG_LENGTH_MAX];
    decoder->err->format_message(decoder, cause);
    error_set(job->error, CODE_INVALID_ARGUMENT,
              "it cannot be read as a JPEG (%s); save it again, in RGB or gray", cause);
    longjmp(job->way_out, 1);
}

/* libjpeg only warns of a file that is cut off, and makes up the rest of the picture. */
static void judge_message(j_common_ptr decoder, int level) {
    (void)level;
    if (decoder->err->msg_code == JWRN_JPEG_EOF || decoder->err->msg_code == JWRN_HIT_MARKER)
        give_up(decoder);
}

static void read_header(j_decompress_ptr decoder, picture *out) {
    jpeg_save_markers(decoder, EXIF_MARKER, LONGEST_MARKER);
    jpeg_read_header(decoder, TRUE);
    out->size = (picture_size){decoder->image_width, decoder->image_height};
    out->channels = decoder->num_components == 1 ? 1 : 3;
    for (jpeg_saved_marker_ptr marker = decoder->marker_list; marker; marker = marker->next) {
        size_t prefix = sizeof EXIF_PREFIX;
        if (marker->data_length > prefix && memcmp(marker->data, EXIF_PREFIX, prefix) == 0)
            out->orientation =
                exif_orientation(marker->data + prefix, marker->data_length - prefix);
    }
}

static void read_samples(j_decompress_ptr decoder, picture *out) {
    size_t length = out->size.width * out->channels;
    decoder->out_color_space = out->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_start_decompress(decoder);
    JSAMPARRAY row =
        decoder->mem->alloc_sarray((j_common_ptr)decoder, JPOOL_IMAGE, (JDIMENSION)length, 1);
    for (size_t y = 0; y < out->size.height; y++) {
        jpeg_read_scanlines(decoder, row, 1);
        for (size_t i = 0; i < length; i++)
            out->samples[y * length + i] = (uint16_t)(row[0][i] * SAMPLES_A_LEVEL);
    }
}

static bool decode(reading *job, FILE *file, picture_size wanted, picture *out) {
    if (setjmp(job->way_out))
        return false;
    jpeg_create_decompress(&job->decoder);
    jpeg_stdio_src(&job->decoder, file);
    read_header(&job->decoder, out);
    if (!picture_allocate(out, wanted, job->error))
        return false;
    read_samples(&job->decoder, out);
    return true;
}

bool read_jpeg(FILE *file, picture_size wanted, picture *out, error_info *error) {
    reading job = {.error = error};
    job.decoder.err = jpeg_std_error(&job.handlers);
    job.decoder.client_data = &job;
    job.handlers.error_exit = give_up;
    job.handlers.emit_message = judge_message;
    bool was_read = decode(&job, file, wanted, out);
    jpeg_destroy_decompress(&job.decoder);
    return was_read;
}
