/* Any bytes as a PNG or a JPEG, into an image port. */
#include <assert.h>

#include "client/cli/pictures/formats.h"
#include "client/cli/support/memory.h"

enum {
    WIDTH = 4,
    HEIGHT = 3
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size == 0)
        return 0;
    FILE *file = require_memory(fmemopen((void *)bytes, size, "r"));
    picture_reader *read = picture_reader_for(file);
    picture image = {0};
    error_info error;
    if (read && read(file, (picture_size){WIDTH, HEIGHT}, &image, &error)) {
        float levels[3 * 2 * 5];
        tensor_layout layout = {.dtype = DTYPE_FLOAT32, .rank = 4, .shape = {1, 3, 2, 5}};
        picture_to_tensor(&image, "bgr", &layout, levels);
        for (size_t i = 0; i < sizeof levels / sizeof *levels; i++)
            assert(levels[i] >= 0 && levels[i] <= 255);
    }
    picture_free(&image);
    fclose(file);
    return 0;
}
