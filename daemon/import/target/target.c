#include "daemon/import/target/target.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/import/passes/operands.h"
#include "daemon/os/table.h"

enum {
    NEWEST_GENERATION = 5,
    MOST_HASHED_ELEMENTS = 2 * MIL_MAX_RANK
};

static const int releases[] = {13, 14, 15, 26, 27};

bool target_parse(const char *name, mil_arena *arena, target *out, error_info *error) {
    for (int generation = 1; generation <= NEWEST_GENERATION; generation++) {
        for (size_t i = 0; i < sizeof releases / sizeof *releases; i++) {
            char known[sizeof "m2147483647-macos2147483647"];
            snprintf(known, sizeof known, "m%d-macos%d", generation, releases[i]);
            if (strcmp(name, known) != 0)
                continue;
            *out = (target){name, generation, releases[i], .learned.arena = arena};
            out->follows[COLUMN_M2_MACOS14] = releases[i] < 27;
            out->follows[COLUMN_M2_MACOS27] = generation < 4 && releases[i] > 14;
            out->follows[COLUMN_M4_MACOS27] = generation > 2;
            return true;
        }
    }
    return FAIL(error, CODE_INVALID_ARGUMENT,
                "there is no target \"%.40s\"; those that were probed are m2-macos14, m2-macos27 "
                "and m4-macos27, and any of m1 to m5 goes with macos13, 14, 15, 26 or 27",
                name);
}

const char *verdict_name(op_verdict verdict) {
    return verdict == VERDICT_YES ? "yes" : verdict == VERDICT_ROUGH ? "rough" : "no";
}

void target_learn(target *chip, const char *fact) {
    size_t length = strcspn(fact, "=");
    if (fact[length])
        *names_slot(&chip->learned, arena_string(chip->learned.arena, fact, length)) =
            (void *)(fact + length + 1);
}

static op_verdict learned_or(const target *chip, const char *kind, op_verdict otherwise) {
    const char *name = names_find(&chip->learned, kind, strlen(kind));
    for (op_verdict verdict = 0; name && verdict < VERDICT_UNKNOWN; verdict++) {
        if (strcmp(name, verdict_name(verdict)) == 0)
            return verdict;
    }
    return otherwise;
}

op_verdict target_verdict_on_name(const target *chip, const char *name) {
    return learned_or(chip, name, target_probed(chip, name));
}

op_verdict target_verdict(const target *chip, const mil_operation *operation) {
    char kind[KIND_SIZE];
    op_verdict verdict = target_verdict_on_name(chip, operation->name);
    if (verdict != VERDICT_YES || chip->learned.count == 0)
        return verdict;
    return learned_or(chip, operation_kind(operation, kind), verdict);
}

bool operation_is_unary(const mil_operation *operation) {
    return operation_among(
        operation, " abs atan ceil clamped_relu clip cos elu erf exp exp2 floor gelu inverse "
                   "leaky_relu linear_activation log relu relu6 round rsqrt scaled_tanh sigmoid "
                   "sigmoid_hard sign silu sin softplus softsign sqrt square tanh threshold "
                   "thresholded_relu ");
}

static uint64_t mix(uint64_t hash, uint64_t number) {
    return (hash ^ number ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Floats are weights or factors, on which no compile turns. */
static uint64_t hash_operand(uint64_t hash, const mil_variable *variable) {
    const mil_type *type = &variable->type;
    hash = mix(mix(hash, type->dtype), mil_is_constant(variable));
    for (size_t axis = 0; axis < type->rank; axis++)
        hash = mix(hash, (uint64_t)type->shape[axis]);
    const mil_value *value = variable->is_derived ? NULL : variable->value;
    if (mil_value_string(value))
        return mix(hash, table_key(mil_value_string(value)));
    if (!value || !value->data || mil_dtype_is_float(type->dtype) || type->dtype == MIL_STRING)
        return hash;
    for (size_t i = 0; i < mil_type_count(type) && i < MOST_HASHED_ELEMENTS; i++)
        hash = mix(hash, (uint64_t)mil_value_integer(value, i));
    return hash;
}

const char *operation_kind(const mil_operation *operation, char out[KIND_SIZE]) {
    uint64_t sum = 0; /* So that the order of the arguments does not count. */
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_argument *argument = &operation->arguments[i];
        uint64_t hash = table_key(argument->name);
        for (size_t j = 0; j < argument->count; j++)
            hash = hash_operand(hash, argument->variables[j]);
        sum += hash;
    }
    if (operation_is_unary(operation))
        snprintf(out, KIND_SIZE, "%s", operation->name);
    else
        snprintf(out, KIND_SIZE, "%.48s:%016" PRIx64, operation->name, sum);
    return out;
}

/* 13 on an M1, and 15 on an M3 and an M5; nobody has measured an M2. */
int64_t target_most_taps(const target *chip, bool is_width) {
    return !is_width ? TARGET_TALLEST_WINDOW : chip->generation < 3 ? 13 : 15;
}
