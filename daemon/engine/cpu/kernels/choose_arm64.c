#include "daemon/engine/cpu/kernels/vector.h"

DEFINE_VECTOR_SET(neon);

const vector_set *vector_kernels(void) {
    return &neon;
}

const char *vector_openblas_core(void) {
    return NULL;
}
