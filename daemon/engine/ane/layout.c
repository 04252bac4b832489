#include "daemon/engine/ane/layout.h"

#include <inttypes.h>
#include <string.h>

static const char *const type_names[] = {
    [DTYPE_FLOAT16] = "Float16", [DTYPE_FLOAT32] = "Float32", [DTYPE_INT8] = "Int8",
    [DTYPE_INT16] = "Int16",     [DTYPE_INT32] = "Int32",     [DTYPE_UINT8] = "UInt8",
    [DTYPE_UINT16] = "UInt16",
};

bool layout_has_dtype(tensor_dtype dtype) {
    return (size_t)dtype < sizeof type_names / sizeof *type_names && type_names[dtype];
}

static bool choose_dtype(tensor_layout *layout, const char *reported, error_info *error) {
    if (layout->dtype == DTYPE_FLOAT32 && strcmp(reported, type_names[DTYPE_FLOAT16]) == 0)
        layout->dtype = DTYPE_FLOAT16;
    if (layout_has_dtype(layout->dtype) && strcmp(reported, type_names[layout->dtype]) == 0)
        return true;
    return FAIL(error, CODE_REFUSED, "has the type \"%s\" there, not %s", reported,
                dtype_name(layout->dtype));
}

/* Pairs the axes longer than 1, from the last, and takes their strides. */
static bool pair_axes(const reported_tensor *reported, tensor_layout *layout) {
    size_t unpaired = layout->rank;
    for (size_t i = AXIS_COUNT; i-- > 0;) {
        int64_t size = reported->sizes[i];
        int64_t stride = reported->strides[i];
        if (size == 1)
            continue;
        while (unpaired > 0 && layout->shape[unpaired - 1] == 1)
            unpaired--;
        if (unpaired == 0 || (int64_t)layout->shape[unpaired - 1] != size || stride <= 0)
            return false;
        layout->strides[--unpaired] = stride;
    }
    while (unpaired > 0 && layout->shape[unpaired - 1] == 1)
        unpaired--;
    return unpaired == 0;
}

/* An axis of length 1 may have any stride; it gets the one that a reader would expect. */
static void fill_unit_strides(tensor_layout *layout) {
    uint64_t span = dtype_size(layout->dtype);
    for (size_t i = layout->rank; i-- > 0;) {
        if (layout->shape[i] == 1)
            layout->strides[i] = span;
        span = layout->strides[i] * layout->shape[i];
    }
}

static bool choose_strides(const reported_tensor *reported, tensor_layout *layout,
                           error_info *error) {
    if (!pair_axes(reported, layout)) {
        const int64_t *sizes = reported->sizes;
        return FAIL(error, CODE_REFUSED,
                    "has another shape there (batch %" PRId64 ", depth %" PRId64
                    ", channels %" PRId64 ", height %" PRId64 ", width %" PRId64 ") or no strides",
                    sizes[AXIS_BATCH], sizes[AXIS_DEPTH], sizes[AXIS_CHANNEL], sizes[AXIS_HEIGHT],
                    sizes[AXIS_WIDTH]);
    }
    fill_unit_strides(layout);
    return true;
}

/* The engine reads and writes whole rows, so the padding after the last one counts too. */
static bool count_bytes(const reported_tensor *reported, engine_tensor *tensor, error_info *error) {
    tensor->bytes = tensor_extent(&tensor->layout);
    for (size_t i = 0; i < AXIS_COUNT; i++) {
        int64_t span;
        if (__builtin_mul_overflow(reported->sizes[i], reported->strides[i], &span) || span < 0)
            return FAIL(error, CODE_REFUSED, "has impossible strides there");
        if ((uint64_t)span > tensor->bytes)
            tensor->bytes = span;
    }
    return true;
}

bool layout_from_report(const tensor_layout *declared, const reported_tensor *reported,
                        engine_tensor *out, error_info *error) {
    out->layout = *declared;
    if (reported->sizes[AXIS_BATCH] == 0)
        return FAIL(error, CODE_REFUSED, "is a scalar or an image there, not a tensor");
    if (reported->interleave > 1)
        return FAIL(error, CODE_REFUSED, "has its channels interleaved there");
    if (!choose_dtype(&out->layout, reported->type, error))
        return false;
    reported_tensor complete = *reported;
    complete.strides[AXIS_WIDTH] = dtype_size(out->layout.dtype);
    if (complete.sizes[AXIS_DEPTH] == 0)
        complete.sizes[AXIS_DEPTH] = 1;
    return choose_strides(&complete, &out->layout, error) && count_bytes(&complete, out, error);
}
