#include "daemon/engine/opinion/sample.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/buffer.h"
#include "daemon/os/memory.h"

enum {
    MOST_EXCERPT_ELEMENTS = 1 << 15,
    MOST_BYTES = 256 << 20, /* In all of a process's samples together. */
};

static _Atomic uint64_t held_bytes;

engine_sample *sample_create(void) {
    return allocate(sizeof(engine_sample));
}

static void free_part(sample_part *part) {
    for (size_t i = 0; i < part->tensor_count; i++) {
        free(part->tensors[i].symbol);
        free(part->tensors[i].whole);
        free(part->tensors[i].excerpt);
    }
    free(part->tensors);
    free(part->function);
    free(part->folder);
}

void sample_free(engine_sample *sample) {
    for (size_t i = 0; i < sample->part_count; i++)
        free_part(&sample->parts[i]);
    atomic_fetch_sub(&held_bytes, sample->bytes);
    free(sample->parts);
    free(sample);
}

static bool is_blank(const engine_buffer *buffer) {
    const char *bytes = buffer->base;
    buffer_lock(buffer, true);
    bool all_zero =
        buffer->bytes == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, buffer->bytes - 1) == 0);
    buffer_unlock(buffer, true);
    return all_zero;
}

void sample_skip_if_blank(engine_sample *sample, const variant_function *model,
                          const engine_buffer *buffers) {
    for (size_t i = 0; i < model->tensor_count; i++) {
        if (!model->tensors[i].is_output && !is_blank(&buffers[i]))
            return;
    }
    sample->is_void = true;
}

static uint64_t count_elements(const tensor_layout *layout) {
    uint64_t count = 1;
    for (size_t axis = 0; axis < layout->rank; axis++)
        count *= layout->shape[axis];
    return count;
}

/* Rows stay in one piece, which makes the copy quick, so the last axis is cut short and last. */
tensor_layout sample_excerpt_of(const tensor_layout *layout) {
    tensor_layout excerpt = *layout;
    while (count_elements(&excerpt) > MOST_EXCERPT_ELEMENTS) {
        size_t last = excerpt.rank - 1;
        size_t longest = 0;
        for (size_t axis = 1; axis < last; axis++)
            longest = excerpt.shape[axis] > excerpt.shape[longest] ? axis : longest;
        if (excerpt.shape[longest] == 1)
            longest = last;
        excerpt.shape[longest] = (excerpt.shape[longest] + 1) / 2;
        excerpt.strides[longest] *= longest == last ? 1 : 2;
    }
    return excerpt;
}

static void *keep(engine_sample *sample, tensor_dtype dtype, const engine_buffer *buffer,
                  const tensor_layout *layout) {
    tensor_layout packed = *layout;
    packed.dtype = dtype;
    tensor_pack(&packed);
    uint64_t bytes = tensor_extent(&packed);
    sample->bytes += bytes;
    bool fits = atomic_fetch_add(&held_bytes, bytes) + bytes <= MOST_BYTES;
    void *copy = fits && !sample->is_void ? malloc(bytes + 1) : NULL;
    if (copy)
        buffer_copy(&(engine_buffer){.base = copy}, &packed, buffer, layout);
    sample->is_void |= !copy;
    return copy;
}

static tensor_layout held_layout(const sampled_binding *part, size_t tensor) {
    return part->runner->tensor(part->loaded, part->function, tensor).layout;
}

void sample_before_part(engine_sample *sample, size_t number, const sampled_binding *part) {
    if (sample->is_void)
        return;
    const variant_function *function = &part->source->functions[part->function];
    sample->parts = grow_array(sample->parts, sample->part_count, sizeof *sample->parts);
    sample_part *kept = &sample->parts[sample->part_count++];
    *kept = (sample_part){
        .number = number,
        .folder = format_string("%s/" VARIANT_PROGRAM_FOLDER, part->source->folder),
        .function = copy_string(function->name),
        .tensor_count = function->tensor_count,
        .tensors = allocate_array(function->tensor_count, sizeof *kept->tensors),
    };
    for (size_t i = 0; i < function->tensor_count; i++) {
        const variant_tensor *tensor = &function->tensors[i];
        kept->tensors[i] = (sample_tensor){.symbol = copy_string(tensor->symbol),
                                           .is_output = tensor->is_output,
                                           .layout = tensor->layout};
        tensor_layout held = held_layout(part, i);
        if (!tensor->is_output)
            kept->tensors[i].whole = keep(sample, tensor->layout.dtype, &part->buffers[i], &held);
    }
}

void sample_after_part(engine_sample *sample, const sampled_binding *part) {
    if (sample->is_void)
        return;
    sample_part *kept = &sample->parts[sample->part_count - 1];
    for (size_t i = 0; i < kept->tensor_count; i++) {
        tensor_layout held = held_layout(part, i);
        tensor_layout excerpt = sample_excerpt_of(&held);
        kept->tensors[i].excerpt =
            keep(sample, kept->tensors[i].layout.dtype, &part->buffers[i], &excerpt);
    }
}
