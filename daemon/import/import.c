#include "daemon/import/import.h"

#include <stdio.h>
#include <unistd.h>

#include "daemon/engine/variant.h"
#include "daemon/import/passes/half_form.h"
#include "daemon/import/read/source.h"
#include "daemon/import/write/weight_plan.h"
#include "daemon/mil/print.h"
#include "daemon/mil/weights.h"
#include "daemon/os/files.h"
#include "import.pb-c.h"
#include "proto/port.h"

enum {
    MOST_WARNINGS = 32 /* They travel in every reply to a load. */
};

static bool write_text(const mil_program *program, const char *folder, error_info *error) {
    path_buffer path;
    if (!folder_create(folder, error))
        return false;
    FILE *file = fopen(path_join(path, folder, VARIANT_TEXT_FILE), "wxe");
    if (!file)
        return FAIL_SYSTEM(error, "cannot write %s", path);
    mil_print(program, file);
    bool failed = ferror(file);
    return (fclose(file) == 0 && !failed) || FAIL_SYSTEM(error, "cannot write %s", path);
}

static Aneb__VariantPort *describe_port(mil_program *program, const port_list *list,
                                        const function_port *port) {
    Aneb__VariantPort *out = arena_allocate(&program->arena, 1, sizeof *out);
    aneb__variant_port__init(out);
    out->port = port_message(program, port->name, port->role, port->takes, port_type(list, port));
    out->symbol = (char *)(port->input ? port->input_symbol : port->output_symbol);
    if (port->input && port->output_symbol)
        out->next_symbol = (char *)port->output_symbol;
    return out;
}

static Aneb__VariantFunction *describe_function(mil_program *program, const port_list *list) {
    Aneb__VariantFunction *out = arena_allocate(&program->arena, 1, sizeof *out);
    aneb__variant_function__init(out);
    out->name = (char *)list->function->name;
    for (size_t i = 0; i < list->count; i++)
        ARENA_APPEND(&program->arena, out->ports, out->n_ports,
                     describe_port(program, list, &list->ports[i]));
    return out;
}

static bool write_description(const normal_program *normal, const weight_plan *weights,
                              const char *folder, error_info *error) {
    mil_program *program = normal->program;
    Aneb__VariantDescription description = ANEB__VARIANT_DESCRIPTION__INIT;
    for (size_t i = 0; i < program->function_count; i++)
        ARENA_APPEND(&program->arena, description.functions, description.n_functions,
                     describe_function(program, &normal->ports[i]));
    error_info refusal = {0};
    if (normal->cpu.count > 0)
        refusal_describe(&normal->cpu, CODE_REFUSED, &refusal);
    description.cpu_refusal = refusal.message;
    description.warnings = (char **)normal->warnings;
    description.n_warnings =
        normal->warning_count < MOST_WARNINGS ? normal->warning_count : MOST_WARNINGS;
    description.weight_bytes = weights->weight_bytes;
    size_t size = aneb__variant_description__get_packed_size(&description);
    uint8_t *bytes = arena_allocate(&program->arena, size, 1);
    aneb__variant_description__pack(&description, bytes);
    path_buffer path;
    return file_write(path_join(path, folder, VARIANT_DESCRIPTION_FILE), bytes, size, error);
}

static bool write_variant(normal_program *normal, const char *source_folder, const char *folder,
                          error_info *error) {
    path_buffer full;
    path_buffer half;
    path_join(full, folder, VARIANT_PROGRAM_FOLDER);
    path_join(half, folder, VARIANT_HALF_FOLDER);
    weight_plan weights;
    if (!weights_plan(normal, &weights, error) || !write_text(normal->program, full, error) ||
        !weights_write(&weights, source_folder, full, error) ||
        !write_description(normal, &weights, folder, error))
        return false;
    if (!half_form_exists(normal))
        return true;
    half_form_apply(normal);
    return write_text(normal->program, half, error) && weights_link(&weights, full, half, error);
}

bool import_variant(const char *program_folder, const char *variant_folder,
                    const normal_options *options, size_t max_operations, error_info *error) {
    path_buffer path;
    bool is_package = access(path_join(path, program_folder, MAIN_FILE_MLMODEL), F_OK) == 0;
    const char *name = is_package ? MAIN_FILE_MLMODEL : MAIN_FILE_MIL;
    mil_program *program;
    if (!source_read(path_join(path, program_folder, name), name,
                     is_package ? SOURCE_MLMODEL : SOURCE_MIL, max_operations, &program, error))
        return false;
    normal_program normal;
    bool imported = mil_weights_map(program, program_folder, error) &&
                    normalise(program, options, &normal, error) &&
                    write_variant(&normal, program_folder, variant_folder, error);
    mil_program_free(program);
    return imported;
}
