/* The layout of a weight file: a header, then pairs of record and data. It is little-endian. */
#pragma once

#include <assert.h>
#include <stdint.h>

#define BLOB_SENTINEL UINT32_C(0xdeadbeef)

enum {
    BLOB_VERSION = 2,
    BLOB_ALIGNMENT = 64 /* Of records and of data. */
};

/* A record's `type`. */
enum {
    BLOB_FP16 = 1,
    BLOB_FP32 = 2,
    BLOB_UINT8 = 3,
    BLOB_INT8 = 4,
    BLOB_BF16 = 5,
    BLOB_INT16 = 6,
    BLOB_UINT16 = 7,
    BLOB_INT4 = 8,
    BLOB_UINT1 = 9,
    BLOB_UINT2 = 10,
    BLOB_UINT4 = 11,
    BLOB_UINT3 = 12,
    BLOB_UINT6 = 13,
    BLOB_INT32 = 14,
    BLOB_UINT32 = 15
};

typedef struct {
    uint32_t record_count;
    uint32_t version;
    uint8_t reserved[56];
} blob_header;

typedef struct {
    uint32_t sentinel;
    uint32_t type;
    uint64_t data_size;
    uint64_t data_offset; /* From the start of the file. */
    uint64_t unused_bits; /* In the last byte. */
    uint8_t reserved[32];
} blob_record;

static_assert(sizeof(blob_header) == BLOB_ALIGNMENT && sizeof(blob_record) == BLOB_ALIGNMENT,
              "no padding");
