/* The ane_bridge interface that programs written for the Neural Engine itself use, served by the
 * aneb broker. New programs should use aneb.h. Any thread may call these; a failure prints its
 * reason to stderr. */
#ifndef ANE_BRIDGE_H
#define ANE_BRIDGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct ANEKernelHandle ANEKernelHandle;

/* Connects to the daemon, starting one if need be. Returns 0 or -1, and may be called again. */
int ane_bridge_init(void);

/* `weights`, if not NULL, is the file @model_path/weights/weight.bin. The text need not end in NUL.
 * Inputs and outputs are numbered in the device's order, which on the CPU is that of their names.
 * Their buffers have the device's strides, and at least the sizes given. */
ANEKernelHandle *ane_bridge_compile(const char *text, size_t text_bytes, const uint8_t *weights,
                                    size_t weight_bytes, int input_count, const size_t *input_bytes,
                                    int output_count, const size_t *output_bytes);

/* The same with several files, whose names start with @model_path/. */
ANEKernelHandle *ane_bridge_compile_multi_weights(const char *text, size_t text_bytes,
                                                  const char **names, const uint8_t **files,
                                                  const size_t *file_bytes, int file_count,
                                                  int input_count, const size_t *input_bytes,
                                                  int output_count, const size_t *output_bytes);

/* Blocks. Inputs keep their contents from call to call. */
bool ane_bridge_eval(ANEKernelHandle *kernel);

/* Copy to and from the start of a buffer. A bad index does nothing. */
void ane_bridge_write_input(ANEKernelHandle *kernel, int index, const void *data, size_t bytes);
void ane_bridge_read_output(ANEKernelHandle *kernel, int index, void *data, size_t bytes);

void ane_bridge_free(ANEKernelHandle *kernel);

/* Compiles since the last reset, but never more than 32. Callers restart their process when this
 * nears the framework's limit, and there is no limit here. */
int ane_bridge_get_compile_count(void);
void ane_bridge_reset_compile_count(void);

/* A weight file with one float16 record at offset 64. Release each with ane_bridge_free_blob(). */
uint8_t *ane_bridge_build_weight_blob(const float *values, int rows, int columns, size_t *bytes);
uint8_t *ane_bridge_build_weight_blob_transposed(const float *values, int rows, int columns,
                                                 size_t *bytes);

/* One int8 record at offset 0. The scale is the largest magnitude over 127. */
uint8_t *ane_bridge_build_weight_blob_int8(const int8_t *values, int rows, int columns,
                                           size_t *bytes);
uint8_t *ane_bridge_build_weight_blob_quantized(const float *values, int rows, int columns,
                                                float *scale, size_t *bytes);

void ane_bridge_free_blob(void *blob);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
