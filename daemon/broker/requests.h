/* The door: decodes each request, checks that its session may send it, and passes it on. */
#pragma once

#include "proto/frame.h"

/* A session's on_frame. */
void requests_take(void *owner, const frame *received);
