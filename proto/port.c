#include "proto/port.h"

#include <assert.h>

#define CHECK_CODE(name, text)                                                                     \
    static_assert((int)CODE_##name == (int)ANEB__CODE__CODE_##name, text);
ERROR_CODES(CHECK_CODE)

tensor_layout port_packed_layout(const Aneb__Port *port) {
    assert(port->n_shape <= TENSOR_MAX_RANK);
    tensor_layout layout = {.dtype = (tensor_dtype)port->dtype, .rank = port->n_shape};
    for (size_t axis = 0; axis < layout.rank; axis++)
        layout.shape[axis] = port->shape[axis];
    tensor_pack(&layout);
    return layout;
}

Aneb__Error error_to_wire(const error_info *error) {
    Aneb__Error message = ANEB__ERROR__INIT;
    message.code = (Aneb__Code)error->code;
    message.message = (char *)error->message;
    return message;
}

void error_from_wire(error_info *error, const Aneb__Error *message) {
    error_set(error, (error_code)message->code, "%s", message->message);
}
