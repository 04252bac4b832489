#include "client/cli/models/workload.h"

#include <stdlib.h>

#include "client/cli/support/element.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/observer.h"

bool workload_bind(workload *work, aneb_client *client, workload_purpose purpose,
                   error_info *error) {
    aneb_layout layout = purpose == WORKLOAD_FOR_SPEED ? ANEB_LAYOUT_DEVICE : ANEB_LAYOUT_PACKED;
    aneb_surface_kind kind =
        purpose == WORKLOAD_FOR_SPEED ? ANEB_SURFACE_DEFAULT : ANEB_SURFACE_SHM;
    work->info = aneb_model_get_info(work->model);
    size_t count = work->info->port_count;
    work->surfaces = allocate_array(count, sizeof *work->surfaces);
    aneb_binding *bindings = allocate_array(count, sizeof *bindings);
    aneb_status status = ANEB_OK;
    for (size_t i = 0; i < count && status == ANEB_OK; i++) {
        const char *port = work->info->ports[i]->name;
        status = aneb_surface_for_port(work->model, port, layout, kind, &work->surfaces[i]);
        bindings[i] = (aneb_binding){port, work->surfaces[i]};
    }
    aneb_step step = {work->model, bindings, count};
    if (status == ANEB_OK)
        status = aneb_plan_create(client, &step, 1, &work->plan);
    free(bindings);
    return library_ok(status, error);
}

void workload_make_up_inputs(workload *work) {
    for (size_t i = 0; i < work->info->port_count; i++) {
        const aneb_port *port = work->info->ports[i];
        if (port->role != ANEB_ROLE_INPUT)
            continue;
        aneb_surface *surface = work->surfaces[i];
        size_t count = aneb_surface_get_info(surface)->bytes / aneb_dtype_size(port->dtype);
        uint64_t seed = i + 1;
        elements_make_up((tensor_dtype)port->dtype,
                         aneb_surface_lock(surface, ANEB_ACCESS_READ_WRITE), count, &seed);
        aneb_surface_unlock(surface, ANEB_ACCESS_READ_WRITE);
    }
}

void workload_free(workload *work) {
    aneb_plan_free(work->plan);
    for (size_t i = 0; work->surfaces && i < work->info->port_count; i++)
        aneb_surface_free(work->surfaces[i]);
    free(work->surfaces);
    aneb_model_free(work->model);
    *work = (workload){0};
}
