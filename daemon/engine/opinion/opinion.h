/* A second opinion: each of a sample's parts is repeated on the cpu engine, from the inputs that
 * the device had. So no error carries over from one part to the next, and the part can be named. */
#pragma once

#include "daemon/engine/opinion/sample.h"

typedef enum {
    OPINION_RIGHT,
    OPINION_WRONG,
    OPINION_BAD_SAMPLE, /* Another eval may tell. */
    OPINION_IMPOSSIBLE, /* The CPU cannot run a part, or not within the limits. */
} opinion;

/* Works on the calling thread alone, in at most `most_bytes`, and spoils the sample's inputs.
 * Unless the numbers are right, `reason` says why, with no tensor's values. It calls
 * `show_progress` between ops. */
opinion opinion_form(engine_sample *sample, uint64_t most_bytes, void (*show_progress)(void),
                     error_info *reason);
