#include "daemon/import/write/programs.h"

#include "daemon/import/split/stages.h"

enum {
    MOST_PROCEDURES = 128,
    /* A third of the slots that aneb uses. */
    MOST_PROGRAMS = 32
};

static void add_weight(mil_variable *read, void *bytes) {
    *(uint64_t *)bytes += read->value ? mil_type_bytes(&read->type) : 0;
}

static part_program measure(const split_part *part) {
    const mil_block *body = &part->ports.function->body;
    part_program size = {.inputs = body->input_count, .outputs = body->output_count};
    for (size_t i = 0; i < body->operation_count; i++) {
        size.operations += !mil_is_constant(body->operations[i]->outputs[0]);
        mil_visit_reads(body->operations[i], add_weight, &size.weight_bytes);
    }
    return size;
}

/* Symbols are counted across all of a program's functions. */
static bool has_room(const part_program *unit, const part_program *more) {
    return !unit->on_ane ||
           (unit->count < MOST_PROCEDURES && unit->inputs + more->inputs <= STAGE_MOST_SYMBOLS &&
            unit->outputs + more->outputs <= STAGE_MOST_SYMBOLS &&
            unit->operations + more->operations <= STAGE_MOST_OPERATIONS &&
            unit->weight_bytes + more->weight_bytes <= STAGE_MOST_WEIGHT_BYTES);
}

bool programs_add(mil_arena *arena, program_list *list, const split_part *part,
                  Aneb__VariantPart *described, error_info *error) {
    part_program size = measure(part);
    if (part->on_ane && (size.inputs > STAGE_MOST_SYMBOLS || size.outputs > STAGE_MOST_SYMBOLS))
        return FAIL(
            error, CODE_REFUSED,
            "a part has %zu inputs and %zu outputs, and the Neural Engine takes %d of each; "
            "join some with concat, or use device cpu",
            size.inputs, size.outputs, STAGE_MOST_SYMBOLS);
    size_t place = 0;
    while (place < list->count && (list->programs[place].on_ane != part->on_ane ||
                                   !has_room(&list->programs[place], &size)))
        place++;
    if (place == MOST_PROGRAMS)
        return FAIL(error, CODE_REFUSED,
                    "the model needs over %d programs on the Neural Engine; cut it into several "
                    "models, or use device cpu",
                    MOST_PROGRAMS);
    if (place == list->count)
        ARENA_APPEND(arena, list->programs, list->count, (part_program){.on_ane = part->on_ane});
    part_program *unit = &list->programs[place];
    described->program = (uint32_t)place;
    described->function = (uint32_t)unit->count;
    ARENA_APPEND(arena, unit->functions, unit->count, &part->ports);
    unit->inputs += size.inputs;
    unit->outputs += size.outputs;
    unit->operations += size.operations;
    unit->weight_bytes += size.weight_bytes;
    return true;
}
