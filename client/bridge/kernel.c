#include "client/bridge/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "client/bridge/complain.h"

static int compare_ports(const void *left, const void *right) {
    const aneb_port *first = *(const aneb_port *const *)left;
    const aneb_port *second = *(const aneb_port *const *)right;
    if (first->role != second->role)
        return first->role < second->role ? -1 : 1;
    if (first->device_order != second->device_order)
        return first->device_order < second->device_order ? -1 : 1;
    return strcmp(first->name, second->name);
}

bool kernel_number_ports(kernel *out) {
    const aneb_model_info *info = aneb_model_get_info(out->model);
    const aneb_port **ports = calloc(info->port_count, sizeof *ports);
    out->buffers = ports ? calloc(info->port_count, sizeof *out->buffers) : NULL;
    if (out->buffers) {
        memcpy(ports, info->ports, info->port_count * sizeof *ports);
        qsort(ports, info->port_count, sizeof *ports, compare_ports);
        for (size_t i = 0; i < info->port_count; i++) {
            out->buffers[out->buffer_count++].port = ports[i]->name;
            out->input_count += ports[i]->role == ANEB_ROLE_INPUT;
            out->output_count += ports[i]->role == ANEB_ROLE_OUTPUT;
        }
    }
    free(ports);
    return out->buffers || COMPLAIN("no memory for %zu ports", info->port_count);
}

aneb_status kernel_allocate(kernel *out, aneb_client *client, size_t index, size_t bytes) {
    const aneb_port *port = aneb_model_find_port(out->model, out->buffers[index].port);
    aneb_surface_options options = {
        .size = sizeof options,
        .bytes = bytes > port->device_bytes ? bytes : port->device_bytes,
        .strides = port->device_strides,
        .rank = port->rank,
    };
    return aneb_surface_create(client, &options, &out->buffers[index].surface);
}

aneb_status kernel_finish(kernel *out, aneb_client *client) {
    aneb_status status = ANEB_OK;
    for (size_t i = 0; status == ANEB_OK && i < out->buffer_count; i++)
        if (!out->buffers[i].surface)
            status = kernel_allocate(out, client, i, 0);
    aneb_step step = {out->model, out->buffers, out->buffer_count};
    return status == ANEB_OK ? aneb_plan_create(client, &step, 1, &out->plan) : status;
}

void kernel_free(kernel *dead) {
    aneb_plan_free(dead->plan);
    for (size_t i = 0; i < dead->buffer_count; i++)
        aneb_surface_free(dead->buffers[i].surface);
    free(dead->buffers);
    aneb_model_free(dead->model);
    *dead = (kernel){0};
}
