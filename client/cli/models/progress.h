/* One line on stderr that says how a long load is going, if stderr is a terminal. */
#pragma once

#include <aneb.h>

#include "proto/base/error.h"

/* Steps the job to its end. The line appears only once that has taken a while, and is then erased.
 */
bool progress_follow(aneb_job *job, error_info *error);
