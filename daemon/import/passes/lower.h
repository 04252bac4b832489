/* Takes out what is Core ML's business and no engine's: classifiers, states and buffers. */
#pragma once

#include "daemon/import/passes/ports.h"

/* A classifier returns its probabilities in place of its label and its dict. */
bool lower_classifier(const mil_program *program, mil_function *function, error_info *error);

/* A state becomes an input and, if it is written, a further output. A buffer becomes a tensor. */
bool lower_states_and_buffers(mil_program *program, port_list *ports, error_info *error);
