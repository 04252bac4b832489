/* How `aneb doctor --ops` hands its results to a daemon, which may not be running: in a file of the
 * cache, put there by renaming. The first line is the chip, a space and the OS build. Each other is
 * an op, a tab, and "yes", "no" or "rough". The daemon takes it in at its next load on that
 * platform, and removes it. */
#pragma once

#define PROBE_FOLDER "doctor"
#define PROBE_RESULTS_FILE PROBE_FOLDER "/ops.tsv"
