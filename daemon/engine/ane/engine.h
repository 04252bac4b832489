/* What the `ane` engine tells beyond the engine table. */
#pragma once

#include "daemon/engine/engine.h"

/* "client" or "in-memory", once the engine is open. */
const char *ane_route_name(void);
