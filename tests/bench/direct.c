/* The baseline for the broker's overhead: the ane engine, called in this process.
 * Usage: bench_direct VARIANT_FOLDER SCRATCH_FOLDER SECONDS STEPS */
#include <stdlib.h>

#include "daemon/engine/engine.h"
#include "proto/system/iosurface.h"
#include "tests/bench/timing.h"

enum {
    MOST_STEPS = 256
};

typedef struct {
    engine_binding *bindings[MOST_STEPS];
    long steps;
} workload;

static error_info error;

static void run_steps(void *context) {
    const workload *work = context;
    for (long step = 0; step < work->steps; step++)
        require(ane_engine.eval(work->bindings[step], &error), error.message);
}

/* As in client.c: a binding for each step, whose output is the next one's input. */
static void bind_steps(engine_program *program, workload *work) {
    engine_buffer buffers[3];
    for (size_t i = 0; i < 2; i++) {
        iosurface memory;
        require(iosurface_create(ane_engine.tensor(program, 0, i).bytes, false, &memory, &error),
                error.message);
        buffers[i] = (engine_buffer){memory.base, memory.bytes, memory.reference};
    }
    buffers[2] = buffers[0];
    for (long step = 0; step < work->steps; step++)
        require(ane_engine.bind(program, 0, &buffers[step % 2], &work->bindings[step], &error),
                error.message);
}

int main(int count, char **arguments) {
    require(count == 5, "usage: bench_direct VARIANT_FOLDER SCRATCH_FOLDER SECONDS STEPS");
    engine_info info;
    variant source;
    engine_program *program = NULL;
    require(ane_engine.open(&(engine_options){.scratch_folder = arguments[2]}, &info, &error) &&
                variant_open(arguments[1], &source, &error) &&
                ane_engine.load(&source, false, &program, &error),
            error.message);
    workload work = {.steps = strtol(arguments[4], NULL, 10)};
    require(work.steps <= MOST_STEPS && variant_tensor_count(&source) == 2,
            "not a benchmark's model");
    bind_steps(program, &work);
    timing_repeat(run_steps, &work, strtod(arguments[3], NULL));
    return EXIT_SUCCESS;
}
