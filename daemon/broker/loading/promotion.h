/* With device auto, shapes that keep coming move from the CPU to the ANE. Each move is a compile
 * that nobody asked for, and a variant in the cache, so both are rationed. */
#pragma once

#include "daemon/broker/loading/family.h"

/* Counts one request for the shapes of `choice`, which `key` names, and compiles them in the
 * background once they have earned it. The result is good until the next call. */
const sighting *promotion_note(family *models, session *client, const selection *choice,
                               const char *key);
