#include "daemon/engine/ane/program.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/os/files.h"
#include "daemon/os/memory.h"

#define RECORD_FOLDER "ane"

/* The first release also compiled this form of a variant, with float16 ports. */
#define OLD_HALF_FOLDER "half"

/* The folders of variants whose latest load failed, as a tsearch() tree. Loads and purges, which
 * use it, share a thread. */
static void *failing_folders;

static const char *record_path(path_buffer out, const char *folder, const model_route *route) {
    path_buffer records;
    return path_join(out, path_join(records, folder, RECORD_FOLDER), route->name);
}

static bool has_record(const char *folder, const model_route *route) {
    path_buffer path;
    return access(record_path(path, folder, route), F_OK) == 0;
}

/* A record that is there is sealed, and would look damaged while it was being written. */
static bool keep_record(const char *folder, const model_route *route, error_info *error) {
    path_buffer path;
    return has_record(folder, route) ||
           (folder_create_parent(record_path(path, folder, route), error) &&
            file_write(path, "", 0, error));
}

static bool open_form(const model_route *route, const char *folder, const char *form,
                      apple_model *out, error_info *error) {
    path_buffer path;
    const char *slash = strrchr(folder, '/');
    return model_open(route, path_join(path, folder, form), slash ? slash + 1 : folder, out, error);
}

static void purge_form(const model_route *route, const char *folder, const char *form) {
    apple_model model;
    error_info error;
    if (open_form(route, folder, form, &model, &error))
        model_purge(&model);
    model_close(&model);
}

void program_unload(engine_program *program) {
    procedures_free(program->procedures, program->source->function_count);
    model_close(&program->model);
    free(program);
}

/* Others have loaded a model only after that same object was compiled, or was found in the cache.
 * So if Apple denies having what it has just compiled, this one is compiled too. */
static bool make_loadable(apple_model *model, bool just_compiled, error_info *error) {
    return model_find_compiled(model, error) || (just_compiled && model_compile(model, error));
}

static int compare_folders(const void *first, const void *second) {
    return strcmp(first, second);
}

/* Returns whether it is the first since the variant last loaded. */
static bool note_failure(const char *folder) {
    if (tfind(folder, &failing_folders, compare_folders))
        return false;
    require_memory(tsearch(copy_string(folder), &failing_folders, compare_folders));
    return true;
}

static void forget_failures(const char *folder) {
    char **found = tfind(folder, &failing_folders, compare_folders);
    char *kept = found ? *found : NULL;
    tdelete(folder, &failing_folders, compare_folders);
    free(kept);
}

/* An old copy may be damaged, whatever the error says. One that fails for an unclear cause is
 * replaced only once, since a compile is dear and the cause may last. */
static bool should_purge(const engine_program *failed, bool just_compiled, error_code code) {
    if (code == CODE_REFUSED || code == CODE_NOT_FOUND)
        return true;
    return !failed->model.found_no_room && note_failure(failed->source->folder) && !just_compiled;
}

bool program_load(const model_route *route, const variant *source, bool just_compiled,
                  engine_program **out, error_info *error) {
    if (!has_record(source->folder, route))
        return FAIL(error, CODE_NOT_FOUND, "%s is not compiled for the Neural Engine", source->key);
    engine_program *program = allocate(sizeof *program);
    program->source = source;
    apple_model *model = &program->model;
    if (open_form(route, source->folder, VARIANT_PROGRAM_FOLDER, model, error) &&
        make_loadable(model, just_compiled, error) && model_load(model, error) &&
        procedures_read(model, source, &program->procedures, error)) {
        forget_failures(source->folder);
        *out = program;
        return true;
    }
    bool is_doubted = should_purge(program, just_compiled, error->code);
    program_unload(program);
    if (is_doubted)
        purge_form(route, source->folder, VARIANT_PROGRAM_FOLDER);
    /* Only the failure of a fresh copy is a verdict. */
    if (is_doubted && !just_compiled)
        error->code = CODE_NOT_FOUND;
    return false;
}

bool program_compile(const model_route *route, const variant *source, error_info *error) {
    apple_model model;
    if (!procedures_check(source, error) ||
        !open_form(route, source->folder, VARIANT_PROGRAM_FOLDER, &model, error))
        return false;
    bool compiled = model_find_compiled(&model, error) || model_compile(&model, error);
    if (!compiled)
        model_purge(&model);
    model_close(&model);
    return compiled && keep_record(source->folder, route, error);
}

static void purge_forms(const model_route *route, const char *folder) {
    purge_form(route, folder, VARIANT_PROGRAM_FOLDER);
    purge_form(route, folder, OLD_HALF_FOLDER);
}

/* The client route needs only the folder's name. The other must read and hash every file, so it is
 * asked only where it was used. */
void program_purge(const char *variant_folder) {
    forget_failures(variant_folder);
    if (has_record(variant_folder, &memory_route))
        purge_forms(&memory_route, variant_folder);
    purge_forms(&client_route, variant_folder);
}
