#include "daemon/import/excerpts/constants.h"

#include "daemon/engine/cpu/program.h"
#include "daemon/import/excerpts/clone.h"

/* For one constant. The importer's own limits on time and memory hold for all of them together. */
static const cpu_limits limits = {.bytes = UINT64_C(8) << 30, .work = UINT64_C(10000000000)};

void constants_mark(mil_function *function) {
    for (size_t i = 0; i < function->body.operation_count; i++) {
        mil_operation *operation = function->body.operations[i];
        bool is_derived = !mil_operation_is(operation, "const") &&
                          mil_reads_only_constants(operation) &&
                          (operation->is_checked || mil_operation_is_constexpr(operation));
        for (size_t j = 0; j < operation->output_count; j++)
            is_derived &= operation->outputs[j]->type.kind == MIL_TENSOR;
        for (size_t j = 0; j < operation->output_count; j++)
            operation->outputs[j]->is_derived = is_derived;
    }
}

mil_value *constants_absent(mil_program *program, const mil_type *type) {
    mil_value *value = arena_allocate(&program->arena, 1, sizeof *value);
    *value = (mil_value){.type = *type, .blob_path = "absent", .blob_offset = (uintptr_t)value};
    return value;
}

static mil_variable *note_absence(cloner *job, mil_variable *source) {
    *(bool *)job->context |= source->value && !source->value->data;
    return NULL;
}

static bool evaluate(mil_program *scratch, void *elements, error_info *error) {
    cpu_program *loaded = NULL;
    cpu_binding *binding = NULL;
    bool has_run = cpu_program_create(scratch, &limits, &loaded, error) &&
                   cpu_bind(loaded, 0, &elements, &binding, error) && cpu_eval(binding, error);
    if (binding)
        cpu_unbind(binding);
    cpu_program_free(loaded);
    return has_run;
}

bool constants_compute(mil_program *program, const mil_function *function, mil_variable *variable,
                       error_info *error) {
    if (variable->value)
        return true;
    bool is_absent = false;
    mil_program *scratch = mil_program_new(program->file_name);
    cloner job = clone_start(scratch, function, note_absence, &is_absent);
    clone_add_output(&job, clone_variable(&job, variable));
    mil_function *alone = clone_finish(&job);
    scratch->functions = &alone;
    scratch->function_count = 1;
    void *elements;
    mil_value *value = is_absent ? constants_absent(program, &variable->type)
                                 : mil_tensor_new(program, &variable->type, &elements);
    bool is_known = is_absent || evaluate(scratch, elements, error);
    mil_program_free(scratch);
    if (is_known)
        variable->value = value;
    return is_known;
}
