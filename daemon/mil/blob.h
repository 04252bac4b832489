/* The layout of a weight file: a header, then pairs of record and data. It is little-endian. */
#pragma once

#include "daemon/mil/type.h"

#define BLOB_SENTINEL UINT32_C(0xdeadbeef)

enum {
    BLOB_VERSION = 2,
    BLOB_ALIGNMENT = 64 /* Of records and of data. */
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

/* The record's type for a dtype, or 0 if weight files have none for it. */
uint32_t blob_type(mil_dtype dtype);

/* What a record's unused_bits must be for a tensor of fixed shape. */
uint64_t blob_unused_bits(const mil_type *type);
