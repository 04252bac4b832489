#include "daemon/engine/opinion/made_up.h"

#include <stdlib.h>

#include "daemon/engine/buffer.h"
#include "daemon/engine/opinion/distance.h"
#include "daemon/os/memory.h"

static bool fill(const engine_buffer *buffer, const tensor_layout *layout, uint32_t *seed,
                 error_info *error) {
    tensor_layout packed = *layout;
    tensor_pack(&packed);
    engine_buffer numbers;
    if (!buffer_create(tensor_extent(&packed), false, &numbers, error))
        return false;
    make_up_elements(packed.dtype, numbers.bytes / dtype_size(packed.dtype), numbers.base, seed);
    buffer_copy(buffer, layout, &numbers, &packed);
    buffer_free(&numbers);
    return true;
}

static bool run_through(const engine *runner, engine_binding *binding, engine_sample **out,
                        error_info *error) {
    engine_run run = {.sample = sample_create()};
    bool succeeded = true;
    while (succeeded && !run.is_done)
        succeeded = runner->advance(binding, &run, error);
    if (succeeded)
        *out = run.sample;
    else
        sample_free(run.sample);
    return succeeded;
}

bool sample_made_up_eval(const engine *runner, engine_program *loaded, const variant *source,
                         size_t function, engine_sample **out, error_info *error) {
    const variant_function *described = &source->functions[function];
    engine_buffer *buffers = allocate_array(described->tensor_count, sizeof *buffers);
    uint32_t seed = 1;
    bool succeeded = true;
    for (size_t i = 0; succeeded && i < described->tensor_count; i++) {
        engine_tensor wanted = runner->tensor(loaded, function, i);
        succeeded =
            buffer_create(wanted.bytes, true, &buffers[i], error) &&
            (described->tensors[i].is_output || fill(&buffers[i], &wanted.layout, &seed, error));
    }
    engine_binding *binding = NULL;
    succeeded = succeeded && runner->bind(loaded, function, buffers, &binding, error) &&
                run_through(runner, binding, out, error);
    if (binding)
        runner->unbind(binding);
    for (size_t i = 0; i < described->tensor_count; i++)
        buffer_free(&buffers[i]);
    free(buffers);
    return succeeded;
}
