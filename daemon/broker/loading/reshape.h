/* Reshape: a flexible model at given shapes. On the CPU that is a fit, which the worker plans in
 * memory. For the ANE, and for whatever a fit cannot do, it is an ordinary load at those shapes. */
#pragma once

#include "daemon/broker/clients/call.h"

request_handler handle_reshape;
