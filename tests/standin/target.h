/* The machines that the stand-in can be, from published probes of real ones. The importer has a
 * table of its own; were the two to share anything, no test of it could fail. */
#pragma once

#include "tests/standin/cf.h"
#include "tests/standin/controls.h"

typedef struct {
    const char *name;
    int chip;  /* 2 for an M2. */
    int macos; /* The major version. */
    const char *processor;
    const char *architecture;
    const char *os_build;
    const char *refused_ops;     /* Beside those that every target refuses. */
    const char *missing_methods; /* These two lists have commas between their words. */
    int64_t longest_side;        /* Of a tensor's height and width. */
    int64_t kernel_height;
    int64_t kernel_width;
} machine;

/* The one that the control `target` names. */
const machine *target_machine(const controls *given);

/* Whether it refuses the op in every form that has been tried on it. */
bool target_lacks_op(const machine *target, const char *name);

/* What sysctl's machdep.cpu.brand_string is on a Mac. The engine finds it by name. */
EXPORTED const char *processor_name(void);
