/* Writes weight files: a header, then a record and its data for each tensor, all aligned to 64. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/base/boundary.h"
#include "proto/base/tensor.h"

enum {
    ALIGNMENT = 64,
    FILE_VERSION = 2
};

#define RECORD_SENTINEL 0xDEADBEEFU

typedef struct {
    uint32_t record_count;
    uint32_t version;
    uint8_t reserved[56];
} file_header;

typedef struct {
    uint32_t sentinel;
    uint32_t type;
    uint64_t data_bytes;
    uint64_t data_offset;
    uint8_t reserved[40];
} file_record;

static_assert(sizeof(file_header) == ALIGNMENT && sizeof(file_record) == ALIGNMENT, "no padding");

struct aneb_weights {
    file_header *file;
    size_t bytes;
    size_t capacity;
};

/* Weight files number their types in a way of their own. 0 for a type that they cannot hold. */
static uint32_t record_type(aneb_dtype dtype) {
    static const uint32_t types[] = {
        [ANEB_FLOAT16] = 1, [ANEB_FLOAT32] = 2, [ANEB_UINT8] = 3,  [ANEB_INT8] = 4,
        [ANEB_INT16] = 6,   [ANEB_UINT16] = 7,  [ANEB_INT32] = 14, [ANEB_UINT32] = 15,
    };
    return (size_t)dtype < sizeof types / sizeof *types ? types[dtype] : 0;
}

static bool reserve(aneb_weights *weights, size_t bytes, error_info *error) {
    if (bytes <= weights->capacity)
        return true;
    size_t capacity = bytes > 2 * weights->capacity ? bytes : 2 * weights->capacity;
    file_header *file = realloc(weights->file, capacity);
    if (!file)
        return FAIL_NO_MEMORY(error);
    weights->file = file;
    weights->capacity = capacity;
    return true;
}

aneb_status aneb_weights_create(aneb_weights **out) {
    error_info *error = last_error();
    aneb_weights *weights = allocate(1, sizeof *weights, error);
    if (!weights || !reserve(weights, sizeof(file_header), error)) {
        free(weights);
        return ANEB_NO_MEMORY;
    }
    *weights->file = (file_header){.version = FILE_VERSION};
    weights->bytes = sizeof(file_header);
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
    size_t padding = -weights->bytes % ALIGNMENT;
    size_t record_offset = weights->bytes + padding;
    file_record record = {.sentinel = RECORD_SENTINEL,
                          .type = record_type(dtype),
                          .data_bytes = bytes,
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
