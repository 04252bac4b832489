#include "client/cli/arrays/output_folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/arrays/npy.h"
#include "client/cli/pictures/formats.h"
#include "client/cli/support/folder.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/terminal.h"
#include "proto/base/text.h"

enum {
    STEM_SIZE = NAME_MAX - 16, /* Leaves room for "-2.npy". */
    FILE_NAME_ROOM = NAME_MAX + 2
};

bool output_folder_open(output_folder *folder, const char *path, error_info *error) {
    *folder = (output_folder){.path = path, .written = require_memory(json_object())};
    if (strlen(path) >= PATH_MAX - FILE_NAME_ROOM)
        return FAIL(error, CODE_INVALID_ARGUMENT, "the output folder's path is too long");
    return folder_make(path, 0777, error);
}

/* Slashes and control characters are written as in a URL, so no two names become one. */
static void encode_name(const char *name, char stem[STEM_SIZE]) {
    char encoded[STEM_SIZE + 8] = "";
    for (int used = 0; *name && used < STEM_SIZE; name++) {
        unsigned char byte = (unsigned char)*name;
        bool is_special = byte == '/' || byte == '%' || byte < ' ' || byte == 0x7f;
        used += sprintf(encoded + used, is_special ? "%%%02X" : "%c", byte);
    }
    text_copy(stem, STEM_SIZE, encoded);
}

static short_text inode_of(const char *path) {
    struct stat status;
    short_text key = {""};
    if (lstat(path, &status) == 0)
        snprintf(key.text, sizeof key.text, "%llu", (unsigned long long)status.st_ino);
    return key;
}

/* Names can still meet: when cut short, or on a Mac's disk, which ignores case. */
static void choose_path(const output_folder *folder, const char *name, const char *extension,
                        char path[PATH_MAX]) {
    char stem[STEM_SIZE];
    encode_name(name, stem);
    snprintf(path, PATH_MAX, "%s/%s.%s", folder->path, stem, extension);
    int copy = 1;
    while (json_object_get(folder->written, inode_of(path).text))
        snprintf(path, PATH_MAX, "%s/%s-%d.%s", folder->path, stem, ++copy, extension);
    if (copy > 1 || strcmp(stem, name) != 0)
        print_notice(STYLE_WARNING, "note", "'%s' is saved as %s", escape(name).text, path);
}

/* A picture, or else a tensor. */
typedef struct {
    const picture *image;
    const tensor_layout *layout;
    const void *data;
} contents;

static bool write_file(const char *path, contents what) {
    FILE *file = fopen(path, "wbx");
    if (!file)
        return false;
    if (!what.image)
        npy_write(file, what.layout, what.data);
    bool failed = (what.image && !write_png(file, what.image)) || ferror(file);
    return fclose(file) == 0 && !failed;
}

static bool save(output_folder *folder, const char *name, contents what, char path[PATH_MAX],
                 error_info *error) {
    choose_path(folder, name, what.image ? "png" : "npy", path);
    char *temporary = format_string("%s/.aneb-%ld.part", folder->path, (long)getpid());
    bool done = write_file(temporary, what) && rename(temporary, path) == 0;
    if (done) {
        json_object_set_new(folder->written, inode_of(path).text, json_true());
    } else {
        error_set(error, CODE_IO, "cannot write %s: %s", path, strerror(errno));
        unlink(temporary);
    }
    free(temporary);
    return done;
}

bool output_folder_save(output_folder *folder, const char *name, const tensor_layout *layout,
                        const void *data, char path[PATH_MAX], error_info *error) {
    return save(folder, name, (contents){.layout = layout, .data = data}, path, error);
}

bool output_folder_save_picture(output_folder *folder, const char *name, const picture *image,
                                char path[PATH_MAX], error_info *error) {
    return save(folder, name, (contents){.image = image}, path, error);
}

void output_folder_close(output_folder *folder) {
    json_decref(folder->written);
}
