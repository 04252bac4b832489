/* The baseline for the broker's overhead: the ane engine, called in this process.
 * Usage: bench_direct VARIANT_FOLDER SCRATCH_FOLDER SECONDS STEPS */
#include <stdlib.h>

#include "daemon/engine/engine.h"
#include "proto/iosurface.h"
#include "tests/bench/timing.h"

enum {
    MOST_TENSORS = 8
};

typedef struct {
    engine_binding *binding;
    long steps;
} workload;

static error_info error;

static void run_steps(void *context) {
    const workload *work = context;
    for (long step = 0; step < work->steps; step++)
        require(ane_engine.eval(work->binding, &error), error.message);
}

static engine_binding *bind_first_function(const variant *source, engine_program *program) {
    engine_buffer buffers[MOST_TENSORS];
    require(source->functions->tensor_count <= MOST_TENSORS, "too many ports");
    for (size_t i = 0; i < source->functions->tensor_count; i++) {
        iosurface memory;
        require(iosurface_create(ane_engine.tensor(program, 0, i).bytes, false, &memory, &error),
                error.message);
        buffers[i] = (engine_buffer){memory.base, memory.bytes, memory.reference};
    }
    engine_binding *binding;
    require(ane_engine.bind(program, 0, buffers, &binding, &error), error.message);
    return binding;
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
    workload work = {bind_first_function(&source, program), strtol(arguments[4], NULL, 10)};
    timing_repeat(run_steps, &work, strtod(arguments[3], NULL));
    return EXIT_SUCCESS;
}
