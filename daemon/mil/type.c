#include "daemon/mil/type.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef enum {
    FAMILY_OTHER,
    FAMILY_FLOAT,
    FAMILY_SIGNED,
    FAMILY_UNSIGNED
} dtype_family;

static const struct {
    const char *name;
    unsigned bits;
    dtype_family family;
    tensor_dtype at_port;
} dtypes[MIL_DTYPE_COUNT] = {
    [MIL_BOOL] = {"bool", 8, FAMILY_OTHER, DTYPE_BOOL},
    [MIL_STRING] = {"string", 0, FAMILY_OTHER, 0},
    [MIL_FP16] = {"fp16", 16, FAMILY_FLOAT, DTYPE_FLOAT16},
    [MIL_FP32] = {"fp32", 32, FAMILY_FLOAT, DTYPE_FLOAT32},
    [MIL_FP64] = {"fp64", 64, FAMILY_FLOAT, DTYPE_FLOAT64},
    [MIL_BF16] = {"bf16", 16, FAMILY_FLOAT, 0},
    [MIL_INT4] = {"int4", 4, FAMILY_SIGNED, 0},
    [MIL_INT8] = {"int8", 8, FAMILY_SIGNED, DTYPE_INT8},
    [MIL_INT16] = {"int16", 16, FAMILY_SIGNED, DTYPE_INT16},
    [MIL_INT32] = {"int32", 32, FAMILY_SIGNED, DTYPE_INT32},
    [MIL_INT64] = {"int64", 64, FAMILY_SIGNED, DTYPE_INT64},
    [MIL_UINT1] = {"uint1", 1, FAMILY_UNSIGNED, 0},
    [MIL_UINT2] = {"uint2", 2, FAMILY_UNSIGNED, 0},
    [MIL_UINT3] = {"uint3", 3, FAMILY_UNSIGNED, 0},
    [MIL_UINT4] = {"uint4", 4, FAMILY_UNSIGNED, 0},
    [MIL_UINT6] = {"uint6", 6, FAMILY_UNSIGNED, 0},
    [MIL_UINT8] = {"uint8", 8, FAMILY_UNSIGNED, DTYPE_UINT8},
    [MIL_UINT16] = {"uint16", 16, FAMILY_UNSIGNED, DTYPE_UINT16},
    [MIL_UINT32] = {"uint32", 32, FAMILY_UNSIGNED, DTYPE_UINT32},
    [MIL_UINT64] = {"uint64", 64, FAMILY_UNSIGNED, DTYPE_UINT64},
};

const char *mil_dtype_name(mil_dtype dtype) {
    return dtypes[dtype].name;
}

bool mil_dtype_from_name(const char *name, size_t length, mil_dtype *out) {
    for (mil_dtype dtype = 0; dtype < MIL_DTYPE_COUNT; dtype++) {
        if (strlen(dtypes[dtype].name) == length && memcmp(dtypes[dtype].name, name, length) == 0) {
            *out = dtype;
            return true;
        }
    }
    return false;
}

unsigned mil_dtype_bits(mil_dtype dtype) {
    return dtypes[dtype].bits;
}

bool mil_dtype_is_float(mil_dtype dtype) {
    return dtypes[dtype].family == FAMILY_FLOAT;
}

bool mil_dtype_is_integer(mil_dtype dtype) {
    return dtypes[dtype].family == FAMILY_SIGNED || dtypes[dtype].family == FAMILY_UNSIGNED;
}

bool mil_dtype_is_signed(mil_dtype dtype) {
    return dtypes[dtype].family == FAMILY_SIGNED || dtypes[dtype].family == FAMILY_FLOAT;
}

tensor_dtype mil_dtype_at_port(mil_dtype dtype) {
    return dtypes[dtype].at_port;
}

bool mil_type_is_fixed(const mil_type *type) {
    for (size_t axis = 0; axis < type->rank; axis++) {
        if (type->shape[axis] == MIL_UNKNOWN)
            return false;
    }
    return true;
}

bool mil_type_is_bounded(const mil_type *type) {
    int64_t count = 1;
    for (size_t axis = 0; axis < type->rank; axis++) {
        int64_t size = type->shape[axis];
        if (size == MIL_UNKNOWN || size == 0)
            continue;
        if (size < 0 || size > MIL_MAX_ELEMENTS / count)
            return false;
        count *= size;
    }
    return true;
}

size_t mil_type_count(const mil_type *type) {
    size_t count = 1;
    for (size_t axis = 0; axis < type->rank; axis++)
        count *= (size_t)type->shape[axis];
    return count;
}

size_t mil_type_bytes(const mil_type *type) {
    if (type->dtype == MIL_STRING)
        return mil_type_count(type) * sizeof(const char *);
    return (mil_type_count(type) * mil_dtype_bits(type->dtype) + 7) / 8;
}

static bool sizes_match(int64_t first, int64_t second, bool unknown_matches) {
    return first == second || (unknown_matches && (first == MIL_UNKNOWN || second == MIL_UNKNOWN));
}

static bool types_match(const mil_type *first, const mil_type *second, bool unknown_matches) {
    if (first->kind != second->kind || first->dtype != second->dtype || first->rank != second->rank)
        return false;
    for (size_t axis = 0; axis < first->rank; axis++) {
        if (!sizes_match(first->shape[axis], second->shape[axis], unknown_matches))
            return false;
    }
    return first->kind != MIL_LIST || sizes_match(first->length, second->length, unknown_matches);
}

bool mil_type_equal(const mil_type *first, const mil_type *second) {
    return types_match(first, second, false);
}

bool mil_type_compatible(const mil_type *first, const mil_type *second) {
    return types_match(first, second, true);
}

static void append(char out[MIL_TYPE_TEXT_SIZE], const char *text) {
    size_t used = strlen(out);
    snprintf(out + used, MIL_TYPE_TEXT_SIZE - used, "%s", text);
}

static void append_size(char out[MIL_TYPE_TEXT_SIZE], const char *separator, int64_t size) {
    char digits[24] = "?";
    if (size != MIL_UNKNOWN)
        snprintf(digits, sizeof digits, "%" PRId64, size);
    append(out, separator);
    append(out, digits);
}

const char *mil_shape_text(const int64_t *shape, size_t rank, char out[MIL_TYPE_TEXT_SIZE]) {
    out[0] = '\0';
    append(out, "[");
    for (size_t axis = 0; axis < rank; axis++)
        append_size(out, axis ? ", " : "", shape[axis]);
    append(out, "]");
    return out;
}

static void append_tensor(char out[MIL_TYPE_TEXT_SIZE], const mil_type *type) {
    char shape[MIL_TYPE_TEXT_SIZE];
    append(out, type->kind == MIL_BUFFER ? "tensor_buffer<" : "tensor<");
    append(out, mil_dtype_name(type->dtype));
    append(out, type->kind == MIL_BUFFER ? ", shape=" : ", ");
    append(out, mil_shape_text(type->shape, type->rank, shape));
    append(out, ">");
}

const char *mil_type_text(const mil_type *type, char out[MIL_TYPE_TEXT_SIZE]) {
    out[0] = '\0';
    if (type->kind == MIL_TUPLE || type->kind == MIL_DICT) {
        append(out, type->kind == MIL_TUPLE ? "tuple" : "dict");
    } else if (type->kind == MIL_LIST || type->kind == MIL_STATE) {
        append(out, type->kind == MIL_LIST ? "list<" : "state<");
        append_tensor(out, type);
        if (type->kind == MIL_LIST)
            append_size(out, ", ", type->length);
        append(out, ">");
    } else if (type->kind == MIL_TENSOR && type->rank == 0) {
        append(out, mil_dtype_name(type->dtype));
    } else {
        append_tensor(out, type);
    }
    return out;
}
