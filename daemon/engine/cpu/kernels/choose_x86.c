#include "daemon/engine/cpu/kernels/vector.h"

DEFINE_VECTOR_SET(avx512);
DEFINE_VECTOR_SET(avx2);
DEFINE_VECTOR_SET(sse2);

const vector_set *vector_kernels(void) {
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        return &avx512;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &avx2 : &sse2;
}

const char *vector_openblas_core(void) {
    if (vector_kernels() == &avx512)
        return "SkylakeX";
    if (vector_kernels() == &avx2)
        return __builtin_cpu_is("amd") ? "Zen" : "Haswell";
    return NULL;
}
