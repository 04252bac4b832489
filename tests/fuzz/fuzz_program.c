/* Small programs, imported and then evaluated on the CPU. */
#include <stdlib.h>

#include "daemon/engine/cpu/program.h"
#include "daemon/import/passes/normalise.h"
#include "daemon/mil/text/parse.h"
#include "daemon/os/memory.h"

enum {
    MOST_OPERATIONS = 200,
    MOST_PORT_BYTES = 1 << 20
};

static const cpu_limits limits = {.bytes = 16 << 20, .work = 2000000, .loop_turns = 20};

/* Most changes to an op change its result's shape. With that left to inference, they reach the
 * kernels instead of ending at the check of the declared type. */
static bool forget_shapes(mil_operation *operation, void *unused) {
    (void)unused;
    for (size_t i = 0; i < operation->output_count; i++) {
        mil_variable *output = operation->outputs[i];
        for (size_t axis = 0; !output->value && axis < output->type.rank; axis++)
            output->type.shape[axis] = MIL_UNKNOWN;
    }
    return true;
}

/* Small numbers that make valid indices, and now and then any bits at all. */
static void *make_tensor(const tensor_layout *layout, uint32_t *seed) {
    size_t size = tensor_extent(layout);
    uint8_t *bytes = allocate(size);
    for (size_t i = 0; i < size; i++) {
        *seed = *seed * 1664525 + 1013904223;
        bool is_wild = (*seed >> 8 & 7) == 0;
        bytes[i] = (uint8_t)(is_wild                         ? *seed >> 24
                             : i % dtype_size(layout->dtype) ? 0
                                                             : *seed >> 30);
    }
    return bytes;
}

static void evaluate(cpu_program *program, size_t index, uint32_t seed) {
    const cpu_function *function = cpu_program_function(program, index);
    size_t count = function->input_count + function->output_count;
    for (size_t i = 0; i < count; i++) {
        if (tensor_extent(&function->ports[i].layout) > MOST_PORT_BYTES)
            return;
    }
    void **buffers = allocate_array(count, sizeof *buffers);
    for (size_t i = 0; i < count; i++)
        buffers[i] = make_tensor(&function->ports[i].layout, &seed);
    cpu_binding *binding;
    error_info error;
    if (cpu_bind(program, index, buffers, &binding, &error)) {
        cpu_eval(binding, &error);
        cpu_unbind(binding);
    }
    for (size_t i = 0; i < count; i++)
        free(buffers[i]);
    free(buffers);
}

static void run(mil_program *source, size_t size) {
    for (size_t i = 0; size % 4 != 0 && i < source->function_count; i++)
        mil_walk(&source->functions[i]->body, forget_shapes, NULL);
    normal_program normal;
    cpu_program *program;
    error_info error;
    if (!normalise(source, &(normal_options){.optimize = size % 2}, &normal, &error) ||
        !cpu_program_create(source, &limits, &program, &error))
        return;
    for (size_t i = 0; cpu_program_function(program, i); i++)
        evaluate(program, i, (uint32_t)size);
    cpu_program_free(program);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    mil_program *source;
    error_info error;
    if (!mil_parse_text((const char *)bytes, size, MOST_OPERATIONS, &source, &error))
        return 0;
    if (source->blob_count == 0)
        run(source, size);
    mil_program_free(source);
    return 0;
}
