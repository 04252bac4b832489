/* What other projects have found the Neural Engine to refuse or to get wrong. None of it is
 * documented by Apple, so it only ever warns: Apple's compiler decides. */
#pragma once

#include "daemon/mil/mil.h"

typedef enum {
    EFFECT_REFUSED,
    EFFECT_WRONG,  /* Wrong numbers, and no error. */
    EFFECT_HANDLED /* It would be one of those, but aneb works around it. */
} constraint_effect;

typedef enum {
    EVIDENCE_CONFIRMED, /* By two projects or more. */
    EVIDENCE_SINGLE,
    EVIDENCE_DISPUTED
} constraint_evidence;

/* Where an op stands, for the rules that look beyond it. */
typedef struct {
    const mil_program *program;
    const mil_function *function;
    const bool *is_output; /* By variable index. */
    const bool *is_read;
    size_t blob_count; /* Of constants in weight files that the function has used so far. */
} constraint_site;

typedef bool operation_test(const mil_operation *operation);
typedef bool site_test(const mil_operation *operation, const constraint_site *site);
typedef bool function_test(const constraint_site *site);

/* A rule applies to each op that is among `operations` and passes the tests, any of which may be
 * NULL. One with a `test_function` applies to the function as a whole instead. */
typedef struct {
    const char *name; /* Stays the same from release to release. */
    constraint_effect effect;
    constraint_evidence evidence;
    const char *operations; /* Names, each with a space on both sides. */
    operation_test *test;
    site_test *test_site;
    function_test *test_function;
    const char *message;
    const char *cure;
    bool before_rewrites; /* It looks at the program as it was read. */
} constraint;

extern const constraint constraints[];
extern const size_t constraint_count;

bool constraint_holds(const constraint *rule, const mil_operation *operation,
                      const constraint_site *site);

/* Constants in weight files that the op itself holds. */
size_t constraint_count_blobs(const mil_operation *operation);

/* Whether the name is in a list like a rule's `operations`. */
bool constraint_names_hold(const char *names, const char *name);

/* The tests, from constraint_tests.c. */
operation_test has_unknown_size, computes_in_fp32, has_high_rank, has_empty_axis, has_long_axis,
    has_bf16, has_three_spatial_axes, has_wide_kernel, has_kernel_too_wide_for_m1,
    has_batched_runtime_weights, has_bias, has_mask, has_long_sum, has_subnormal_factor,
    slices_last_axis, has_long_softmax, has_unsigned_or_4_bit_weights;
site_test passes_most_blobs, is_only_output, has_output_that_is_read;
function_test is_purely_elementwise, has_new_dialect, has_unaligned_port, has_fp32_port;
