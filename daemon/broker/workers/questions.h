/* The commands that a worker answers. One that it has not answered is put to the next worker. */
#pragma once

#include "daemon/broker/workers/device.h"

/* `loaded` is set only for a warm that succeeded; `error` is NULL after any success. It may be
 * called before the question returns. */
typedef void device_answer(void *context, const Aneb__Loaded *loaded, const error_info *error);

/* These start a worker if need be. A sync is answered once all before it has taken effect. */
void device_sync(device *unit, device_answer *answer, void *context);
void device_warm(device *unit, uint32_t placement_id, const session *client, device_answer *answer,
                 void *context);
/* Fails with CODE_REFUSED if the loaded trial program gives wrong numbers. */
void device_examine(device *unit, uint32_t placement_id, device_answer *answer, void *context);
void device_purge(device *unit, const char *variant_folder, device_answer *answer, void *context);

/* For the supervisor. */
void questions_resend(device *unit);
/* False if it makes no sense as an answer to its question. */
bool questions_take_answer(device *unit, const Aneb__Report *report);
/* Fails the warms of a placement; or, for 0, the purges. */
void questions_fail_work(device *unit, uint32_t placement_id, const error_info *error);
void questions_fail_all(device *unit, const error_info *error);
