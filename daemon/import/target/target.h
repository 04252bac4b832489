/* A target: a chip's generation and an OS release, with what its Neural Engine takes. */
#pragma once

#include "daemon/mil/mil.h"
#include "daemon/mil/names.h"

#define DEFAULT_TARGET "m4-macos27"

/* The machines whose ops were probed. */
typedef enum {
    COLUMN_M2_MACOS14,
    COLUMN_M2_MACOS27,
    COLUMN_M4_MACOS27,
    COLUMN_COUNT
} target_column;

typedef enum {
    VERDICT_YES,
    VERDICT_NO,
    VERDICT_ROUGH,
    VERDICT_UNKNOWN
} op_verdict;

/* Sizes that every chip is known to take; rules.c names the source of each. */
enum {
    TARGET_MOST_RANK = 5,
    TARGET_MOST_PRODUCT_RANK = 4,
    TARGET_LONGEST_SIDE = 16384, /* The last two axes, and each axis of a matrix product. */
    TARGET_MOST_CHANNELS = 65536,
    TARGET_MOST_CONV_INPUTS = 16384,
    TARGET_MOST_CONV_OUTPUTS = 32768,
    TARGET_TALLEST_WINDOW = 29,
    TARGET_MOST_DILATION = 8,
    TARGET_MOST_PADDING = 16,
    TARGET_LONGEST_SOFTMAX = 8192,
    TARGET_MOST_SOFTPLUS = 10
};

typedef struct {
    const char *name;
    int generation;
    int macos;
    /* A machine that was not probed takes only what all its neighbours do. */
    bool follows[COLUMN_COUNT];
    name_table learned; /* What this machine itself has shown: a verdict's name, by kind. */
} target;

/* Reads a name such as "m3-macos15", and keeps it. */
bool target_parse(const char *name, mil_arena *arena, target *out, error_info *error);

/* Takes "KIND=VERDICT", which then outranks the table. One that is malformed is passed over. */
void target_learn(target *chip, const char *fact);

/* "yes", "no" or "rough"; an op that is unknown is planned as "no". */
const char *verdict_name(op_verdict verdict);

/* What the table says of an op's name. From ops.c. */
op_verdict target_probed(const target *chip, const char *name);

/* The same, after what was learned of that name. */
op_verdict target_verdict_on_name(const target *chip, const char *name);

/* The same, after what was learned of this op's kind. */
op_verdict target_verdict(const target *chip, const mil_operation *operation);

enum {
    KIND_SIZE = 80
};

/* What a verdict from a trial compile is about. An op that treats each element alone is refused
 * whatever its shape, so its kind is its name. For any other, a hash of its types and parameters
 * follows a colon, so that one odd convolution does not ban them all. */
const char *operation_kind(const mil_operation *operation, char out[KIND_SIZE]);

bool operation_is_unary(const mil_operation *operation);

/* Whether large values are spoilt by a slice that starts inside the last axis. */
static inline bool target_spoils_slices(const target *chip) {
    return chip->generation <= 2;
}

/* The most taps of a convolution along the last axis, or along the one before. */
int64_t target_most_taps(const target *chip, bool is_width);
