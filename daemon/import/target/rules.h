/* Why a target may not be given an op. The planner and `aneb check` both go by these. None of it is
 * documented by Apple: it is what other projects have measured. */
#pragma once

#include "daemon/import/target/target.h"

typedef enum {
    EFFECT_REFUSED, /* By Apple's compiler, which is therefore safe to ask. */
    EFFECT_CRASH,   /* Of that compiler, which the whole machine shares. */
    EFFECT_WRONG,   /* Wrong numbers, and no error. */
    EFFECT_RISK     /* Wrong numbers for some values only, so the op stays and check warns. */
} rule_effect;

typedef enum {
    EVIDENCE_CONFIRMED, /* On two machines or more. */
    EVIDENCE_SINGLE,
    EVIDENCE_DISPUTED
} rule_evidence;

typedef bool rule_test(const target *chip, const mil_operation *operation);

/* A rule holds for an op that is among `operations`, if those are given, and passes the test. */
typedef struct {
    const char *name; /* Stays the same from release to release. */
    rule_effect effect;
    rule_evidence evidence;
    const char *operations; /* For operation_among(). */
    rule_test *test;
    const char *message;
    const char *cure;
    const char *source; /* A repository on GitHub. */
} target_rule;

/* The first rule that keeps the op off the Neural Engine, or NULL. */
const target_rule *target_objection(const target *chip, const mil_operation *operation);

/* The first rule with that effect that holds for the op, or NULL. */
const target_rule *target_rule_with(const target *chip, const mil_operation *operation,
                                    rule_effect effect);

/* Whether the variable is a bool that the Neural Engine can make, and so read. */
bool target_makes_bool(const target *chip, const mil_variable *variable);

/* Whether it has float32 anywhere but in such a cast as the next. */
bool operation_has_fp32(const mil_operation *operation);

/* A cast of a float32 input to float16, or the reverse. In an ANE part the worker does these. */
bool operation_is_port_cast(const mil_operation *operation);
