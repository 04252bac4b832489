/* One client of the soak: its session, its dice, and how it reports a broken promise. */
#pragma once

#include <aneb.h>

#include "tests/soak/ledger.h"

typedef struct {
    ledger *books;
    uint64_t dice;
    aneb_client *client;
    int64_t mishaps; /* When the session began. */
    bool is_disconnected;
    uint64_t last_tag;
} soaker;

extern soaker self;

/* From 0 to `count` - 1. */
uint32_t roll(uint32_t count);

static inline bool one_in(uint32_t count) {
    return roll(count) == 0;
}

/* Exits with 1 and the message unless the condition holds. */
__attribute__((format(printf, 2, 3))) void require(bool condition, const char *format, ...);

/* Whether a call that no fault of a worker may affect succeeded. The only other outcome that is
 * allowed is the end of a session whose broker was killed. */
bool went_well(aneb_status status, const char *call);

/* The same for a load or an eval, which may also meet a fault of that device. */
bool survived(aneb_status status, aneb_device device, const char *call);
