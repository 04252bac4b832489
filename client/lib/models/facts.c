#include "client/lib/models/facts.h"

#include <stdalign.h>
#include <string.h>

#include "client/lib/base/boundary.h"
#include "proto/port.h"

/* A description is written twice: first without memory, to learn its size, and then for real. */
typedef struct {
    uint8_t *memory;
    size_t used;
} block;

static void *block_take(block *facts, size_t bytes) {
    void *place = facts->memory ? facts->memory + facts->used : NULL;
    facts->used += bytes + -bytes % alignof(uint64_t);
    return place;
}

static void *block_copy(block *facts, const void *data, size_t bytes) {
    void *place = block_take(facts, bytes);
    if (place && bytes)
        memcpy(place, data, bytes);
    return place;
}

static const char *block_text(block *facts, const char *text) {
    return block_copy(facts, text, strlen(text) + 1);
}

static const char *block_text_or_null(block *facts, const char *text) {
    return text[0] ? block_text(facts, text) : NULL;
}

/* Writes what one element of a repeated field becomes, and returns its place. */
typedef const void *element_writer(block *facts, const void *wire);

/* Public lists hold pointers, so that their elements can grow in later releases. */
static const void *write_list(block *facts, const void *wire, size_t count, element_writer *write) {
    const void **list = block_take(facts, count * sizeof *list);
    for (size_t i = 0; i < count; i++) {
        const void *element = write(facts, ((void *const *)wire)[i]);
        if (list)
            list[i] = element;
    }
    return list;
}

static const void *write_text(block *facts, const void *message) {
    return block_text(facts, message);
}

static const void *write_port(block *facts, const void *message) {
    const Aneb__Port *wire = message;
    tensor_layout layout = port_packed_layout(wire);
    size_t shape_bytes = wire->n_shape * sizeof *wire->shape;
    aneb_port port = {.role = (aneb_role)wire->role,
                      .dtype = (aneb_dtype)wire->dtype,
                      .rank = wire->n_shape,
                      .bytes = tensor_extent(&layout),
                      .device_bytes = wire->device_bytes,
                      .device_order = wire->device_order,
                      .flexible = wire->flexible};
    port.name = block_text(facts, wire->name);
    port.shape_port = block_text_or_null(facts, wire->shape_port);
    port.shape = block_copy(facts, wire->shape, shape_bytes);
    if (wire->n_device_strides == wire->n_shape && (wire->n_shape || wire->device_bytes))
        port.device_strides = block_copy(facts, wire->device_strides, shape_bytes);
    return block_copy(facts, &port, sizeof port);
}

static const void *write_op_count(block *facts, const void *message) {
    const Aneb__OpCount *wire = message;
    aneb_op_count count = {.op = block_text(facts, wire->op), .count = wire->count};
    return block_copy(facts, &count, sizeof count);
}

static const void *write_part(block *facts, const void *message) {
    const Aneb__Part *wire = message;
    aneb_part part = {.device = (aneb_device)wire->device,
                      .line = wire->line,
                      .flops = wire->flops,
                      .op_count = wire->n_ops};
    part.op = block_text_or_null(facts, wire->op);
    part.reason = block_text_or_null(facts, wire->reason);
    part.ops = write_list(facts, wire->ops, wire->n_ops, write_op_count);
    return block_copy(facts, &part, sizeof part);
}

/* A daemon that tells of no parts runs the whole model on one device. */
static void write_parts(block *facts, const Aneb__Model *wire, aneb_model_info *info) {
    Aneb__Part whole = ANEB__PART__INIT;
    whole.device = wire->device;
    Aneb__Part *only = &whole;
    info->part_count = wire->n_parts ? wire->n_parts : 1;
    info->parts =
        write_list(facts, wire->n_parts ? wire->parts : &only, info->part_count, write_part);
    info->ane_share = wire->n_parts ? wire->ane_share : wire->device == ANEB__DEVICE__DEVICE_ANE;
}

static void write_model(block *facts, const void *message) {
    const Aneb__Model *wire = message;
    aneb_model_info *place = block_take(facts, sizeof *place);
    aneb_model_info info = {.device = (aneb_device)wire->device,
                            .cached = wire->cached,
                            .provisional = wire->provisional,
                            .port_count = wire->n_ports,
                            .warning_count = wire->n_warnings};
    info.program_id = block_text(facts, wire->program_id);
    info.function = block_text(facts, wire->function);
    info.fallback_reason = block_text_or_null(facts, wire->fallback_reason);
    info.interface_json = block_text_or_null(facts, wire->interface_json);
    info.ports = write_list(facts, wire->ports, wire->n_ports, write_port);
    info.warnings = write_list(facts, wire->warnings, wire->n_warnings, write_text);
    write_parts(facts, wire, &info);
    if (place)
        *place = info;
}

static const void *write_function(block *facts, const void *message) {
    const Aneb__Function *wire = message;
    aneb_function function = {.name = block_text(facts, wire->name), .port_count = wire->n_ports};
    function.ports = write_list(facts, wire->ports, wire->n_ports, write_port);
    function.output_count = wire->n_outputs;
    function.outputs = write_list(facts, wire->outputs, wire->n_outputs, write_port);
    return block_copy(facts, &function, sizeof function);
}

static void write_program(block *facts, const void *message) {
    const Aneb__Program *wire = message;
    size_t count = wire->signature->n_functions;
    aneb_signature *place = block_take(facts, sizeof *place);
    aneb_signature signature = {.function_count = count};
    signature.functions = write_list(facts, wire->signature->functions, count, write_function);
    signature.program_id = block_text(facts, wire->id);
    signature.default_function = block_text_or_null(facts, wire->signature->default_function);
    signature.folder = block_text(facts, wire->folder);
    if (place)
        *place = signature;
}

static void *build(void (*write)(block *, const void *), const void *message, error_info *error) {
    block measure = {0};
    write(&measure, message);
    block facts = {.memory = allocate(measure.used, 1, error)};
    if (facts.memory)
        write(&facts, message);
    return facts.memory;
}

/* A later daemon may describe ports that this release has no way to hold. */
static bool check_ports(Aneb__Port *const *ports, size_t count, error_info *error) {
    for (size_t i = 0; i < count; i++)
        if (ports[i]->n_shape > TENSOR_MAX_RANK || !dtype_size((tensor_dtype)ports[i]->dtype))
            return FAIL(error, CODE_UNSUPPORTED,
                        "port %s has a type that libaneb " ANEB_RELEASE " lacks; upgrade it",
                        ports[i]->name);
    return true;
}

aneb_model_info *facts_of_model(const Aneb__Model *model, error_info *error) {
    if (!check_ports(model->ports, model->n_ports, error))
        return NULL;
    return build(write_model, model, error);
}

aneb_signature *facts_of_program(const Aneb__Program *program, error_info *error) {
    const Aneb__Signature *signature = program->signature;
    if (!signature) {
        error_set(error, CODE_PROTOCOL, "the daemon described a program without a signature");
        return NULL;
    }
    for (size_t i = 0; i < signature->n_functions; i++) {
        const Aneb__Function *function = signature->functions[i];
        if (!check_ports(function->ports, function->n_ports, error) ||
            !check_ports(function->outputs, function->n_outputs, error))
            return NULL;
    }
    return build(write_program, program, error);
}
