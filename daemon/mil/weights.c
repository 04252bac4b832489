#include "daemon/mil/weights.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/mil/blob.h"
#include "daemon/mil/mapping.h"
#include "daemon/mil/names.h"
#include "proto/base/model_files.h"

#define BLOB_FAIL(error, program, value, ...)                                                      \
    MIL_FAIL(error, CODE_INVALID_MODEL, program, (value)->position, __VA_ARGS__)

uint32_t blob_type(mil_dtype dtype) {
    static const uint32_t types[MIL_DTYPE_COUNT] = {
        [MIL_FP16] = BLOB_FP16,     [MIL_FP32] = BLOB_FP32,   [MIL_UINT8] = BLOB_UINT8,
        [MIL_INT8] = BLOB_INT8,     [MIL_BF16] = BLOB_BF16,   [MIL_INT16] = BLOB_INT16,
        [MIL_UINT16] = BLOB_UINT16, [MIL_INT4] = BLOB_INT4,   [MIL_UINT1] = BLOB_UINT1,
        [MIL_UINT2] = BLOB_UINT2,   [MIL_UINT4] = BLOB_UINT4, [MIL_UINT3] = BLOB_UINT3,
        [MIL_UINT6] = BLOB_UINT6,   [MIL_INT32] = BLOB_INT32, [MIL_UINT32] = BLOB_UINT32,
    };
    return types[dtype];
}

uint64_t blob_unused_bits(const mil_type *type) {
    return 8 * mil_type_bytes(type) - mil_type_count(type) * mil_dtype_bits(type->dtype);
}

static const char *blob_type_name(uint32_t type) {
    for (mil_dtype dtype = 0; dtype < MIL_DTYPE_COUNT; dtype++) {
        if (type != 0 && blob_type(dtype) == type)
            return mil_dtype_name(dtype);
    }
    return "an unknown type";
}

static bool check_header(mil_weight_file *file, error_info *error) {
    const mil_mapping *mapping = file->mapping;
    blob_header header;
    if (is_lfs_pointer(mapping->bytes, mapping->size))
        return FAIL(error, CODE_INVALID_MODEL, "%s " LFS_POINTER_MESSAGE, file->path);
    if (mapping->size < sizeof header)
        return FAIL(error, CODE_INVALID_MODEL,
                    "%s is cut off: it has %zu bytes, less than a header; copy it again",
                    file->path, mapping->size);
    memcpy(&header, mapping->bytes, sizeof header);
    if (header.record_count == BLOB_SENTINEL)
        file->fault = "it has no header";
    else if (header.version != BLOB_VERSION)
        return FAIL(error, CODE_INVALID_MODEL,
                    "%s is not a weight file: its header has version %" PRIu32
                    ", not 2. Bare numbers need a header and a record before them",
                    file->path, header.version);
    return true;
}

static bool open_file(mil_program *program, const char *folder, const mil_value *value,
                      mil_weight_file **out, error_info *error) {
    mil_weight_file *file = arena_allocate(&program->arena, 1, sizeof *file);
    file->path = value->blob_path;
    const char *path = arena_format(&program->arena, "%s/%s", folder, file->path);
    if (!mil_map_file(program, path, file->path, &file->mapping, error) ||
        !check_header(file, error))
        return MIL_FAIL(error, error->code, program, value->position, "%s", error->message);
    ARENA_APPEND(&program->arena, program->weight_files, program->weight_file_count, file);
    *out = file;
    return true;
}

static bool has_record(const mil_mapping *mapping, uint64_t offset, blob_record *out) {
    if (offset > mapping->size || mapping->size - offset < sizeof *out)
        return false;
    memcpy(out, mapping->bytes + offset, sizeof *out);
    return out->sentinel == BLOB_SENTINEL;
}

static bool read_record(const mil_program *program, const mil_weight_file *file,
                        const mil_value *value, blob_record *out, error_info *error) {
    uint64_t offset = value->blob_offset;
    if (has_record(file->mapping, offset, out))
        return true;
    if (has_record(file->mapping, offset - sizeof *out, out))
        return BLOB_FAIL(error, program, value,
                         "%s has no record at offset %" PRIu64 ". The offset must name the record, "
                         "not the data after it: try %" PRIu64,
                         file->path, offset, offset - sizeof *out);
    if (offset > file->mapping->size - sizeof *out)
        return BLOB_FAIL(error, program, value,
                         "%s ends at %zu bytes, before the record at offset %" PRIu64
                         "; the file is cut off, or the offset is wrong",
                         file->path, file->mapping->size, offset);
    return BLOB_FAIL(error, program, value,
                     "%s has no record at offset %" PRIu64
                     "; the offset is wrong, or the file is another model's",
                     file->path, offset);
}

/* The count is not followed record by record, which would touch every page of a large file. */
static bool is_undercounted(const mil_weight_file *file, const mil_value *value) {
    blob_header header;
    memcpy(&header, file->mapping->bytes, sizeof header);
    return header.record_count < (value->blob_offset == sizeof header ? 1U : 2U);
}

static bool check_record(const mil_program *program, mil_weight_file *file, const mil_value *value,
                         const blob_record *record, error_info *error) {
    char type[MIL_TYPE_TEXT_SIZE];
    size_t needed = mil_type_bytes(&value->type);
    if (record->type != blob_type(value->type.dtype))
        return BLOB_FAIL(error, program, value,
                         "the record at offset %" PRIu64 " of %s holds %s, but the value is %s",
                         value->blob_offset, file->path, blob_type_name(record->type),
                         mil_type_text(&value->type, type));
    if (record->data_size < needed)
        return BLOB_FAIL(error, program, value,
                         "the record at offset %" PRIu64 " of %s holds %" PRIu64
                         " bytes, but %s needs %zu",
                         value->blob_offset, file->path, record->data_size,
                         mil_type_text(&value->type, type), needed);
    bool is_narrow = mil_dtype_bits(value->type.dtype) < 8;
    if (record->data_size > needed)
        file->fault = "a record is larger than its tensor";
    else if (is_narrow && record->unused_bits != blob_unused_bits(&value->type))
        file->fault = "a record miscounts its unused bits";
    else if (value->blob_offset % BLOB_ALIGNMENT || record->data_offset % BLOB_ALIGNMENT)
        file->fault = "its records are not aligned to 64 bytes";
    else if (is_undercounted(file, value))
        file->fault = "its header counts too few records";
    return true;
}

static bool point_at_data(mil_program *program, const mil_weight_file *file, mil_value *value,
                          uint64_t start, error_info *error) {
    size_t needed = mil_type_bytes(&value->type);
    size_t size = file->mapping->size;
    if (start > size || needed > size - start)
        return BLOB_FAIL(error, program, value,
                         "%s is cut off: it ends at %zu bytes, but the record at offset %" PRIu64
                         " needs %zu bytes from %" PRIu64 "; copy the file again",
                         file->path, size, value->blob_offset, needed, start);
    value->data = file->mapping->bytes + start;
    size_t element_bytes = (mil_dtype_bits(value->type.dtype) + 7) / 8;
    if (start % element_bytes)
        value->data = memcpy(arena_allocate(&program->arena, needed, 1), value->data, needed);
    return true;
}

static bool map_value(mil_program *program, mil_weight_file *file, mil_value *value,
                      error_info *error) {
    blob_record record;
    if (blob_type(value->type.dtype) == 0)
        return BLOB_FAIL(error, program, value, "weight files cannot hold %s; write it inline",
                         mil_dtype_name(value->type.dtype));
    if (!read_record(program, file, value, &record, error))
        return false;
    /* The builders that leave the data offset 0 also get the type and size wrong. */
    if (record.data_offset == 0) {
        file->fault = "a record has no data offset, so its data was taken to follow it";
        return point_at_data(program, file, value, value->blob_offset + sizeof record, error);
    }
    return check_record(program, file, value, &record, error) &&
           point_at_data(program, file, value, record.data_offset, error);
}

bool mil_weights_map(mil_program *program, const char *folder, error_info *error) {
    name_table files = {.arena = &program->arena};
    for (size_t i = 0; i < program->blob_count; i++) {
        mil_value *value = program->blobs[i];
        void **slot = names_slot(&files, value->blob_path);
        mil_weight_file *file = *slot;
        if (!file && !open_file(program, folder, value, &file, error))
            return false;
        *slot = file;
        if (!map_value(program, file, value, error))
            return false;
    }
    return true;
}
