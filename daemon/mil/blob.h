/* How MIL's types appear in a weight file's records. */
#pragma once

#include "daemon/mil/type.h"
#include "proto/base/weight_file.h"

/* The record's type for a dtype, or 0 if weight files have none for it. */
uint32_t blob_type(mil_dtype dtype);

/* What a record's unused_bits must be for a tensor of fixed shape. */
uint64_t blob_unused_bits(const mil_type *type);
