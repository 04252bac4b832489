#include "daemon/engine/cpu/kernels/view.h"

#include <string.h>

#include "daemon/engine/cpu/kernels/vector.h"

enum {
    BAND = 16 /* Output rows in one task of a transposition: a cache line of each input row. */
};

size_t shape_span(const cpu_shape *shape, size_t first, size_t end) {
    size_t product = 1;
    for (size_t axis = first; axis < end; axis++)
        product *= shape->dims[axis];
    return product;
}

size_t shape_count(const cpu_shape *shape) {
    return shape_span(shape, 0, shape->rank);
}

bool shape_equal(const cpu_shape *first, const cpu_shape *second) {
    return first->rank == second->rank &&
           memcmp(first->dims, second->dims, first->rank * sizeof *first->dims) == 0;
}

cpu_view view_dense(const cpu_shape *shape) {
    cpu_view view = {.shape = *shape};
    size_t stride = 1;
    for (size_t axis = shape->rank; axis-- > 0;) {
        view.strides[axis] = (ptrdiff_t)stride;
        stride *= shape->dims[axis];
    }
    return view;
}

cpu_view view_collapse(const cpu_view *view) {
    cpu_view out = {.shape = {0, {1}}, .strides = {1}, .offset = view->offset};
    size_t rank = 0;
    for (size_t axis = 0; axis < view->shape.rank; axis++) {
        size_t size = view->shape.dims[axis];
        if (size == 1)
            continue;
        if (rank > 0 && out.strides[rank - 1] == view->strides[axis] * (ptrdiff_t)size)
            out.shape.dims[rank - 1] *= size;
        else
            out.shape.dims[rank++] = size;
        out.strides[rank - 1] = view->strides[axis];
    }
    out.shape.rank = larger(rank, 1);
    return out;
}

/* Also gives the element's place along each axis. Sizes fit 32 bits, which divide faster. */
static ptrdiff_t locate(const cpu_view *view, size_t index, size_t *places) {
    ptrdiff_t at = view->offset;
    uint32_t rest = (uint32_t)index;
    for (size_t axis = view->shape.rank; axis-- > 0;) {
        uint32_t size = (uint32_t)view->shape.dims[axis];
        places[axis] = rest % size;
        rest /= size;
        at += (ptrdiff_t)places[axis] * view->strides[axis];
    }
    return at;
}

ptrdiff_t view_locate(const cpu_view *view, size_t index) {
    size_t places[CPU_MAX_RANK];
    return locate(view, index, places);
}

/* How far it is from the start of this row to that of the next. */
static ptrdiff_t next_row(const cpu_view *view, size_t *places) {
    ptrdiff_t distance = 0;
    for (size_t axis = view->shape.rank - 1; axis-- > 0;) {
        if (++places[axis] < view->shape.dims[axis])
            return distance + view->strides[axis];
        distance -= (ptrdiff_t)(places[axis] - 1) * view->strides[axis];
        places[axis] = 0;
    }
    return distance;
}

static void gather_row(cpu_word *out, const cpu_word *in, ptrdiff_t stride, size_t count) {
    if (stride == 1) {
        memcpy(out, in, count * sizeof *out);
    } else if (stride == 0) {
        vector_kernels()->rows->fill(out, *in, count);
    } else {
        for (size_t i = 0; i < count; i++)
            out[i] = in[(ptrdiff_t)i * stride];
    }
}

const cpu_word *view_read(const cpu_view *view, const cpu_word *words, size_t start, size_t count,
                          cpu_word *buffer) {
    size_t places[CPU_MAX_RANK] = {0};
    ptrdiff_t at = locate(view, start, places);
    size_t last = view->shape.rank - 1;
    size_t width = view->shape.dims[last];
    ptrdiff_t stride = view->strides[last];
    size_t column = places[last];
    if (stride == 1 && column + count <= width)
        return words + at;
    for (size_t done = 0; done < count; column = 0) {
        size_t length = smaller(width - column, count - done);
        gather_row(buffer + done, words + at, stride, length);
        done += length;
        at += next_row(view, places) - (ptrdiff_t)column * stride;
    }
    return buffer;
}

/* The axes that a transposition's tasks walk: all but the last, with the unit axis in bands. */
static cpu_view bands_of(const cpu_view *view, size_t unit_axis) {
    cpu_view bands = *view;
    bands.shape.rank--;
    bands.shape.dims[unit_axis] = divide_up(view->shape.dims[unit_axis], BAND);
    bands.strides[unit_axis] *= BAND;
    return bands;
}

size_t view_transposition_tasks(const view_transposition *transposition) {
    cpu_view bands = bands_of(&transposition->view, transposition->unit_axis);
    return shape_count(&bands.shape);
}

void view_transpose(const kernel_call *call) {
    const view_transposition *transposition = call->parameters;
    const cpu_view *view = &transposition->view;
    size_t axis = transposition->unit_axis;
    size_t last = view->shape.rank - 1;
    cpu_view dense = view_dense(&view->shape);
    cpu_view from = bands_of(view, axis);
    cpu_view to = bands_of(&dense, axis);
    for (size_t task = call->first; task < call->end; task++) {
        size_t places[CPU_MAX_RANK] = {0};
        const float *in = (const float *)call->inputs[0] + locate(&from, task, places);
        float *out = (float *)call->outputs[0] + view_locate(&to, task);
        size_t band = smaller(BAND, view->shape.dims[axis] - places[axis] * BAND);
        vector_kernels()->rows->transpose(out, (size_t)dense.strides[axis], in, view->strides[last],
                                          view->shape.dims[last], band);
    }
}
