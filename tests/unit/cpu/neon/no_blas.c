/* Stands in for cpu_start(), through the linker's --wrap: there is no arm64 BLAS here, and without
 * one the engine multiplies matrices in plain loops. */
#include "proto/base/error.h"

bool __wrap_cpu_start(error_info *error) { /* NOLINT(bugprone-reserved-identifier) */
    (void)error;
    return true;
}
