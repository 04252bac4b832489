#include "tests/standin/driver.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "daemon/mil/text/parse.h"
#include "daemon/os/memory.h"
#include "proto/system/clock.h"
#include "tests/standin/arithmetic.h"
#include "tests/standin/state.h"
#include "tests/standin/timing.h"

enum {
    LOAD_CAP = 126,
    STATUS_NO_SLOT = 0x50004,
    STATUS_BAD_SYMBOL = 0x2,
    STATUS_NOT_FOUND = 0xe,
    STATUS_SHORT_SURFACE = 0x1d,
    CODE_OF_INFERENCE = 8,
    CODE_OF_NO_PROGRAM = 23,
};

static bool read_copy(const char *folder, driver_program *program) {
    path_buffer path;
    mil_program *parsed;
    error_info error;
    if (!mil_parse_file(path_join(path, folder, "model.mil"), 0, &parsed, &error))
        return false;
    procedures_describe(parsed, &program->procedures);
    mil_program_free(parsed);
    program->arithmetic = arithmetic_load(folder);
    return program->arithmetic != NULL;
}

static bool take_slot(const controls *given, fault *out) {
    int64_t loaded = gauge_add(COUNT_LOADED, 1);
    if ((double)loaded > control_number(given, CONTROL_LOAD_CAP, LOAD_CAP)) {
        gauge_add(COUNT_LOADED, -1);
        return fault_of_load(out, STATUS_NO_SLOT);
    }
    counter_raise_to(COUNT_MOST_LOADED, loaded);
    return true;
}

static void free_program(driver_program *program) {
    gauge_add(COUNT_LOADED, -1);
    procedures_clear(&program->procedures);
    arithmetic_free(program->arithmetic);
    free(program);
}

driver_program *driver_load(const model_source *source, fault *out) {
    path_buffer folder;
    program_traits traits;
    controls given;
    traits_read(compiled_folder(source, folder), &traits);
    if (!traits_admit(&traits, CALL_LOAD, &given, out) || !take_slot(&given, out))
        return NULL;
    timing_pause(control_number(&given, CONTROL_LOAD_MS, 0));
    driver_program *program = allocate(sizeof *program);
    program->traits = traits;
    program->generation = control_number(&given, CONTROL_FORGET, 0);
    if (read_copy(folder, program))
        return program;
    free_program(program);
    fault_of_image(out);
    return NULL;
}

void driver_unload(driver_program *program) {
    counter_add(COUNT_UNLOADS, !program->traits.is_self_test);
    free_program(program);
}

static IOSurfaceRef find_surface(const driver_request *request, size_t side, long symbol) {
    for (size_t i = 0; i < request->counts[side]; i++) {
        if (request->symbols[side][i] == symbol)
            return request->surfaces[side][i];
    }
    return NULL;
}

static bool find_memory(const procedure *target, const driver_request *request, size_t side,
                        void **memory, fault *out) {
    size_t bound = 0;
    for (size_t i = 0; i < target->counts[side]; i++) {
        const port *next = &target->ports[side][i];
        memory[i] = NULL;
        if (next->symbol == PORT_DROPPED)
            continue;
        IOSurfaceRef surface = find_surface(request, side, next->symbol);
        if (!surface)
            return fault_of_eval(out, CODE_OF_INFERENCE, STATUS_BAD_SYMBOL);
        if (IOSurfaceGetAllocSize(surface) < port_bytes(next))
            return fault_of_eval(out, CODE_OF_INFERENCE, STATUS_SHORT_SURFACE);
        memory[i] = IOSurfaceGetBaseAddress(surface);
        bound++;
    }
    return bound == request->counts[side] ||
           fault_of_eval(out, CODE_OF_INFERENCE, STATUS_BAD_SYMBOL);
}

static void record_surfaces(const driver_request *request) {
    size_t recorded = 0;
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        for (size_t i = 0; i < request->counts[side] && recorded < RECORDED_SURFACES; i++)
            counter_set(COUNT_FIRST_SURFACE + recorded++,
                        IOSurfaceGetID(request->surfaces[side][i]));
    }
    while (recorded < RECORDED_SURFACES)
        counter_set(COUNT_FIRST_SURFACE + recorded++, 0);
}

static bool run(driver_program *program, const driver_request *request, const controls *given,
                fault *out) {
    static pthread_mutex_t device = PTHREAD_MUTEX_INITIALIZER;
    /* Apple does not check the procedure's number. */
    const procedure *target =
        &program->procedures.procedures[request->procedure % program->procedures.count];
    if (target->counts[SIDE_INPUT] > REQUEST_MAX_SURFACES ||
        target->counts[SIDE_OUTPUT] > REQUEST_MAX_SURFACES)
        return fault_of_eval(out, CODE_OF_INFERENCE, STATUS_BAD_SYMBOL);
    void *inputs[REQUEST_MAX_SURFACES];
    void *outputs[REQUEST_MAX_SURFACES];
    if (!find_memory(target, request, SIDE_INPUT, inputs, out) ||
        !find_memory(target, request, SIDE_OUTPUT, outputs, out))
        return false;
    pthread_mutex_lock(&device);
    record_surfaces(request);
    bool computed = control_is(given, CONTROL_SLEEP, "1") ||
                    arithmetic_run(program->arithmetic, target, (void **[]){inputs, outputs});
    pthread_mutex_unlock(&device);
    return computed || fault_of_eval(out, CODE_OF_INFERENCE, 0x9);
}

bool driver_evaluate(driver_program *program, const driver_request *request, fault *out) {
    static _Atomic int in_flight;
    /* Taken first, so that the stand-in's own work lies within the dispatch time. */
    int64_t arrival = clock_now();
    controls given;
    if (program && !traits_admit(&program->traits, CALL_EVAL, &given, out))
        return false;
    if (!program || program->generation != control_number(&given, CONTROL_FORGET, 0))
        return fault_of_eval(out, CODE_OF_NO_PROGRAM, STATUS_NOT_FOUND);
    counter_raise_to(COUNT_MOST_IN_FLIGHT, ++in_flight);
    bool ran = run(program, request, &given, out);
    double microseconds = control_number(&given, CONTROL_DISPATCH_US, 0);
    if (ran && microseconds > 0)
        timing_occupy_device(arrival, (int64_t)(microseconds * MICROSECOND));
    in_flight--;
    return ran;
}
