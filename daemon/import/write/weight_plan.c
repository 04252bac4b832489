#include "daemon/import/write/weight_plan.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/mil/blob.h"
#include "daemon/mil/mapping.h"
#include "daemon/mil/names.h"

enum {
    LARGEST_INLINE_BYTES = 1024,
    LARGEST_SHARED_FILE = 1000000000,
    FIRST_OPSET_WITH_INT32_BLOBS = 18,
    /* Overlapping records grow when each is written on its own. Real ones never overlap. */
    MOST_GROWTH = 4,
    GROWTH_ALLOWANCE_BYTES = 1 << 20
};

typedef struct {
    mil_arena *arena;
    weight_plan *plan;
    int opset_version;
    bool merges;        /* All goes into the file for inline constants. */
    name_table sources; /* mil_weight_file by path. */
    name_table files;   /* planned_file by the source's path; by "" for inline constants. */
    name_table records; /* The first mil_value of each record. */
} planning;

static planned_file *file_for(planning *state, const char *path) {
    void **slot = names_slot(&state->files, path);
    if (*slot)
        return *slot;
    planned_file *file = arena_allocate(state->arena, 1, sizeof *file);
    file->path = arena_format(state->arena, "weights/weight%zu.bin", state->plan->file_count);
    file->source = names_find(&state->sources, path, strlen(path));
    file->is_rewritten = !*path || (file->source && file->source->fault);
    file->size = sizeof(blob_header);
    ARENA_APPEND(state->arena, state->plan->files, state->plan->file_count, file);
    *slot = file;
    return file;
}

static void add_record(planning *state, planned_file *file, mil_value *value) {
    size_t bytes = mil_type_bytes(&value->type);
    state->plan->weight_bytes += bytes;
    file->is_absent |= !value->data;
    ARENA_APPEND(state->arena, file->values, file->value_count, value);
    if (!file->is_rewritten)
        return;
    value->blob_offset = (file->size + BLOB_ALIGNMENT - 1) / BLOB_ALIGNMENT * BLOB_ALIGNMENT;
    file->size = value->blob_offset + sizeof(blob_record) + bytes;
}

static bool moves_to_file(const planning *state, const mil_type *type) {
    bool is_wide_integer = type->dtype == MIL_INT32 || type->dtype == MIL_UINT32;
    return blob_type(type->dtype) && mil_type_bytes(type) > LARGEST_INLINE_BYTES &&
           (!is_wide_integer || state->opset_version >= FIRST_OPSET_WITH_INT32_BLOBS);
}

static const char *source_path(const mil_value *value) {
    return value->blob_path ? value->blob_path : "";
}

static bool lies_in_file(const planning *state, const mil_value *value) {
    return value->blob_path || moves_to_file(state, &value->type);
}

/* Values that are the same bytes of one file, or of memory, share a record. */
static const char *record_key(planning *state, const mil_value *value) {
    uint64_t place = value->blob_path ? value->blob_offset : (uintptr_t)value->data;
    return arena_format(state->arena, "%" PRIu64 " %d %zu %s", place, (int)value->type.dtype,
                        mil_type_count(&value->type), source_path(value));
}

/* The variable gets a copy of its value, which another variable may share. */
static void place(planning *state, mil_variable *variable) {
    const mil_value *original = variable->value;
    if (!lies_in_file(state, original)) {
        bool is_weight = original->type.dtype != MIL_STRING;
        state->plan->weight_bytes += is_weight ? mil_type_bytes(&original->type) : 0;
        return;
    }
    planned_file *file = file_for(state, state->merges ? "" : source_path(original));
    void **first = names_slot(&state->records, record_key(state, original));
    variable->value = arena_allocate(state->arena, 1, sizeof *variable->value);
    *variable->value = *original;
    variable->value->blob_path = file->path;
    if (*first) {
        variable->value->blob_offset = ((const mil_value *)*first)->blob_offset;
        return;
    }
    *first = variable->value;
    add_record(state, file, variable->value);
}

static bool place_constants(mil_operation *operation, void *state) {
    if (mil_operation_is(operation, "const"))
        place(state, operation->outputs[0]);
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_argument *argument = &operation->arguments[i];
        for (size_t j = 0; j < argument->count; j++) {
            if (!argument->variables[j]->name)
                place(state, argument->variables[j]);
        }
    }
    return true;
}

static bool check_growth(const planned_file *file, error_info *error) {
    if (!file->source || !file->is_rewritten ||
        file->size <= MOST_GROWTH * file->source->mapping->size + GROWTH_ALLOWANCE_BYTES)
        return true;
    return FAIL(error, CODE_INVALID_MODEL,
                "%s is off spec (%s), and its records overlap too much to be corrected; give each "
                "tensor a record of its own",
                file->source->path, file->source->fault);
}

typedef struct {
    planning *state;
    const char *path; /* Of the first file that was met. */
} file_census;

/* A file that holds mostly other things may also be past the size that Apple's compiler takes. */
static void count_file(mil_variable *read, void *context) {
    file_census *census = context;
    if (!read->value || !lies_in_file(census->state, read->value))
        return;
    const char *path = source_path(read->value);
    const mil_weight_file *file = names_find(&census->state->sources, path, strlen(path));
    census->path = census->path ? census->path : path;
    census->state->merges |=
        strcmp(census->path, path) != 0 || (file && file->mapping->size > LARGEST_SHARED_FILE);
}

static bool count_files(mil_operation *operation, void *census) {
    mil_visit_reads(operation, count_file, census);
    return true;
}

bool weights_plan(normal_program *normal, const mil_program *text, bool wants_one_file,
                  weight_plan *out, error_info *error) {
    mil_program *program = normal->program;
    name_table empty = {.arena = &program->arena};
    planning state = {&program->arena, out, 0, false, empty, empty, empty};
    file_census census = {&state};
    *out = (weight_plan){0};
    for (size_t i = 0; i < program->weight_file_count; i++)
        *names_slot(&state.sources, program->weight_files[i]->path) = program->weight_files[i];
    for (size_t i = 0; wants_one_file && i < text->function_count; i++)
        mil_walk(&text->functions[i]->body, count_files, &census);
    for (size_t i = 0; i < text->function_count; i++) {
        state.opset_version = text->functions[i]->opset_version;
        mil_walk(&text->functions[i]->body, place_constants, &state);
    }
    for (size_t i = 0; i < out->file_count; i++) {
        if (!check_growth(out->files[i], error))
            return false;
    }
    return true;
}
