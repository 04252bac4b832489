#include "client/cli/support/element.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/half.h"

char dtype_kind(tensor_dtype dtype) {
    return dtype_name(dtype)[0];
}

const char *shape_describe(size_t rank, const uint64_t *shape, char out[TENSOR_TEXT_SIZE]) {
    int used = sprintf(out, "[");
    for (size_t axis = 0; axis < rank; axis++)
        used += sprintf(out + used, "%s%" PRIu64, axis ? ", " : "", shape[axis]);
    sprintf(out + used, "]");
    return out;
}

double element_get(tensor_dtype dtype, const void *data, size_t place) {
    switch (dtype) {
    case DTYPE_FLOAT16:
        return half_to_float(((const uint16_t *)data)[place]);
    case DTYPE_FLOAT32:
        return ((const float *)data)[place];
    case DTYPE_FLOAT64:
        return ((const double *)data)[place];
    case DTYPE_INT8:
        return ((const int8_t *)data)[place];
    case DTYPE_INT16:
        return ((const int16_t *)data)[place];
    case DTYPE_INT32:
        return ((const int32_t *)data)[place];
    case DTYPE_INT64:
        return (double)((const int64_t *)data)[place];
    case DTYPE_UINT16:
        return ((const uint16_t *)data)[place];
    case DTYPE_UINT32:
        return ((const uint32_t *)data)[place];
    case DTYPE_UINT64:
        return (double)((const uint64_t *)data)[place];
    default:
        return ((const uint8_t *)data)[place];
    }
}

void element_set_float(tensor_dtype dtype, void *data, size_t place, double value) {
    if (dtype == DTYPE_FLOAT16)
        ((uint16_t *)data)[place] = half_from_double(value);
    else if (dtype == DTYPE_FLOAT32)
        ((float *)data)[place] = (float)value;
    else
        ((double *)data)[place] = value;
}

double random_signed(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U; /* Knuth's MMIX generator. */
    return (double)(*seed >> 32) * 0x1p-31 - 1;
}

void elements_make_up(tensor_dtype dtype, void *data, size_t count, uint64_t *seed) {
    if (dtype_kind(dtype) == 'f') {
        for (size_t place = 0; place < count; place++)
            element_set_float(dtype, data, place, random_signed(seed));
    } else if (dtype == DTYPE_BOOL) {
        for (size_t place = 0; place < count; place++)
            ((uint8_t *)data)[place] = random_signed(seed) > 0;
    } else {
        memset(data, 0, count * dtype_size(dtype));
    }
}

element_summary elements_summarise(tensor_dtype dtype, const void *data, size_t count) {
    element_summary summary = {.least = NAN, .most = NAN};
    double sum = 0;
    for (size_t place = 0; place < count; place++) {
        double value = element_get(dtype, data, place);
        summary.nans += isnan(value) != 0;
        summary.infinities += isinf(value) != 0;
        if (!isfinite(value))
            continue;
        sum += value;
        summary.least = fmin(summary.least, value);
        if (isnan(summary.most) || value > summary.most) {
            summary.most = value;
            summary.place_of_most = place;
        }
    }
    size_t finite = count - summary.nans - summary.infinities;
    summary.mean = finite ? sum / (double)finite : NAN;
    return summary;
}

element_difference elements_compare(tensor_dtype dtype, const void *data, const void *reference,
                                    size_t count) {
    element_difference difference = {0};
    double peak = 0;
    double product = 0;
    double squares = 0;
    double reference_squares = 0;
    for (size_t place = 0; place < count; place++) {
        double value = element_get(dtype, data, place);
        double expected = element_get(dtype, reference, place);
        if (!isfinite(value) || !isfinite(expected)) {
            difference.not_comparable += value != expected;
            continue;
        }
        difference.largest = fmax(difference.largest, fabs(value - expected));
        peak = fmax(peak, fabs(expected));
        product += value * expected;
        squares += value * value;
        reference_squares += expected * expected;
    }
    bool equal = difference.largest == 0;
    double norms = sqrt(squares) * sqrt(reference_squares);
    difference.relative = equal ? 0 : difference.largest / peak;
    difference.cosine = norms > 0 ? product / norms : equal;
    return difference;
}
