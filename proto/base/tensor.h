/* The element types that cross a port, and where a tensor's elements lie in memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TENSOR_MAX_RANK = 8,
    TENSOR_TEXT_SIZE = 192
};

/* The numbers are those of `Dtype` in aneb.proto. */
typedef enum {
    DTYPE_FLOAT16 = 1,
    DTYPE_FLOAT32,
    DTYPE_FLOAT64,
    DTYPE_INT8,
    DTYPE_INT16,
    DTYPE_INT32,
    DTYPE_INT64,
    DTYPE_UINT8,
    DTYPE_UINT16,
    DTYPE_UINT32,
    DTYPE_UINT64,
    DTYPE_BOOL,
} tensor_dtype;

typedef struct {
    tensor_dtype dtype;
    size_t rank;
    uint64_t shape[TENSOR_MAX_RANK];
    uint64_t strides[TENSOR_MAX_RANK]; /* In bytes. */
} tensor_layout;

/* Bytes an element, or 0 for a number that is no dtype. */
size_t dtype_size(tensor_dtype dtype);

/* NumPy's name for the type, such as "float16". */
const char *dtype_name(tensor_dtype dtype);

/* Sets the strides to those of C order without gaps. */
void tensor_pack(tensor_layout *layout);

/* Bytes from the first element to the end of the last; UINT64_MAX if that overflows. */
uint64_t tensor_extent(const tensor_layout *layout);

/* Whether two layouts of one shape have the same dtype and put each element in the same place. */
bool tensor_same_memory(const tensor_layout *first, const tensor_layout *second);

/* Writes, for example, "float16 [1, 768]", and returns `out`. */
const char *tensor_describe(const tensor_layout *layout, char out[TENSOR_TEXT_SIZE]);

/* Copies between two layouts of one shape. Their dtypes are equal, or float16 and float32. */
void tensor_copy(const tensor_layout *to, void *destination, const tensor_layout *from,
                 const void *source);
