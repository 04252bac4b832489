/* IOSurface, on System V shared memory, which has the same life: a segment that is marked for
 * removal can still be found by its number from any process, until the last one lets go or dies. */
#pragma once

#include "tests/standin/cf.h"

typedef struct __IOSurface *IOSurfaceRef; // NOLINT(bugprone-reserved-identifier): Apple's name.

EXPORTED IOSurfaceRef IOSurfaceCreate(cf_value *properties);
EXPORTED IOSurfaceRef IOSurfaceLookup(uint32_t id);
EXPORTED void *IOSurfaceGetBaseAddress(IOSurfaceRef surface);
EXPORTED size_t IOSurfaceGetAllocSize(IOSurfaceRef surface);
EXPORTED uint32_t IOSurfaceGetID(IOSurfaceRef surface);
EXPORTED int IOSurfaceLock(IOSurfaceRef surface, uint32_t options, uint32_t *seed);
EXPORTED int IOSurfaceUnlock(IOSurfaceRef surface, uint32_t options, uint32_t *seed);
