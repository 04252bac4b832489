/* Reads the Neural Engine's power for the broker, which calls no framework that could stall it. */
#pragma once

#include "daemon/worker/state/board.h"

/* Has the mean power since the last reading posted soon. For the main thread only. */
void meter_request(board *notices);
