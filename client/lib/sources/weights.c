/* Writes weight files, for programs that make their own MIL. */
#include <stdlib.h>
#include <string.h>

#include "client/lib/base/boundary.h"
#include "proto/base/tensor.h"
#include "proto/base/weight_file.h"

struct aneb_weights {
    blob_header *file;
    size_t bytes;
    size_t capacity;
};

/* Weight files number their types in a way of their own. 0 for a type that they cannot hold. */
static uint32_t record_type(aneb_dtype dtype) {
    static const uint32_t types[] = {
        [ANEB_FLOAT16] = BLOB_FP16, [ANEB_FLOAT32] = BLOB_FP32,  [ANEB_UINT8] = BLOB_UINT8,
        [ANEB_INT8] = BLOB_INT8,    [ANEB_INT16] = BLOB_INT16,   [ANEB_UINT16] = BLOB_UINT16,
        [ANEB_INT32] = BLOB_INT32,  [ANEB_UINT32] = BLOB_UINT32,
    };
    return (size_t)dtype < sizeof types / sizeof *types ? types[dtype] : 0;
}

static bool reserve(aneb_weights *weights, size_t bytes, error_info *error) {
    if (bytes <= weights->capacity)
        return true;
    size_t capacity = bytes > 2 * weights->capacity ? bytes : 2 * weights->capacity;
    blob_header *file = realloc(weights->file, capacity);
    if (!file)
        return FAIL_NO_MEMORY(error);
    weights->file = file;
    weights->capacity = capacity;
    return true;
}

aneb_status aneb_weights_create(aneb_weights **out) {
    error_info *error = last_error();
    aneb_weights *weights = allocate(1, sizeof *weights, error);
    if (!weights || !reserve(weights, sizeof(blob_header), error)) {
        free(weights);
        return ANEB_NO_MEMORY;
    }
    *weights->file = (blob_header){.version = BLOB_VERSION};
    weights->bytes = sizeof(blob_header);
    *out = weights;
    return ANEB_OK;
}

static bool check_tensor(aneb_dtype dtype, size_t bytes, error_info *error) {
    const char *name = dtype_name((tensor_dtype)dtype);
    if (!record_type(dtype))
        return FAIL(error, CODE_INVALID_ARGUMENT,
                    "a weight file cannot hold %s; convert the tensor to a type of 8 to 32 bits",
                    name);
    if (bytes % aneb_dtype_size(dtype) || bytes > SIZE_MAX / 4)
        return FAIL(error, CODE_INVALID_ARGUMENT, "%zu bytes is not the size of a %s tensor", bytes,
                    name);
    return true;
}

aneb_status aneb_weights_add(aneb_weights *weights, aneb_dtype dtype, const void *data,
                             size_t bytes, uint64_t *offset) {
    error_info *error = last_error();
    if (!REQUIRE(weights, error) || !REQUIRE(data, error) || !check_tensor(dtype, bytes, error))
        return status_of(false);
    size_t padding = -weights->bytes % BLOB_ALIGNMENT;
    size_t record_offset = weights->bytes + padding;
    blob_record record = {.sentinel = BLOB_SENTINEL,
                          .type = record_type(dtype),
                          .data_size = bytes,
                          .data_offset = record_offset + sizeof record};
    if (!reserve(weights, record.data_offset + bytes, error))
        return ANEB_NO_MEMORY;
    uint8_t *file = (uint8_t *)weights->file;
    memset(file + weights->bytes, 0, padding);
    memcpy(file + record_offset, &record, sizeof record);
    memcpy(file + record.data_offset, data, bytes);
    weights->file->record_count++;
    weights->bytes = record.data_offset + bytes;
    *offset = record_offset;
    return ANEB_OK;
}

const void *aneb_weights_data(const aneb_weights *weights, size_t *bytes) {
    *bytes = weights->bytes;
    return weights->file;
}

void aneb_weights_free(aneb_weights *weights) {
    if (weights)
        free(weights->file);
    free(weights);
}

size_t aneb_dtype_size(aneb_dtype dtype) {
    return dtype_size((tensor_dtype)dtype);
}
