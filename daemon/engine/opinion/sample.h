/* What the device's parts of one eval read and wrote, kept in memory for a second opinion.
 *
 * Taking it delays the eval, so only inputs are copied whole. Of an output there is an excerpt,
 * which is all of a small one, and evenly spaced rows of a large one. */
#pragma once

#include "daemon/engine/engine.h"

typedef struct {
    char *symbol;
    bool is_output;
    tensor_layout layout; /* Packed, and of the type that the part's text declares. */
    void *whole;          /* An input, from before the part ran. */
    void *excerpt;        /* From after it ran. An input's shows whether a client changed it. */
} sample_tensor;

typedef struct {
    size_t number; /* Among all the model's parts, from 1. */
    char *folder;  /* Holds the text and the weights. */
    char *function;
    size_t tensor_count;
    sample_tensor *tensors;
} sample_part;

typedef struct engine_sample {
    size_t part_count;
    sample_part *parts;
    uint64_t bytes;
    bool is_void; /* The eval shows nothing, or there was no memory to keep it. */
} engine_sample;

engine_sample *sample_create(void);
void sample_free(engine_sample *sample);

/* Voids the sample if every input of the model is all zeros, as in a warm-up. */
void sample_skip_if_blank(engine_sample *sample, const variant_function *model,
                          const engine_buffer *buffers);

/* One part as it is bound. The buffers go by the function's tensors. */
typedef struct {
    const variant *source;
    size_t function;
    const engine_buffer *buffers;
    const engine *runner;
    const engine_program *loaded;
} sampled_binding;

void sample_before_part(engine_sample *sample, size_t number, const sampled_binding *part);
void sample_after_part(engine_sample *sample, const sampled_binding *part);

/* Where an excerpt's elements lie in a tensor with this layout. */
tensor_layout sample_excerpt_of(const tensor_layout *layout);
