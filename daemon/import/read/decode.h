/* Decodes protobuf within a memory budget: a few bytes of input can otherwise ask for many. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "daemon/mil/mapping.h"

typedef enum {
    DECODE_MALFORMED,
    DECODE_OVER_BUDGET,
    DECODE_NO_MEMORY
} decode_failure;

/* Returns a message for protobuf_c_message_free_unpacked(message, NULL), or NULL. If the bytes lie
 * in `file`, its pages are let go as they are copied. */
void *decode_message(const ProtobufCMessageDescriptor *descriptor, const uint8_t *bytes,
                     size_t size, const mil_mapping *file, decode_failure *failure);
