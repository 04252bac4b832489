/* Any bytes as a .npy file, into every dtype. What is accepted must survive being saved and read.
 */

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/arrays/npy.h"
#include "client/cli/support/memory.h"

/* In the product, a port's size bounds what is read. */
enum {
    MOST_ELEMENTS = 1 << 14
};

/* Returns the elements, in memory of exactly their size, or NULL. */
static void *load(const void *bytes, size_t size, tensor_layout *layout) {
    FILE *file = require_memory(fmemopen((void *)bytes, size, "r"));
    npy_header header;
    error_info error;
    void *data = NULL;
    if (npy_read_header(file, &header, &error) && header.count <= MOST_ELEMENTS) {
        layout->rank = header.rank;
        memcpy(layout->shape, header.shape, sizeof header.shape);
        tensor_pack(layout);
        data = allocate_array(header.count, dtype_size(layout->dtype));
        if (!npy_read_data(file, &header, layout->dtype, data, &error)) {
            free(data);
            data = NULL;
        }
    }
    fclose(file);
    return data;
}

static void check_round_trip(const tensor_layout *layout, const void *data) {
    char *saved = NULL;
    size_t size = 0;
    FILE *file = require_memory(open_memstream(&saved, &size));
    npy_write(file, layout, data);
    fclose(file);
    tensor_layout again = {.dtype = layout->dtype};
    void *reread = load(saved, size, &again);
    assert(reread && again.rank == layout->rank);
    assert(memcmp(again.shape, layout->shape, layout->rank * sizeof *layout->shape) == 0);
    assert(memcmp(reread, data, tensor_extent(layout)) == 0);
    free(reread);
    free(saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    for (tensor_dtype dtype = DTYPE_FLOAT16; size > 0 && dtype <= DTYPE_BOOL; dtype++) {
        tensor_layout layout = {.dtype = dtype};
        void *data = load(bytes, size, &layout);
        if (data)
            check_round_trip(&layout, data);
        free(data);
    }
    return 0;
}
