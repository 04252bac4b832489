/* Constants, and reading their elements. */
#pragma once

#include "daemon/mil/type.h"

/* Lines and columns count from 1. Line 0 means that the program did not come from text. */
typedef struct {
    uint32_t line;
    uint32_t column;
} mil_position;

typedef struct mil_value {
    mil_type type; /* A tensor's shape is fixed. */
    /* A tensor's elements: dense, row-major and aligned for their type. Types narrower than a byte
     * are one bit stream, lowest bit first. Strings are an array of `const char *`. For a value in
     * a weight file this is NULL until mil_weights_map(). */
    const void *data;
    const char *blob_path; /* What follows "@model_path/", tidied; NULL for an inline value. */
    uint64_t blob_offset;  /* Of the record. */
    mil_position position;
    /* The parts of a tuple or list. A dict's are key, value, key, value. */
    size_t item_count;
    struct mil_value **items;
} mil_value;

/* Element `index` of dense data of any dtype but string. As an integer, a float is truncated and
 * anything out of range saturates. */
double mil_element_number(mil_dtype dtype, const void *data, size_t index);
int64_t mil_element_integer(mil_dtype dtype, const void *data, size_t index);

/* The same for a tensor value. */
double mil_value_number(const mil_value *value, size_t index);
int64_t mil_value_integer(const mil_value *value, size_t index);

/* The text of a value that holds one string; NULL for any other value, and for NULL. */
const char *mil_value_string(const mil_value *value);

/* Set an element of zero-filled dense data: the first of a float dtype, rounding once; the second
 * of bool or an integer dtype, keeping the low bits. */
void mil_element_set_number(mil_dtype dtype, void *data, size_t index, double number);
void mil_element_set_integer(mil_dtype dtype, void *data, size_t index, uint64_t bits);
