/* Shapes that depend on values. The ops that have them move into the block of a `varying` op, whose
 * own results have fixed shapes. So ports, parts and lanes never meet a shape that changes. */
#pragma once

#include "daemon/import/passes/ports.h"

/* Types must have been inferred. An output whose shape varies gets room for its largest, and a
 * further port for its true one. */
void varying_enclose(mil_program *program, port_list *ports);
