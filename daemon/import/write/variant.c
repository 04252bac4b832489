#include "daemon/import/write/variant.h"

#include <stdio.h>

#include "daemon/engine/variant.h"
#include "daemon/import/passes/cost.h"
#include "daemon/import/write/describe.h"
#include "daemon/import/write/programs.h"
#include "daemon/import/write/weight_plan.h"
#include "daemon/mil/text/print.h"
#include "daemon/os/files.h"

typedef struct {
    normal_program *normal;
    const char *source_folder;
    error_info *error;
} writing;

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

/* Writes model.mil and its weight files, and adds the size of its constants to *weight_bytes. */
static bool write_model(const writing *job, const part_program *unit, const char *folder,
                        uint64_t *weight_bytes) {
    mil_program text = {.version = job->normal->program->version, .function_count = unit->count};
    text.functions =
        arena_allocate(&job->normal->program->arena, unit->count, sizeof *text.functions);
    for (size_t i = 0; i < unit->count; i++)
        text.functions[i] = unit->functions[i]->function;
    weight_plan weights;
    if (!weights_plan(job->normal, &text, unit->on_ane, &weights, job->error))
        return false;
    *weight_bytes += weights.weight_bytes;
    return write_text(&text, folder, job->error) &&
           weights_write(&weights, job->source_folder, folder, job->error);
}

static bool write_description(const writing *job, const Aneb__VariantDescription *description,
                              const char *folder) {
    size_t size = aneb__variant_description__get_packed_size(description);
    uint8_t *bytes = arena_allocate(&job->normal->program->arena, size, 1);
    aneb__variant_description__pack(description, bytes);
    path_buffer path;
    return file_write(path_join(path, folder, VARIANT_DESCRIPTION_FILE), bytes, size, job->error);
}

/* Leaves the description for the caller to finish and write. */
static bool write_program(const writing *job, const part_program *unit, const char *folder,
                          Aneb__VariantDescription *description) {
    mil_program *program = job->normal->program;
    aneb__variant_description__init(description);
    for (size_t i = 0; i < unit->count; i++)
        ARENA_APPEND(&program->arena, description->functions, description->n_functions,
                     describe_function(program, unit->functions[i]));
    path_buffer path;
    return write_model(job, unit, path_join(path, folder, VARIANT_PROGRAM_FOLDER),
                       &description->weight_bytes);
}

bool variant_write_plain(normal_program *normal, const char *source_folder, const char *folder,
                         error_info *error) {
    mil_program *program = normal->program;
    writing job = {normal, source_folder, error};
    part_program whole = {.on_ane = false};
    for (size_t i = 0; i < program->function_count; i++)
        ARENA_APPEND(&program->arena, whole.functions, whole.count, &normal->ports[i]);
    Aneb__VariantDescription description;
    if (!write_program(&job, &whole, folder, &description))
        return false;
    for (size_t i = 0; i < program->function_count; i++) {
        split_part part = {.ports = normal->ports[i]};
        for (size_t j = 0; j < part.ports.function->body.operation_count; j++)
            part.flops += cost_flops(part.ports.function->body.operations[j]);
        Aneb__VariantFunction *function = description.functions[i];
        ARENA_APPEND(&program->arena, function->parts, function->n_parts,
                     describe_part(program, NULL, &part));
    }
    describe_program(normal, &description);
    return write_description(&job, &description, folder);
}

static bool describe_split(const split_plan *plan, program_list *programs,
                           Aneb__VariantDescription *out, error_info *error) {
    mil_program *program = plan->normal->program;
    for (const split_function *each = plan->functions;
         each < plan->functions + program->function_count; each++) {
        Aneb__VariantFunction *function = describe_function(program, each->ports);
        function->ane_share = each->ane_share;
        for (size_t i = 0; i < each->part_count; i++) {
            Aneb__VariantPart *part = describe_part(program, plan, &each->parts[i]);
            if (each->part_count > 1)
                each->parts[i].ports.function->name =
                    arena_format(&program->arena, "%s_%zu", function->name, i + 1);
            else if (program->function_count > 1)
                each->parts[i].ports.function->name =
                    arena_format(&program->arena, "%s_1", function->name);
            if (!programs_add(&program->arena, programs, &each->parts[i], part, error))
                return false;
            ARENA_APPEND(&program->arena, function->parts, function->n_parts, part);
        }
        ARENA_APPEND(&program->arena, out->functions, out->n_functions, function);
    }
    return true;
}

bool variant_write_split(const split_plan *plan, const char *source_folder, const char *folder,
                         error_info *error) {
    mil_arena *arena = &plan->normal->program->arena;
    writing job = {plan->normal, source_folder, error};
    Aneb__VariantDescription description = ANEB__VARIANT_DESCRIPTION__INIT;
    program_list programs = {0};
    if (!describe_split(plan, &programs, &description, error))
        return false;
    bool has_ane_part = programs.count > 1 || (programs.count == 1 && programs.programs[0].on_ane);
    for (size_t i = 0; has_ane_part && i < programs.count; i++) {
        const char *path = arena_format(arena, "%s/parts/%zu", folder, i);
        Aneb__VariantDescription inner;
        if (!write_program(&job, &programs.programs[i], path, &inner) ||
            !write_description(&job, &inner, path))
            return false;
        description.weight_bytes += inner.weight_bytes;
        ARENA_APPEND(arena, description.programs, description.n_programs,
                     programs.programs[i].on_ane ? ANEB__DEVICE__DEVICE_ANE
                                                 : ANEB__DEVICE__DEVICE_CPU);
    }
    describe_program(plan->normal, &description);
    describe_assumptions(plan, &description);
    return write_description(&job, &description, folder);
}

bool variant_write_parts(const split_plan *plan, const split_function *function,
                         const char *source_folder, const char *folder, error_info *error) {
    writing job = {plan->normal, source_folder, error};
    uint64_t weight_bytes = 0;
    for (size_t i = 0; i < function->part_count; i++) {
        const split_part *part = &function->parts[i];
        const port_list *ports = &part->ports;
        const char *path =
            arena_format(&plan->normal->program->arena, "%s/%0*zu-%s", folder,
                         function->part_count < 100 ? 2 : 4, i + 1, part->on_ane ? "ane" : "cpu");
        if (!write_model(&job, &(part_program){part->on_ane, 1, &ports}, path, &weight_bytes))
            return false;
    }
    return true;
}
