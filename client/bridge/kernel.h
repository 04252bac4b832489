/* A model with a surface for each port, which callers know by number rather than by name. */
#pragma once

#include <aneb.h>

typedef struct {
    aneb_model *model;
    aneb_plan *plan;
    aneb_binding *buffers; /* The inputs, the outputs and then any states, each in order. */
    size_t buffer_count;
    size_t input_count;
    size_t output_count;
} kernel;

/* Lists the ports of `out->model`, which is set and now belongs to the kernel. */
bool kernel_number_ports(kernel *out);

/* Gives buffer `index` its surface, of at least `bytes`. */
aneb_status kernel_allocate(kernel *out, aneb_client *client, size_t index, size_t bytes);

/* Gives the remaining buffers their surfaces, and makes the plan. */
aneb_status kernel_finish(kernel *out, aneb_client *client);

void kernel_free(kernel *dead);
