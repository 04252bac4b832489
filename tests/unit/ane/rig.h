/* Drives the ane engine on the stand-in, in a folder of the test's own. Each test is a process. */
#pragma once

#include "daemon/engine/engine.h"
#include "proto/system/iosurface.h"
#include "tests/unit/unit.h"

#define REQUIRE(call) ck_assert_msg(call, "%s", rig_error.message)
#define REQUIRE_FAILURE(call, wanted_code, fragment)                                               \
    do {                                                                                           \
        ck_assert(!(call));                                                                        \
        rig_expect_error(wanted_code, fragment);                                                   \
    } while (0)

enum {
    RIG_MAX_TENSORS = 6,
    RIG_ELEMENTS = 3 * 21 /* Of every port in these tests' programs. */
};

typedef struct {
    size_t count;
    engine_tensor wanted[RIG_MAX_TENSORS];
    iosurface surfaces[RIG_MAX_TENSORS];
    engine_binding *binding;
} rig_binding;

extern error_info rig_error;
extern engine_info rig_info; /* From rig_open(). */

/* A checked fixture. */
void rig_set_up(void);
void rig_tear_down(void);

void rig_expect_error(error_code code, const char *fragment);

/* Replaces the control file. */
void rig_control(const char *controls);
int64_t rig_counter(const char *name);
void rig_remove(const char *name); /* From the rig's folder. */

bool rig_open(bool in_memory);

/* Writes a variant whose functions are `text`, in which T is tensor<fp16, [3, 21]> and F the same
 * in fp32. It lasts until the test's end. */
const variant *rig_variant(const char *name, const char *text);

/* Loads it as a worker does: compiling if asked to. */
bool rig_load(const variant *source, engine_program **out);

void rig_bind(engine_program *program, const variant *source, size_t function, rig_binding *out);
void rig_unbind(rig_binding *bound);

/* Element i of a tensor is `first + step * i`. */
void rig_write(const rig_binding *bound, size_t tensor, float first, float step);
void rig_expect(const rig_binding *bound, size_t tensor, float first, float step);
