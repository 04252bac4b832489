#include "daemon/broker/loading/verdicts.h"

#include <math.h>
#include <string.h>

#include "daemon/cache/op_verdicts.h"

static bool is_about(const char *fact, const char *kind) {
    size_t length = strcspn(fact, "=");
    return strcspn(kind, "=") == length && strncmp(fact, kind, length) == 0;
}

static const char *find_fact(char *const *facts, size_t count, const char *fact) {
    for (size_t i = 0; i < count; i++) {
        if (is_about(facts[i], fact))
            return facts[i];
    }
    return NULL;
}

static bool contradicts(const char *fact, const Aneb__VariantDescription *split) {
    const char *assumed = find_fact(split->op_verdicts, split->n_op_verdicts, fact);
    if (assumed)
        return strcmp(assumed, fact) != 0;
    return find_fact(split->ane_kinds, split->n_ane_kinds, fact) && !strstr(fact, "=yes");
}

bool verdicts_adopt(cache *store, const char *platform, const char *program_id,
                    const Aneb__VariantDescription *split, selection *choice) {
    name_list facts = {0};
    size_t known = choice->verdicts.count;
    cache_list_op_verdicts(store, platform, program_id, &facts);
    for (size_t i = 0; i < facts.count; i++) {
        /* One for this program alone follows the machine's, and outranks it. */
        bool is_outranked = i + 1 < facts.count && is_about(facts.names[i], facts.names[i + 1]);
        if (!is_outranked && contradicts(facts.names[i], split) &&
            !find_fact(choice->verdicts.names, choice->verdicts.count, facts.names[i]))
            names_add(&choice->verdicts, facts.names[i]);
    }
    names_free(&facts);
    return choice->verdicts.count > known;
}

/* The one with the most work, or NULL. */
static const Aneb__Part *largest_part(const Aneb__VariantFunction *function, Aneb__Device unit) {
    const Aneb__Part *largest = NULL;
    for (size_t i = 0; i < function->n_parts; i++) {
        const Aneb__Part *part = function->parts[i]->facts;
        if (part && part->device == unit && (!largest || part->flops > largest->flops))
            largest = part;
    }
    return largest;
}

bool verdicts_check_parts(const Aneb__VariantFunction *function, error_info *error) {
    const Aneb__Part *on_cpu = largest_part(function, ANEB__DEVICE__DEVICE_CPU);
    return largest_part(function, ANEB__DEVICE__DEVICE_ANE) ||
           FAIL(error, CODE_REFUSED, "%s", on_cpu ? on_cpu->reason : "the split has no parts");
}

bool verdicts_describe_auto(const Aneb__VariantFunction *function, error_info *out) {
    const Aneb__Part *on_cpu = largest_part(function, ANEB__DEVICE__DEVICE_CPU);
    if (!on_cpu)
        error_set(out, CODE_REFUSED,
                  "Device auto would look for the op to blame, and run that on the CPU");
    else if (!largest_part(function, ANEB__DEVICE__DEVICE_ANE))
        error_set(out, CODE_REFUSED, "Device auto would run it on the CPU: %s", on_cpu->reason);
    else
        error_set(out, CODE_REFUSED,
                  "Device auto would split it, with %.1f%% of the arithmetic on the ANE: %s",
                  floor(1000 * function->ane_share) / 10, on_cpu->reason);
    return on_cpu;
}
