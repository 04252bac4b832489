/* Writes the files of a weight plan. */
#include <fcntl.h>
#include <unistd.h>

#include "daemon/import/write/weight_plan.h"
#include "daemon/mil/blob.h"
#include "daemon/mil/mapping.h"
#include "daemon/os/files.h"

/* The gap before an aligned record reads as zeros. */
static bool write_record(int descriptor, const mil_value *value) {
    blob_record record = {
        .sentinel = BLOB_SENTINEL,
        .type = blob_type(value->type.dtype),
        .data_size = mil_type_bytes(&value->type),
        .data_offset = value->blob_offset + sizeof record,
        .unused_bits = blob_unused_bits(&value->type),
    };
    return lseek(descriptor, (off_t)value->blob_offset, SEEK_SET) >= 0 &&
           file_write_all(descriptor, &record, sizeof record) &&
           file_write_all(descriptor, value->data, record.data_size);
}

static bool write_records(const planned_file *file, const char *path, error_info *error) {
    blob_header header = {.record_count = (uint32_t)file->value_count, .version = BLOB_VERSION};
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = descriptor >= 0 && file_write_all(descriptor, &header, sizeof header);
    for (size_t i = 0; written && i < file->value_count; i++)
        written = write_record(descriptor, file->values[i]);
    if (!written)
        error_set_system(error, "cannot write %s", path);
    if (descriptor >= 0)
        close(descriptor);
    return written;
}

static bool make_link(const char *from_folder, const char *name, const char *path) {
    path_buffer from;
    path_join(from, from_folder, name);
    return linkat(AT_FDCWD, from, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

/* Makes the file at `path` without a link, as when the two folders are on different disks. */
static bool write_file(const planned_file *file, const char *path, error_info *error) {
    if (file->is_rewritten)
        return write_records(file, path, error);
    return file_write(path, file->source->mapping->bytes, file->source->mapping->size, error);
}

bool weights_write(const weight_plan *plan, const char *source_folder, const char *folder,
                   error_info *error) {
    for (size_t i = 0; i < plan->file_count; i++) {
        const planned_file *file = plan->files[i];
        path_buffer path;
        if (file->is_absent)
            continue;
        if (!folder_create_parent(path_join(path, folder, file->path), error))
            return false;
        bool is_linked = !file->is_rewritten && make_link(source_folder, file->source->path, path);
        if (!is_linked && !write_file(file, path, error))
            return false;
    }
    return true;
}
