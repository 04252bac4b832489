#include "tests/standin/arithmetic.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/program.h"
#include "daemon/os/memory.h"

enum {
    NAN_BYTE = 0xff
};

/* Made at a function's first eval. The cpu engine takes packed tensors, inputs first. */
typedef struct {
    size_t count;
    void **buffers;
    cpu_binding *binding;
} packed_ports;

struct arithmetic {
    cpu_program *program;
    size_t function_count;
    packed_ports *functions;
};

static void start_cpu(void) {
    error_info error;
    if (!cpu_start(&error))
        fprintf(stderr, "stand-in: %s\n", error.message);
}

arithmetic *arithmetic_load(const char *folder) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_cpu);
    cpu_program *program;
    error_info error;
    if (!cpu_program_load(folder, NULL, &program, &error)) {
        fprintf(stderr, "stand-in: %s\n", error.message);
        return NULL;
    }
    arithmetic *loaded = allocate(sizeof *loaded);
    loaded->program = program;
    while (cpu_program_function(program, loaded->function_count))
        loaded->function_count++;
    loaded->functions = allocate_array(loaded->function_count, sizeof *loaded->functions);
    return loaded;
}

void arithmetic_free(arithmetic *loaded) {
    if (!loaded)
        return;
    for (size_t i = 0; i < loaded->function_count; i++) {
        packed_ports *packed = &loaded->functions[i];
        if (packed->binding)
            cpu_unbind(packed->binding);
        for (size_t k = 0; k < packed->count; k++)
            free(packed->buffers[k]);
        free(packed->buffers);
    }
    free(loaded->functions);
    cpu_program_free(loaded->program);
    free(loaded);
}

static bool prepare(arithmetic *loaded, size_t index) {
    packed_ports *packed = &loaded->functions[index];
    if (packed->buffers)
        return packed->binding != NULL;
    const cpu_function *function = cpu_program_function(loaded->program, index);
    packed->count = function->input_count + function->output_count;
    packed->buffers = allocate_array(packed->count, sizeof *packed->buffers);
    for (size_t i = 0; i < packed->count; i++)
        packed->buffers[i] = allocate(tensor_extent(&function->ports[i].layout));
    error_info error;
    return cpu_bind(loaded->program, index, packed->buffers, &packed->binding, &error);
}

static void copy_side(const procedure *target, size_t side, void *const *surfaces,
                      void *const *buffers) {
    for (size_t i = 0; i < target->counts[side]; i++) {
        const port *next = &target->ports[side][i];
        tensor_layout packed = next->padded;
        tensor_pack(&packed);
        if (side == SIDE_OUTPUT) {
            memset(surfaces[i], NAN_BYTE, port_bytes(next));
            tensor_copy(&next->padded, surfaces[i], &packed, buffers[i]);
        } else if (surfaces[i]) {
            tensor_copy(&packed, buffers[i], &next->padded, surfaces[i]);
        }
    }
}

bool arithmetic_run(arithmetic *loaded, const procedure *target, void **memory[SIDE_COUNT]) {
    if (!prepare(loaded, target->function))
        return false;
    const packed_ports *packed = &loaded->functions[target->function];
    copy_side(target, SIDE_INPUT, memory[SIDE_INPUT], packed->buffers);
    error_info error;
    if (!cpu_eval(packed->binding, &error))
        return false;
    copy_side(target, SIDE_OUTPUT, memory[SIDE_OUTPUT],
              packed->buffers + target->counts[SIDE_INPUT]);
    return true;
}
