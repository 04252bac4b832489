/* The types of MIL values. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/base/tensor.h"

enum {
    MIL_MAX_RANK = TENSOR_MAX_RANK,
    MIL_UNKNOWN = -1, /* A `?` dimension or list length. */
    MIL_TYPE_TEXT_SIZE = 256
};

/* No tensor has more elements, even leaving out its empty axes, so sizes in bits never overflow. */
#define MIL_MAX_ELEMENTS (INT64_C(1) << 40)

typedef enum {
    MIL_BOOL, /* One byte, 0 or 1. */
    MIL_STRING,
    MIL_FP16,
    MIL_FP32,
    MIL_FP64,
    MIL_BF16,
    MIL_INT4,
    MIL_INT8,
    MIL_INT16,
    MIL_INT32,
    MIL_INT64,
    MIL_UINT1,
    MIL_UINT2,
    MIL_UINT3,
    MIL_UINT4,
    MIL_UINT6,
    MIL_UINT8,
    MIL_UINT16,
    MIL_UINT32,
    MIL_UINT64,
    MIL_DTYPE_COUNT
} mil_dtype;

typedef enum {
    MIL_TENSOR, /* A scalar is a tensor of rank 0. */
    MIL_LIST,
    MIL_STATE,  /* The importer lowers states and buffers to tensors: engines never meet them. */
    MIL_BUFFER, /* tensor_buffer. Its strides and interleave factors are not kept. */
    MIL_TUPLE,  /* Tuples and dicts occur only in attributes. */
    MIL_DICT
} mil_kind;

/* Copy it by assignment. For a list, state or buffer, the dtype and shape are those of the tensors
 * in it. A tuple's or dict's items carry their own types. */
typedef struct {
    mil_kind kind;
    mil_dtype dtype;
    size_t rank;
    int64_t shape[MIL_MAX_RANK];
    int64_t length; /* Of a list. */
} mil_type;

/* As MIL text spells it: "fp16". */
const char *mil_dtype_name(mil_dtype dtype);
bool mil_dtype_from_name(const char *name, size_t length, mil_dtype *out);

/* Bits an element; 0 for a string. */
unsigned mil_dtype_bits(mil_dtype dtype);
bool mil_dtype_is_float(mil_dtype dtype);
bool mil_dtype_is_integer(mil_dtype dtype);
bool mil_dtype_is_signed(mil_dtype dtype);

/* The same type at a port, or 0 if it cannot cross one. */
tensor_dtype mil_dtype_at_port(mil_dtype dtype);

/* Whether the shape has no `?`. */
bool mil_type_is_fixed(const mil_type *type);

/* Whether each dimension is `?` or at least 0, and the others stay within MIL_MAX_ELEMENTS. True
 * of every type in a program that has been read. */
bool mil_type_is_bounded(const mil_type *type);

/* Elements and dense bytes of a fixed, bounded shape. */
size_t mil_type_count(const mil_type *type);
size_t mil_type_bytes(const mil_type *type);

bool mil_type_equal(const mil_type *first, const mil_type *second);

/* The same, except that `?` on either side matches any size. */
bool mil_type_compatible(const mil_type *first, const mil_type *second);

/* Writes, for example, "tensor<fp16, [1, ?]>" or "int32", and returns `out`. */
const char *mil_type_text(const mil_type *type, char out[MIL_TYPE_TEXT_SIZE]);

/* Writes, for example, "[1, ?]", and returns `out`. */
const char *mil_shape_text(const int64_t *shape, size_t rank, char out[MIL_TYPE_TEXT_SIZE]);
