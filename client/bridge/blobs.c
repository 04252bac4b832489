/* The weight files that the bridge builds for its callers. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/bridge/ane_bridge.h"
#include "client/bridge/complain.h"

enum {
    RECORD_BYTES = 64
};

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        (void)COMPLAIN("no memory for %zu weights", count);
    return memory;
}

static bool check_matrix(const void *values, int rows, int columns) {
    return (values && rows > 0 && columns > 0) ||
           COMPLAIN("a matrix of %d by %d needs values and positive sizes", rows, columns);
}

static uint8_t *wrap_halves(const uint16_t *halves, size_t count, size_t *bytes) {
    aneb_weights *weights = NULL;
    uint64_t offset;
    uint8_t *blob = NULL;
    if (succeeded(aneb_weights_create(&weights)) &&
        succeeded(aneb_weights_add(weights, ANEB_FLOAT16, halves, 2 * count, &offset))) {
        const void *file = aneb_weights_data(weights, bytes);
        blob = allocate(*bytes, 1);
        if (blob)
            memcpy(blob, file, *bytes);
    }
    aneb_weights_free(weights);
    return blob;
}

static uint16_t *to_halves(const float *values, int rows, int columns) {
    size_t count = (size_t)rows * columns;
    uint16_t *halves = check_matrix(values, rows, columns) ? allocate(count, sizeof *halves) : NULL;
    if (halves)
        aneb_float16_from_float32(halves, values, count);
    return halves;
}

uint8_t *ane_bridge_build_weight_blob(const float *values, int rows, int columns, size_t *bytes) {
    uint16_t *halves = to_halves(values, rows, columns);
    uint8_t *blob = halves ? wrap_halves(halves, (size_t)rows * columns, bytes) : NULL;
    free(halves);
    return blob;
}

uint8_t *ane_bridge_build_weight_blob_transposed(const float *values, int rows, int columns,
                                                 size_t *bytes) {
    size_t count = (size_t)rows * columns;
    uint16_t *halves = to_halves(values, rows, columns);
    uint16_t *turned = halves ? allocate(count, sizeof *turned) : NULL;
    for (size_t row = 0; turned && row < (size_t)rows; row++)
        for (size_t column = 0; column < (size_t)columns; column++)
            turned[column * rows + row] = halves[row * columns + column];
    free(halves);
    uint8_t *blob = turned ? wrap_halves(turned, count, bytes) : NULL;
    free(turned);
    return blob;
}

/* Callers splice these into larger files, so the record stays as they know it: without the data's
 * offset, and with a type and a size that mean nothing. The importer puts those right. */
static uint8_t *start_int8_blob(const void *values, int rows, int columns, size_t *bytes) {
    static const uint8_t record[] = {0xEF, 0xBE, 0xAD, 0xDE, 1, 0, 0, 0, 0, 0, 8};
    size_t size = RECORD_BYTES + (size_t)rows * columns;
    uint8_t *blob = check_matrix(values, rows, columns) ? allocate(size, 1) : NULL;
    if (!blob)
        return NULL;
    *bytes = size;
    return memcpy(blob, record, sizeof record);
}

uint8_t *ane_bridge_build_weight_blob_int8(const int8_t *values, int rows, int columns,
                                           size_t *bytes) {
    uint8_t *blob = start_int8_blob(values, rows, columns, bytes);
    if (blob)
        memcpy(blob + RECORD_BYTES, values, *bytes - RECORD_BYTES);
    return blob;
}

uint8_t *ane_bridge_build_weight_blob_quantized(const float *values, int rows, int columns,
                                                float *scale, size_t *bytes) {
    uint8_t *blob = start_int8_blob(values, rows, columns, bytes);
    if (!blob)
        return NULL;
    size_t count = *bytes - RECORD_BYTES;
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fmaxf(largest, fabsf(values[i]));
    *scale = largest / INT8_MAX > 0 ? largest / INT8_MAX : 1;
    int8_t *quantized = (int8_t *)blob + RECORD_BYTES;
    for (size_t i = 0; i < count; i++)
        quantized[i] = (int8_t)fminf(INT8_MAX, fmaxf(INT8_MIN, roundf(values[i] / *scale)));
    return blob;
}

void ane_bridge_free_blob(void *blob) {
    free(blob);
}
