#include "daemon/os/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *path_join(path_buffer out, const char *folder, const char *name) {
    int length = snprintf(out, PATH_MAX, "%s/%s", folder, name);
    if (length < 0 || length >= PATH_MAX)
        out[0] = '\0';
    return out;
}

static bool read_open_file(FILE *file, char **bytes, size_t *size) {
    struct stat status;
    if (fstat(fileno(file), &status) != 0)
        return false;
    char *memory = malloc((size_t)status.st_size + 1);
    if (!memory)
        return false;
    *size = fread(memory, 1, (size_t)status.st_size, file);
    if (ferror(file)) {
        free(memory);
        return false;
    }
    memory[*size] = '\0';
    *bytes = memory;
    return true;
}

bool file_read(const char *path, char **bytes, size_t *size, error_info *error) {
    FILE *file = fopen(path, "rbe");
    bool was_read = file && read_open_file(file, bytes, size);
    if (!was_read)
        error_set_system(error, "cannot read %s", path);
    if (file)
        fclose(file);
    return was_read;
}

bool file_write_all(int descriptor, const void *bytes, size_t size) {
    enum {
        LARGEST_WRITE = 1 << 30
    }; /* macOS refuses 2 GiB at once. */
    for (size_t done = 0; done < size;) {
        size_t wanted = size - done < LARGEST_WRITE ? size - done : LARGEST_WRITE;
        ssize_t count = write(descriptor, (const char *)bytes + done, wanted);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool file_write(const char *path, const void *bytes, size_t size, error_info *error) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool written = file >= 0 && file_write_all(file, bytes, size);
    if (!written)
        error_set_system(error, "cannot write %s", path);
    if (file >= 0)
        close(file);
    return written;
}

bool folder_create(const char *path, error_info *error) {
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    if (errno == ENOENT && !folder_create_parent(path, error))
        return false;
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    return FAIL_SYSTEM(error, "cannot create the folder %s", path);
}

bool folder_create_parent(const char *path, error_info *error) {
    const char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return true;
    path_buffer parent;
    snprintf(parent, sizeof parent, "%.*s", (int)(slash - path), path);
    return folder_create(parent, error);
}

bool folder_list(const char *folder, bool (*visit)(const char *name, void *context),
                 void *context) {
    DIR *stream = opendir(folder);
    if (!stream)
        return errno == ENOENT;
    bool going = true;
    for (struct dirent *entry = readdir(stream); entry && going; entry = readdir(stream)) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            going = visit(entry->d_name, context);
    }
    closedir(stream);
    return going;
}

typedef struct {
    const char *folder;
    size_t root_length;
    folder_visitor *visit;
    void *context;
} walk_state;

static bool walk_entry(const char *name, void *context) {
    walk_state walk = *(walk_state *)context;
    path_buffer path;
    struct stat status;
    if (lstat(path_join(path, walk.folder, name), &status) != 0)
        return true;
    if (S_ISREG(status.st_mode))
        return walk.visit(path + walk.root_length + 1, &status, walk.context);
    walk.folder = path;
    return !S_ISDIR(status.st_mode) || folder_list(path, walk_entry, &walk);
}

bool folder_walk(const char *folder, folder_visitor *visit, void *context) {
    walk_state walk = {folder, strlen(folder), visit, context};
    return folder_list(folder, walk_entry, &walk);
}

static bool remove_entry(const char *name, void *folder) {
    path_buffer path;
    remove_tree(path_join(path, folder, name));
    return true;
}

void remove_tree(const char *path) {
    struct stat status;
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        folder_list(path, remove_entry, (void *)path);
    remove(path);
}
