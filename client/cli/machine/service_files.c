#include "client/cli/machine/service_files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/cli/support/folder.h"
#include "client/cli/support/memory.h"
#include "proto/system/places.h"

static void fill(FILE *file, const char *template, const template_field *fields) {
    while (*template) {
        const template_field *field = fields;
        while (field->name && strncmp(template, field->name, strlen(field->name)) != 0)
            field++;
        if (field->name) {
            fputs(field->text, file);
            template += strlen(field->name);
        } else {
            fputc(*template ++, file);
        }
    }
}

static bool write_draft(const char *path, const char *template, const template_field *fields) {
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    fill(file, template, fields);
    /* launchd refuses a file that others can write. */
    bool written = fchmod(fileno(file), 0644) == 0 && !ferror(file);
    return fclose(file) == 0 && written;
}

bool service_file_write(const char *path, const char *template, const template_field *fields,
                        error_info *error) {
    if (!folder_make_parent(path, error))
        return false;
    char *draft = format_string("%s.new", path);
    bool written = (write_draft(draft, template, fields) && rename(draft, path) == 0) ||
                   FAIL_SYSTEM(error, "cannot write %s", path);
    if (!written)
        unlink(draft);
    free(draft);
    return written;
}

bool service_file_remove(const char *path, error_info *error) {
    return unlink(path) == 0 || errno == ENOENT || FAIL_SYSTEM(error, "cannot remove %s", path);
}

const char *path_in_home(char out[PATH_MAX], const char *relative) {
    if (snprintf(out, PATH_MAX, "%s/%s", places_home(), relative) >= PATH_MAX)
        out[0] = '\0';
    return out;
}

char *replace_characters(const char *text, const char *special, const char *const *replacements) {
    char *replaced;
    size_t size;
    FILE *out = require_memory(open_memstream(&replaced, &size));
    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            fputs(replacements[found - special], out);
        else
            fputc(*text, out);
    }
    fclose(out);
    return require_memory(replaced);
}
