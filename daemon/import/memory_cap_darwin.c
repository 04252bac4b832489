#include "daemon/import/memory_cap.h"

/* macOS has no limit that fails an allocation. The limits on ops and on the size of a model, and
 * the budget for decoding, bound the memory there. */
void memory_cap(uint64_t bytes) {
    (void)bytes;
}
