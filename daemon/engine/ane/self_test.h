/* Programs with known answers, to show that the Neural Engine and our reading of it can be trusted.
 */
#pragma once

#include "daemon/engine/engine.h"

/* Gates the device, so it is the kind of program that is known to work on every chip: a 1x1
 * convolution whose rows need no padding. Its files go under `folder`. */
bool self_test_run(const char *folder, error_info *error);

/* Harder, and checked against another engine: two inputs and three outputs, out of alphabetical
 * order and with padded rows. Both engines must be open. */
bool self_test_against(const engine *reference, const char *folder, error_info *error);
