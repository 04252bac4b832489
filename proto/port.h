/* Ports and errors as the wire carries them. */
#pragma once

#include "aneb.pb-c.h"
#include "proto/base/model_files.h"
#include "proto/base/tensor.h"

/* The port's tensor in C order. Its rank must be at most TENSOR_MAX_RANK. */
tensor_layout port_packed_layout(const Aneb__Port *port);

/* The message points into `error`. */
Aneb__Error error_to_wire(const error_info *error);
void error_from_wire(error_info *error, const Aneb__Error *message);
