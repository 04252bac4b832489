#include "daemon/engine/ane/request.h"

#include <inttypes.h>

#include "daemon/engine/ane/api.h"

typedef struct {
    const procedure *target;
    const engine_buffer *buffers;
    object *out;
} creation;

static bool check_buffer(const char *name, const engine_tensor *wanted, const engine_buffer *buffer,
                         error_info *error) {
    if (!buffer->iosurface)
        return FAIL(error, CODE_INVALID_ARGUMENT, "%s needs an IOSurface on the Neural Engine",
                    name);
    if (buffer->bytes < wanted->bytes)
        return FAIL(error, CODE_INVALID_ARGUMENT,
                    "%s needs a surface of %" PRIu64 " bytes on the Neural Engine, which pads its "
                    "rows, and has one of %zu",
                    name, wanted->bytes, buffer->bytes);
    return true;
}

/* The position of the tensor of one side whose symbol is the least above `after`, or -1. */
static long next_tensor(const procedure *target, bool is_output, int64_t after) {
    long next = -1;
    for (size_t i = 0; i < target->function->tensor_count; i++) {
        int64_t symbol = target->tensors[i].symbol;
        if (target->function->tensors[i].is_output == is_output && symbol > after &&
            (next < 0 || symbol < target->tensors[next].symbol))
            next = (long)i;
    }
    return next;
}

/* In the order of the symbols: then it is right whether Apple goes by index or by position. */
static bool list_side(const creation *job, bool is_output, object surfaces, object symbols,
                      error_info *error) {
    const procedure *target = job->target;
    for (long i = next_tensor(target, is_output, SYMBOL_DROPPED); i >= 0;
         i = next_tensor(target, is_output, target->tensors[i].symbol)) {
        const char *name = target->function->tensors[i].symbol;
        if (!check_buffer(name, &target->tensors[i].wanted, &job->buffers[i], error))
            return false;
        object surface =
            SEND(gives_object_for_1, API_CLASS_METHOD(SURFACE_WRAP), job->buffers[i].iosurface);
        if (!surface)
            return FAIL(error, CODE_DEVICE, "Apple's framework would not take the surface of %s",
                        name);
        ns_append(surfaces, surface);
        ns_append(symbols, ns_number(target->tensors[i].symbol));
    }
    return true;
}

static bool create(void *context, error_info *error) {
    typedef object (*prototype)(object, selector, object, object, object, object, object, object,
                                object);
    const creation *job = context;
    object inputs = ns_array();
    object input_symbols = ns_array();
    object outputs = ns_array();
    object output_symbols = ns_array();
    if (!list_side(job, false, inputs, input_symbols, error) ||
        !list_side(job, true, outputs, output_symbols, error))
        return false;
    *job->out = ns_retain(SEND(prototype, API_CLASS_METHOD(REQUEST_CREATE), inputs, input_symbols,
                               outputs, output_symbols, NULL, NULL, ns_number(job->target->id)));
    return *job->out ||
           FAIL(error, CODE_DEVICE, "Apple's framework made no request for function %s",
                job->target->function->name);
}

bool request_create(const procedure *target, const engine_buffer *buffers, object *out,
                    error_info *error) {
    *out = NULL;
    return ns_protect(create, &(creation){target, buffers, out}, error);
}
