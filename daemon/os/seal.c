#include "daemon/os/seal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/os/memory.h"
#include "daemon/os/table.h"
#include "proto/system/modified.h"

/* After a power cut, a file can have its size and date but not its bytes. Waiting for the disk
 * takes milliseconds and hashing a small file microseconds, so small files are hashed at every
 * check, and only larger ones are synced. */
enum {
    LARGEST_UNSYNCED = 16 << 10,
    /* A seal of one block is either whole or empty. */
    LARGEST_UNSYNCED_SEAL = 4096,
};

static bool sync_file(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool synced = file >= 0 && fsync(file) == 0;
    if (file >= 0)
        close(file);
    return synced;
}

static char *seal_path(path_buffer out, const char *folder, const char *suffix) {
    snprintf(out, PATH_MAX, "%s" SEAL_SUFFIX "%s", folder, suffix);
    return out;
}

sealed_file *seal_add(seal *record, const char *path, const char *hash, uint64_t size) {
    record->files = grow_array(record->files, record->count, sizeof *record->files);
    sealed_file *file = &record->files[record->count++];
    *file = (sealed_file){.path = copy_string(path), .size = size};
    snprintf(file->hash, sizeof file->hash, "%s", hash);
    return file;
}

void seal_free(seal *record) {
    for (size_t i = 0; i < record->count; i++)
        free(record->files[i].path);
    free(record->files);
    *record = (seal){0};
}

static bool write_lines(FILE *stream, const char *folder, seal *record) {
    for (size_t i = 0; i < record->count; i++) {
        sealed_file *file = &record->files[i];
        path_buffer path;
        struct stat status;
        if (stat(path_join(path, folder, file->path), &status) != 0 ||
            (status.st_size > LARGEST_UNSYNCED && !sync_file(path)))
            return false;
        file->modified = modified_time(&status);
        fprintf(stream, "%s %" PRIu64 " %" PRId64 " %s\n", file->hash, file->size, file->modified,
                file->path);
    }
    return fflush(stream) == 0 && !ferror(stream) &&
           (ftell(stream) <= LARGEST_UNSYNCED_SEAL || fsync(fileno(stream)) == 0);
}

bool seal_write(const char *folder, seal *record, error_info *error) {
    path_buffer draft;
    path_buffer final;
    int file = mkstemp(seal_path(draft, folder, ".XXXXXX"));
    FILE *stream = file < 0 ? NULL : fdopen(file, "w");
    bool written = stream && write_lines(stream, folder, record) &&
                   rename(draft, seal_path(final, folder, "")) == 0;
    if (!written) {
        error_set_system(error, "cannot write %s", draft);
        unlink(draft);
    }
    if (stream)
        fclose(stream);
    else if (file >= 0)
        close(file);
    return written;
}

static bool hash_file(const char *path, char text[SHA256_TEXT_SIZE], uint64_t *size,
                      error_info *error) {
    uint8_t hash[SHA256_BYTES];
    return sha256_of_file(path, hash, size, error) && sha256_text(hash, text);
}

typedef struct {
    const char *folder;
    seal record;
    table known; /* Files of the origin, by inode. */
    error_info *error;
} sealing;

static bool add_found_file(const char *name, const struct stat *status, void *context) {
    sealing *work = context;
    const sealed_file *known =
        status->st_nlink > 1 ? table_find(&work->known, status->st_ino) : NULL;
    if (known && known->size == (uint64_t)status->st_size &&
        known->modified == modified_time(status)) {
        seal_add(&work->record, name, known->hash, known->size);
        return true;
    }
    path_buffer path;
    sealed_file *file = seal_add(&work->record, name, "", (uint64_t)status->st_size);
    return hash_file(path_join(path, work->folder, name), file->hash, &file->size, work->error);
}

bool seal_create_from(const char *folder, const char *origin, error_info *error) {
    sealing work = {.folder = folder, .error = error};
    seal originals = {0};
    if (origin)
        seal_read(origin, &originals, error); /* Without them, everything is hashed. */
    for (size_t i = 0; i < originals.count; i++) {
        path_buffer path;
        struct stat status;
        if (stat(path_join(path, origin, originals.files[i].path), &status) == 0)
            table_put(&work.known, status.st_ino, &originals.files[i]);
    }
    error_set(error, CODE_IO, "cannot list the files in %s", folder);
    bool sealed =
        folder_walk(folder, add_found_file, &work) && seal_write(folder, &work.record, error);
    table_clear(&work.known, NULL);
    seal_free(&originals);
    seal_free(&work.record);
    return sealed;
}

bool seal_create(const char *folder, error_info *error) {
    return seal_create_from(folder, NULL, error);
}

static bool parse_line(char *line, seal *record) {
    char *at = strchr(line, ' ');
    if (!at || at - line != SHA256_TEXT_SIZE - 1)
        return false;
    *at = '\0';
    uint64_t size = strtoull(at + 1, &at, 10);
    int64_t modified = strtoll(at, &at, 10);
    if (*at != ' ')
        return false;
    seal_add(record, at + 1, line, size)->modified = modified;
    return true;
}

static bool parse_lines(char *text, size_t size, seal *record) {
    for (char *line = text; line < text + size;) {
        char *end = strchr(line, '\n');
        if (!end)
            return false;
        *end = '\0';
        if (!parse_line(line, record))
            return false;
        line = end + 1;
    }
    return true;
}

static bool stop_at_first(const char *name, void *context) {
    (void)name;
    (void)context;
    return false;
}

bool seal_read(const char *folder, seal *out, error_info *error) {
    *out = (seal){0};
    path_buffer path;
    if (access(seal_path(path, folder, ""), F_OK) != 0)
        return FAIL(error, CODE_NOT_FOUND, "%s is missing", path);
    char *text;
    size_t size;
    if (!file_read(path, &text, &size, error))
        return false;
    bool parsed =
        size > 0 ? parse_lines(text, size, out) : folder_list(folder, stop_at_first, NULL);
    free(text);
    if (!parsed)
        seal_free(out);
    return parsed || FAIL(error, CODE_IO, "%s is damaged", path);
}

bool seal_check_file(const char *path, sealed_file *file, seal_depth depth, error_info *error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return FAIL(error, CODE_IO, "%s is missing", path);
    uint64_t size = (uint64_t)status.st_size;
    if (size != file->size) {
        return FAIL(error, CODE_IO, "%s has %" PRIu64 " bytes, and should have %" PRIu64, path,
                    size, file->size);
    }
    if (depth == SEAL_BY_DATE && size > LARGEST_UNSYNCED &&
        modified_time(&status) == file->modified)
        return true;
    char hash[SHA256_TEXT_SIZE];
    if (!hash_file(path, hash, &size, error))
        return false;
    file->modified = modified_time(&status);
    return strcmp(hash, file->hash) == 0 ||
           FAIL(error, CODE_IO, "%s has changed since it was stored", path);
}

bool seal_check(const char *folder, seal_depth depth, size_t *checked, error_info *error) {
    seal record;
    bool intact = seal_read(folder, &record, error);
    bool has_new_dates = false;
    for (size_t i = 0; intact && i < record.count; i++) {
        sealed_file *file = &record.files[i];
        int64_t sealed_date = file->modified;
        path_buffer path;
        path_join(path, folder, file->path);
        intact = seal_check_file(path, file, depth, error);
        has_new_dates |= file->modified != sealed_date;
    }
    if (intact && has_new_dates)
        seal_write(folder, &record, error); /* If this fails, the next check hashes again. */
    if (checked)
        *checked += record.count;
    seal_free(&record);
    return intact;
}

void seal_remove_folder(const char *folder) {
    path_buffer path;
    unlink(seal_path(path, folder, ""));
    remove_tree(folder);
}
