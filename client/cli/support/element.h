/* The elements of packed tensors of any dtype: reading, making up, summing up and comparing. */
#pragma once

#include "proto/base/tensor.h"

/* NumPy's letter: 'f', 'i', 'u' or 'b'. */
char dtype_kind(tensor_dtype dtype);

/* Writes, for example, "[1, 768]", and returns `out`. */
const char *shape_describe(size_t rank, const uint64_t *shape, char out[TENSOR_TEXT_SIZE]);

double element_get(tensor_dtype dtype, const void *data, size_t place);
void element_set_float(tensor_dtype dtype, void *data, size_t place, double value);

/* The next of a seeded sequence, from -1 to 1. */
double random_signed(uint64_t *seed);

/* Random floats from -1 to 1, or bools. Integers are 0, the only index that every axis has. */
void elements_make_up(tensor_dtype dtype, void *data, size_t count, uint64_t *seed);

typedef struct {
    double least; /* These three are over the finite elements, and NaN if there are none. */
    double most;
    double mean;
    size_t place_of_most;
    size_t nans;
    size_t infinities;
} element_summary;

element_summary elements_summarise(tensor_dtype dtype, const void *data, size_t count);

typedef struct {
    double largest;  /* Absolute. These three are over the places where both are finite. */
    double relative; /* `largest` over the reference's peak. */
    double cosine;
    size_t not_comparable; /* Places with a NaN, or with an infinity that the other lacks. */
} element_difference;

element_difference elements_compare(tensor_dtype dtype, const void *data, const void *reference,
                                    size_t count);
