/* The file that the soak's conductor and its clients share. It is mapped, so a client's counts
 * outlive its being killed. ledger.py has the same layout. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum {
    LEDGER_STATUSES = 32
};

typedef struct {
    /* From the conductor. */
    _Atomic int64_t broker_pid; /* 0 from just before it is killed. */
    _Atomic int64_t is_ending;  /* The faults have stopped: prove that all works, and exit. */
    /* Sessions that began before this number was last raised may meet a cache that was deleted, or
     * a program that would not start. It is odd while that goes on. */
    _Atomic int64_t mishaps;

    /* From the clients. */
    _Atomic int64_t checked_evals; /* That succeeded, and whose answers were compared. */
    _Atomic int64_t sessions;
    _Atomic int64_t split_loads;
    _Atomic int64_t evals[LEDGER_STATUSES];
    _Atomic int64_t loads[LEDGER_STATUSES];
} ledger;
