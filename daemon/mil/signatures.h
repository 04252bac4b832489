/* The arguments that each MIL op has in any opset up to ios18, and their defaults. Most are
 * optional, so without this a misspelt one would be passed over and give a wrong answer. */
#pragma once

#include <stdbool.h>

enum {
    MIL_WORD_SIZE = 32
};

typedef struct {
    char name[MIL_WORD_SIZE];
    /* "true", "-1", "1e-5" or "valid", or "[0,0]" for each spatial axis. Empty if it has none. */
    char fallback[MIL_WORD_SIZE];
    /* From this opset on, Apple's converter always writes the argument, and its parser may insist
     * on it. 0 if it never does. */
    int written_since;
} mil_parameter;

/* The op's parameters, for the calls below. NULL if MIL has no such op. */
const char *mil_signature(const char *operation);

/* Reads one parameter, and moves *signature past it. False at the end. */
bool mil_next_parameter(const char **signature, mil_parameter *out);

bool mil_find_parameter(const char *signature, const char *name, mil_parameter *out);

/* The default, or its first element, with true as 1. */
double mil_default_number(const mil_parameter *parameter);

/* Writes the names, with spaces between, and returns `out`. */
const char *mil_signature_names(const char *signature, char *out, unsigned size);
