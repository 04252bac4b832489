/* The thread that gives second opinions, at low priority. It repeats on the CPU the first real eval
 * of each function that the broker asks about. These calls need the worker's lock. */
#pragma once

#include "daemon/worker/placements/placement.h"

void opinions_start(void);

/* A step is starting. Returns a sample for it to fill, if it is to get a second opinion. */
struct engine_sample *opinions_want(placement *subject, size_t function);

/* Takes the sample back once the step is over, whether or not it was finished. */
void opinions_submit(placement *subject, size_t function, struct engine_sample *sample,
                     bool is_finished);

/* Runs every function of a loaded trial program on made-up inputs. The command fails with
 * CODE_REFUSED if any gives wrong numbers. */
void opinions_examine(uint64_t command_id, uint32_t placement_id);
