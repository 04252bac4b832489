/* The constants of an ANE part: compressed in a form that the target takes, or else computed. */
#pragma once

#include "daemon/import/excerpts/clone.h"
#include "daemon/import/target/rules.h"

typedef struct {
    const target *chip;
    const mil_function *source;
    bool skips_weights;
} weight_request;

/* Writes what stands for a derived constant in the part that is being made. NULL if it fails. */
mil_variable *weights_for_ane(cloner *copier, mil_variable *constant, const weight_request *wanted,
                              error_info *error);
