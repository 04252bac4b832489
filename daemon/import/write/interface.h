/* A function's declared interface, as the JSON that clients get. See docs/models.md. */
#pragma once

#include <jansson.h>

#include "daemon/import/passes/ports.h"

json_t *interface_json(const mil_program *program, const port_list *ports);

/* The same in the program's arena. It travels in every reply to a load, so one that is too long for
 * that is "", as is one that declares nothing. */
const char *interface_text(mil_program *program, const port_list *ports);
