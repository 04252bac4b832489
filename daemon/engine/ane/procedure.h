/* A function as the Neural Engine knows it. Its symbols come in an order of Apple's choosing, so
 * each tensor is found by name in the loaded model's attributes. */
#pragma once

#include "daemon/engine/ane/model.h"
#include "daemon/engine/engine.h"

enum {
    SYMBOL_DROPPED = -1 /* An input that the compiler found no use for. */
};

typedef struct {
    int64_t symbol; /* The index to put in a request. */
    engine_tensor wanted;
} procedure_tensor;

typedef struct {
    const variant_function *function;
    int64_t id;
    procedure_tensor *tensors; /* One for each of the function's. */
} procedure;

/* Refuses ports that no request could carry, which spares Apple's compiler a failure. */
bool procedures_check(const variant *source, error_info *error);

/* Makes one procedure for each function. The caller frees them even after a failure. */
bool procedures_read(const apple_model *model, const variant *source, procedure **out,
                     error_info *error);
void procedures_free(procedure *procedures, size_t count);
