#include "client/lib/sources/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/lib/base/boundary.h"
#include "proto/base/model_files.h"
#include "proto/base/text.h"

const char *source_main_file(const aneb_source *source) {
    return source->location.format == ANEB_FORMAT_MIL ? MAIN_FILE_MIL : MAIN_FILE_MLMODEL;
}

static bool open_path(aneb_source *source, const char *model, error_info *error) {
    if (!locate_model(model, &source->location, error))
        return false;
    if (!source->location.is_program_id)
        return true;
    source->program_id = duplicate(model, error);
    return source->program_id != NULL;
}

static aneb_status hand_over(aneb_source *source, bool succeeded, aneb_source **out) {
    if (succeeded)
        *out = source;
    else
        aneb_source_free(source);
    return status_of(succeeded);
}

aneb_status aneb_source_open(const char *model, aneb_source **out) {
    error_info *error = last_error();
    aneb_source *source = REQUIRE(model, error) ? allocate(1, sizeof *source, error) : NULL;
    return hand_over(source, source && open_path(source, model, error), out);
}

static bool supply(aneb_source *source, const char *path, const void *data, size_t bytes,
                   error_info *error) {
    if (json_object_get(source->supplied_index, path))
        return FAIL(error, CODE_INVALID_ARGUMENT, "the source has a file %s already", path);
    size_t count = source->supplied_count;
    bool is_full = (count & (count - 1)) == 0; /* The room doubles at each power of two. */
    if (is_full) {
        source_file *grown = realloc(source->supplied, (count ? 2 * count : 1) * sizeof *grown);
        if (!grown)
            return FAIL_NO_MEMORY(error);
        source->supplied = grown;
    }
    if (!source->supplied_index)
        source->supplied_index = json_object();
    if (json_object_set_new_nocheck(source->supplied_index, path, json_integer(count)) != 0)
        return FAIL_NO_MEMORY(error);
    source->supplied[source->supplied_count++] = (source_file){-1, data, bytes};
    return true;
}

static bool open_memory(aneb_source *source, aneb_format format, const void *data, size_t bytes,
                        const char *name, error_info *error) {
    if (format != ANEB_FORMAT_MIL && format != ANEB_FORMAT_MLMODEL)
        return FAIL(error, CODE_INVALID_ARGUMENT, "%d is not an aneb_format", format);
    model_location *location = &source->location;
    location->format = format;
    text_copy(location->name, sizeof location->name, name ? name : "");
    text_copy(location->main_path, sizeof location->main_path,
              location->name[0] ? location->name : source_main_file(source));
    return supply(source, source_main_file(source), data, bytes, error);
}

aneb_status aneb_source_from_memory(aneb_format format, const void *data, size_t bytes,
                                    const char *name, aneb_source **out) {
    error_info *error = last_error();
    aneb_source *source = REQUIRE(data, error) ? allocate(1, sizeof *source, error) : NULL;
    return hand_over(source, source && open_memory(source, format, data, bytes, name, error), out);
}

aneb_status aneb_source_add_file(aneb_source *source, const char *path, const void *data,
                                 size_t bytes) {
    error_info *error = last_error();
    if (!REQUIRE(source, error) || !REQUIRE(path, error) || !REQUIRE(data, error))
        return status_of(false);
    if (source->program_id)
        return status_of(FAIL(error, CODE_INVALID_ARGUMENT, "a cached program takes no files"));
    if (strncmp(path, MODEL_PATH_PREFIX, strlen(MODEL_PATH_PREFIX)) == 0)
        path += strlen(MODEL_PATH_PREFIX);
    return status_of(supply(source, path, data, bytes, error));
}

void aneb_source_free(aneb_source *source) {
    if (!source)
        return;
    json_decref(source->supplied_index);
    free(source->supplied);
    free(source->program_id);
    free(source);
}

static bool open_on_disk(const char *path, source_file *out, error_info *error) {
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0 && errno == ENOENT)
        return FAIL(error, CODE_INVALID_MODEL,
                    "the model needs %s, which is missing; copy or download all of its folder",
                    path);
    if (descriptor < 0)
        return FAIL_SYSTEM(error, "cannot read %s", path);
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        close(descriptor);
        return FAIL(error, CODE_INVALID_MODEL, "the model needs %s, which is not a file", path);
    }
    *out = (source_file){.descriptor = descriptor, .size = facts.st_size};
    return true;
}

bool source_file_open(const aneb_source *source, const char *path, source_file *out,
                      error_info *error) {
    const model_location *location = &source->location;
    json_t *index = json_object_get(source->supplied_index, path);
    if (index) {
        *out = source->supplied[json_integer_value(index)];
        return true;
    }
    if (!location->folder[0])
        return FAIL(error, CODE_INVALID_MODEL,
                    "%s refers to " MODEL_PATH_PREFIX "%s; supply a file of that name with it",
                    location->main_path, path);
    if (!path_is_confined(path))
        return FAIL(error, CODE_INVALID_MODEL,
                    "%s refers to %s, outside its folder; move that file inside",
                    location->main_path, path);
    if (strcmp(path, source_main_file(source)) == 0) {
        const char *slash = strrchr(location->main_path, '/');
        path = slash ? slash + 1 : location->main_path;
    }
    char whole[PATH_MAX];
    return path_join(whole, location->folder, path, error) && open_on_disk(whole, out, error);
}

bool source_has_description(const aneb_source *source) {
    const char *slash = strrchr(source->location.main_path, '/');
    const char *name = slash ? slash + 1 : source->location.main_path;
    source_file file;
    if (source->location.format != ANEB_FORMAT_MIL ||
        (source->location.folder[0] && strcmp(name, MAIN_FILE_MIL) != 0) ||
        !source_file_open(source, DESCRIPTION_FILE, &file, &(error_info){0}))
        return false;
    source_file_close(&file);
    return true;
}

const uint8_t *source_file_read(const source_file *file, uint64_t offset, size_t length,
                                uint8_t *buffer, error_info *error) {
    if (file->descriptor < 0)
        return file->data + offset;
    for (size_t done = 0; done < length;) {
        ssize_t count = pread(file->descriptor, buffer + done, length - done, offset + done);
        if (count > 0) {
            done += count;
        } else if (count == 0) {
            error_set(error, CODE_IO, "it shrank while it was read; try again once it is written");
            return NULL;
        } else if (errno != EINTR) {
            error_set_system(error, "reading failed");
            return NULL;
        }
    }
    return buffer;
}

void source_file_close(source_file *file) {
    if (file->descriptor >= 0)
        close(file->descriptor);
    *file = (source_file){.descriptor = -1};
}

void source_rename_in(const aneb_source *source, error_info *error) {
    const char *main_file = source_main_file(source);
    size_t length = strlen(main_file);
    const char *rest = error->message + length;
    if (!source->program_id && strncmp(error->message, main_file, length) == 0 &&
        (*rest == ':' || *rest == ' '))
        error_set(error, error->code, "%s%s", source->location.main_path, rest);
}
