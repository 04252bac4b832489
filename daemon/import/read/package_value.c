/* A package's types and constants. */
#include <string.h>

#include "daemon/import/read/package_reader.h"

static bool read_dtype(package_reader *reader, int32_t number, mil_dtype *out) {
    static const int32_t numbers[MIL_DTYPE_COUNT] = {
        [MIL_BOOL] = 1,   [MIL_STRING] = 2, [MIL_FP16] = 10,   [MIL_FP32] = 11,   [MIL_FP64] = 12,
        [MIL_BF16] = 13,  [MIL_INT8] = 21,  [MIL_INT16] = 22,  [MIL_INT32] = 23,  [MIL_INT64] = 24,
        [MIL_INT4] = 25,  [MIL_UINT8] = 31, [MIL_UINT16] = 32, [MIL_UINT32] = 33, [MIL_UINT64] = 34,
        [MIL_UINT4] = 35, [MIL_UINT2] = 36, [MIL_UINT1] = 37,  [MIL_UINT6] = 38,  [MIL_UINT3] = 39,
    };
    for (*out = 0; *out < MIL_DTYPE_COUNT; ++*out) {
        if (numbers[*out] == number)
            return true;
    }
    return PACKAGE_FAIL(reader, CODE_UNSUPPORTED,
                        "data type %d is not supported (40 and 41 are fp8); convert the model "
                        "with fp16 or int8 weights",
                        number);
}

/* A size too large to hold becomes one that mil_type_is_bounded() refuses. */
static int64_t read_size(const Coreml__Dimension *dimension) {
    if (!dimension || !dimension->known)
        return MIL_UNKNOWN;
    uint64_t size = dimension->known->size;
    return size > MIL_MAX_ELEMENTS ? MIL_MAX_ELEMENTS + 1 : (int64_t)size;
}

static bool has_known_rank(const Coreml__TensorType *tensor) {
    for (size_t axis = 0; axis < tensor->n_dimensions; axis++) {
        const Coreml__Dimension__Unknown *unknown = tensor->dimensions[axis]->unknown;
        if (unknown && unknown->variadic)
            return false;
    }
    return tensor->rank >= 0;
}

static bool read_tensor_type(package_reader *reader, const Coreml__TensorType *tensor,
                             mil_type *out) {
    if (!tensor)
        return PACKAGE_FAIL(reader, CODE_INVALID_MODEL, "a tensor's type is missing");
    if (!has_known_rank(tensor))
        return PACKAGE_FAIL(reader, CODE_UNSUPPORTED,
                            "a tensor's rank is not known until the model runs; convert it with "
                            "fixed input shapes");
    if (tensor->n_dimensions > MIL_MAX_RANK)
        return PACKAGE_FAIL(reader, CODE_LIMIT, "a tensor's rank may be at most %d", MIL_MAX_RANK);
    if ((uint64_t)tensor->rank != tensor->n_dimensions)
        return PACKAGE_FAIL(reader, CODE_INVALID_MODEL, "a tensor of rank %lld lists %zu sizes",
                            (long long)tensor->rank, tensor->n_dimensions);
    out->rank = tensor->n_dimensions;
    for (size_t axis = 0; axis < out->rank; axis++)
        out->shape[axis] = read_size(tensor->dimensions[axis]);
    if (!mil_type_is_bounded(out) || out->length > MIL_MAX_ELEMENTS)
        return PACKAGE_FAIL(reader, CODE_INVALID_MODEL,
                            "a shape is too large: a tensor holds at most 2^40 elements");
    return read_dtype(reader, tensor->dtype, &out->dtype);
}

bool package_read_type(package_reader *reader, const Coreml__Type *type, mil_type *out) {
    *out = (mil_type){0};
    if (type && (type->tuple || type->dict)) {
        out->kind = type->tuple ? MIL_TUPLE : MIL_DICT;
        return true;
    }
    if (!type || (!type->list && !type->state))
        return read_tensor_type(reader, type ? type->tensor : NULL, out);
    const Coreml__Type__Element *element = type->list ? type->list->element : type->state->element;
    out->kind = type->list ? MIL_LIST : MIL_STATE;
    out->length = type->list ? read_size(type->list->length) : 0;
    return read_tensor_type(reader, element ? element->tensor : NULL, out);
}

static bool is_numbers(const Coreml__Elements *elements) {
    return elements->floats || elements->doubles;
}

static bool is_integers(const Coreml__Elements *elements) {
    return elements->ints || elements->longs || elements->bools;
}

static size_t count_numbers(const Coreml__Elements *elements) {
    return elements->floats ? elements->floats->n_values : elements->doubles->n_values;
}

static double number_at(const Coreml__Elements *elements, size_t index) {
    return elements->floats ? elements->floats->values[index] : elements->doubles->values[index];
}

static size_t count_integers(const Coreml__Elements *elements) {
    if (elements->ints)
        return elements->ints->n_values;
    return elements->longs ? elements->longs->n_values : elements->bools->n_values;
}

static int64_t integer_at(const Coreml__Elements *elements, size_t index) {
    if (elements->ints)
        return elements->ints->values[index];
    return elements->longs ? elements->longs->values[index] : elements->bools->values[index] != 0;
}

/* How many elements are given in the field that suits the dtype. */
static size_t count_elements(const Coreml__Elements *elements, mil_dtype dtype) {
    if (dtype == MIL_STRING)
        return elements->strings ? elements->strings->n_values : 0;
    if (mil_dtype_is_float(dtype))
        return is_numbers(elements) ? count_numbers(elements) : 0;
    return is_integers(elements) ? count_integers(elements) : 0;
}

static void copy_element(package_reader *reader, const Coreml__Elements *elements, mil_dtype dtype,
                         void *data, size_t index) {
    if (dtype == MIL_STRING) {
        const char *text = elements->strings->values[index];
        ((const char **)data)[index] = arena_string(reader->arena, text, strlen(text));
    } else if (mil_dtype_is_float(dtype)) {
        mil_element_set_number(dtype, data, index, number_at(elements, index));
    } else {
        int64_t integer = integer_at(elements, index);
        mil_element_set_integer(dtype, data, index,
                                dtype == MIL_BOOL ? integer != 0 : (uint64_t)integer);
    }
}

static bool read_dense(package_reader *reader, ProtobufCBinaryData bytes, const mil_type *type,
                       mil_value **out) {
    char text[MIL_TYPE_TEXT_SIZE];
    if (bytes.len != mil_type_bytes(type))
        return PACKAGE_FAIL(reader, CODE_INVALID_MODEL,
                            "a constant declared as %s needs %zu bytes, but has %zu; the converter "
                            "that wrote this model is at fault",
                            mil_type_text(type, text), mil_type_bytes(type), bytes.len);
    void *data;
    *out = mil_tensor_new(reader->builder.program, type, &data);
    if (bytes.len > 0)
        memcpy(data, bytes.data, bytes.len);
    for (size_t i = 0; type->dtype == MIL_BOOL && i < bytes.len; i++)
        ((uint8_t *)data)[i] = bytes.data[i] != 0;
    return true;
}

static bool read_elements(package_reader *reader, const Coreml__Elements *elements,
                          const mil_type *type, mil_value **out) {
    if (elements->dense && type->dtype != MIL_STRING)
        return read_dense(reader, elements->dense->values, type, out);
    size_t count = count_elements(elements, type->dtype);
    char text[MIL_TYPE_TEXT_SIZE];
    if (count != mil_type_count(type))
        return PACKAGE_FAIL(reader, CODE_INVALID_MODEL,
                            "a constant declared as %s needs %zu values of that type, but has %zu; "
                            "the converter that wrote this model is at fault",
                            mil_type_text(type, text), mil_type_count(type), count);
    void *data;
    *out = mil_tensor_new(reader->builder.program, type, &data);
    for (size_t i = 0; i < count; i++)
        copy_element(reader, elements, type->dtype, data, i);
    return true;
}

static bool read_items(package_reader *reader, const Coreml__Value__List *list, mil_value *out) {
    for (size_t i = 0; i < list->n_items; i++) {
        const Coreml__Value__Item__Immediate *given = list->items[i]->immediate;
        mil_value *item;
        if (!given || !given->tensor)
            return PACKAGE_FAIL(reader, CODE_INVALID_MODEL, "an item of a list lacks its value");
        if (!read_elements(reader, given->tensor, &(mil_type){.dtype = out->type.dtype}, &item))
            return false;
        ARENA_APPEND(reader->arena, out->items, out->item_count, item);
    }
    return true;
}

/* A list of scalars is a classifier's labels. Of other values than tensors only the type is kept.
 */
bool package_read_value(package_reader *reader, const Coreml__Value *value, mil_value **out) {
    mil_type type;
    if (!value)
        return PACKAGE_FAIL(reader, CODE_INVALID_MODEL, "an attribute has no value");
    if (!package_read_type(reader, value->type, &type))
        return false;
    if (value->blob || type.kind != MIL_TENSOR) {
        *out = arena_allocate(reader->arena, 1, sizeof **out);
        (*out)->type = type;
        if (type.kind == MIL_LIST && type.rank == 0 && value->immediate && value->immediate->list)
            return read_items(reader, value->immediate->list, *out);
        return !value->blob || mil_value_set_blob(reader->builder.program, *out, value->blob->path,
                                                  value->blob->offset, reader->error);
    }
    if (!value->immediate || !value->immediate->tensor || !mil_type_is_fixed(&type))
        return PACKAGE_FAIL(reader, CODE_INVALID_MODEL, "a constant lacks its shape or its values");
    return read_elements(reader, value->immediate->tensor, &type, out);
}
