/* NumPy's .npy files, versions 1 to 3. The header is read first and the data is streamed later, so
 * a file is never held in memory and may be a pipe. Messages say what is wrong with "it". */
#pragma once

#include <stdio.h>

#include "proto/base/error.h"
#include "proto/base/tensor.h"

typedef struct {
    char kind;   /* NumPy's: 'b' bool, 'i' signed, 'u' unsigned, 'f' float or 'c' complex. */
    size_t size; /* Bytes an element. */
    bool big_endian;
    bool fortran_order;
    size_t rank;
    uint64_t shape[TENSOR_MAX_RANK];
    uint64_t count;
} npy_header;

bool npy_read_header(FILE *file, npy_header *header, error_info *error);

/* Converts the data that follows the header to `dtype`, packed in C order. Floats are rounded; any
 * other value that `dtype` cannot hold is an error. */
bool npy_read_data(FILE *file, const npy_header *header, tensor_dtype dtype, void *out,
                   error_info *error);

/* Writes a packed tensor. Failures show in ferror(). */
void npy_write(FILE *file, const tensor_layout *layout, const void *data);
