/* Tensor memory of the worker's own, which no other process can reach, and copies between buffers.
 */
#pragma once

#include "daemon/engine/engine.h"

/* Zero-filled. */
bool buffer_create(uint64_t bytes, bool is_iosurface, engine_buffer *out, error_info *error);

/* Safe on a zeroed buffer. */
void buffer_free(engine_buffer *buffer);

/* Access by the CPU lies between these two. */
void buffer_lock(const engine_buffer *buffer, bool read_only);
void buffer_unlock(const engine_buffer *buffer, bool read_only);

/* As tensor_copy(), with the locks. */
void buffer_copy(const engine_buffer *to, const tensor_layout *to_layout, const engine_buffer *from,
                 const tensor_layout *from_layout);
