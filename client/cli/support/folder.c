#include "client/cli/support/folder.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool folder_make(const char *path, mode_t mode, error_info *error) {
    char partial[PATH_MAX];
    for (int end = 1; path[end - 1]; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        snprintf(partial, sizeof partial, "%.*s", end, path);
        if (mkdir(partial, mode) != 0 && errno != EEXIST && errno != EISDIR)
            return FAIL_SYSTEM(error, "cannot make the folder %s", partial);
    }
    snprintf(partial, sizeof partial, "%s/.", path);
    return access(partial, W_OK) == 0 || FAIL_SYSTEM(error, "cannot write in %s", path);
}

bool folder_make_empty(const char *path, error_info *error) {
    if (!*path)
        return FAIL(error, CODE_INVALID_ARGUMENT, "a folder's name cannot be empty");
    if (!folder_make(path, S_IRWXU | S_IRWXG | S_IRWXO, error))
        return false;
    DIR *folder = opendir(path);
    if (!folder)
        return FAIL_SYSTEM(error, "cannot read %s", path);
    size_t entries = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        entries += entry->d_name[0] != '.';
    closedir(folder);
    return entries == 0 ||
           FAIL(error, CODE_INVALID_ARGUMENT, "%s is not empty; remove it, or name another", path);
}

bool folder_make_parent(const char *path, error_info *error) {
    char parent[PATH_MAX];
    const char *slash = strrchr(path, '/');
    snprintf(parent, sizeof parent, "%.*s", slash ? (int)(slash - path) : 0, path);
    return folder_make(parent, S_IRWXU, error);
}
