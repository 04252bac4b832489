/* The elements of a .npy file, converted to a port's dtype and order. */

#include "client/cli/arrays/npy.h"

#include <math.h>
#include <string.h>

#include "client/cli/support/element.h"
#include "proto/base/half.h"

enum {
    CHUNK_FLOATS = 16384
};

/* Any element. Integers are kept apart because no float type holds them all everywhere. */
typedef struct {
    long double real;
    uint64_t magnitude; /* If `is_whole`. */
    bool is_whole;
} number;

/* Walks the file's elements, and knows each one's place in C order. */
typedef struct {
    const npy_header *header;
    uint64_t index[TENSOR_MAX_RANK];
    uint64_t steps[TENSOR_MAX_RANK];
    uint64_t place;
} cursor;

static cursor cursor_start(const npy_header *header) {
    cursor at = {.header = header};
    uint64_t step = 1;
    for (size_t axis = header->rank; axis-- > 0;) {
        at.steps[axis] = step;
        step *= header->shape[axis];
    }
    return at;
}

static void cursor_advance(cursor *at) {
    const npy_header *header = at->header;
    for (size_t turn = 0; turn < header->rank; turn++) {
        size_t axis = header->fortran_order ? turn : header->rank - 1 - turn;
        at->place += at->steps[axis];
        if (++at->index[axis] < header->shape[axis])
            return;
        at->place -= at->steps[axis] * header->shape[axis];
        at->index[axis] = 0;
    }
}

static number decode(char kind, size_t size, bool big_endian, const unsigned char *bytes) {
    union {
        unsigned char bytes[sizeof(long double)];
        uint64_t bits;
        uint16_t half;
        float single;
        double twice;
        long double extended;
    } raw = {{0}};
    for (size_t i = 0; i < size; i++)
        raw.bytes[i] = bytes[big_endian ? size - 1 - i : i];
    if (kind == 'b')
        return (number){raw.bits != 0, raw.bits != 0, true};
    if (kind == 'i' && raw.bytes[size - 1] >= 0x80) {
        uint64_t magnitude = -raw.bits & (UINT64_MAX >> (64 - 8 * size));
        return (number){-(long double)magnitude, magnitude, true};
    }
    if (kind == 'i' || kind == 'u')
        return (number){(long double)raw.bits, raw.bits, true};
    if (size == sizeof raw.half)
        return (number){.real = half_to_float(raw.half)};
    if (size == sizeof raw.single)
        return (number){.real = raw.single};
    return (number){.real = size == sizeof raw.twice ? raw.twice : raw.extended};
}

/* The store functions return NULL, or what is wrong with the value. */
static const char *store_float(number value, tensor_dtype dtype, void *out, uint64_t place) {
    element_set_float(dtype, out, place, (double)value.real);
    bool overflowed = isfinite(value.real) && isinf(element_get(dtype, out, place));
    return overflowed ? "out of range" : NULL;
}

static const char *store_integer(number value, tensor_dtype dtype, void *out, uint64_t place) {
    if (!value.is_whole) {
        if (value.real != floorl(value.real))
            return "not a whole number";
        if (fabsl(value.real) >= 0x1p64L)
            return "out of range";
        value.magnitude = (uint64_t)fabsl(value.real);
    }
    size_t size = dtype_size(dtype);
    bool is_signed = dtype_kind(dtype) == 'i';
    uint64_t most = dtype == DTYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * size + is_signed);
    if (value.real < 0)
        most = is_signed ? most + 1 : 0;
    if (value.magnitude > most)
        return "out of range";
    uint64_t bits = value.real < 0 ? -value.magnitude : value.magnitude;
    memcpy((char *)out + place * size, &bits, size);
    return NULL;
}

static bool refuse_element(const cursor *at, number value, const char *fault, error_info *error) {
    char index[TENSOR_TEXT_SIZE];
    shape_describe(at->header->rank, at->index, index);
    return FAIL(error, CODE_INVALID_ARGUMENT, "its element %s, %.15Lg, is %s", index, value.real,
                fault);
}

static bool convert_element(const cursor *at, const unsigned char *bytes, tensor_dtype dtype,
                            void *out, error_info *error) {
    const npy_header *header = at->header;
    size_t size = header->kind == 'c' ? header->size / 2 : header->size;
    number value = decode(header->kind, size, header->big_endian, bytes);
    if (header->kind == 'c' && decode('f', size, header->big_endian, bytes + size).real != 0)
        return refuse_element(at, value, "complex, with an imaginary part", error);
    const char *fault = dtype_kind(dtype) == 'f' ? store_float(value, dtype, out, at->place)
                                                 : store_integer(value, dtype, out, at->place);
    return !fault || refuse_element(at, value, fault, error);
}

static bool read_elements(FILE *file, void *out, size_t size, size_t count, error_info *error) {
    if (fread(out, size, count, file) == count)
        return true;
    if (ferror(file))
        return FAIL_SYSTEM(error, "it cannot be read");
    return FAIL(error, CODE_INVALID_ARGUMENT, "it is cut short; save or copy it again");
}

static bool is_plain(const npy_header *header, tensor_dtype dtype) {
    return !header->big_endian && !header->fortran_order && header->kind == dtype_kind(dtype) &&
           header->size == dtype_size(dtype);
}

/* The usual conversion, float32 to float16, in bulk. Declines a chunk that might overflow. */
static bool narrow_in_bulk(cursor *at, const float *chunk, size_t count, uint16_t *out) {
    for (size_t i = 0; i < count; i++) {
        if (fabsf(chunk[i]) > HALF_MAX)
            return false;
    }
    halves_from_floats(out + at->place, chunk, count);
    at->place += count;
    for (size_t axis = 0; axis < at->header->rank; axis++)
        at->index[axis] = at->place / at->steps[axis] % at->header->shape[axis];
    return true;
}

bool npy_read_data(FILE *file, const npy_header *header, tensor_dtype dtype, void *out,
                   error_info *error) {
    if (is_plain(header, dtype) && dtype != DTYPE_BOOL)
        return read_elements(file, out, header->size, header->count, error);
    bool narrows = is_plain(header, DTYPE_FLOAT32) && dtype == DTYPE_FLOAT16;
    cursor at = cursor_start(header);
    float chunk[CHUNK_FLOATS];
    for (uint64_t left = header->count; left > 0;) {
        size_t count = left < sizeof chunk / header->size ? left : sizeof chunk / header->size;
        left -= count;
        if (!read_elements(file, chunk, header->size, count, error))
            return false;
        if (narrows && narrow_in_bulk(&at, chunk, count, out))
            continue;
        for (size_t i = 0; i < count; i++, cursor_advance(&at)) {
            if (!convert_element(&at, (unsigned char *)chunk + i * header->size, dtype, out, error))
                return false;
        }
    }
    return true;
}
