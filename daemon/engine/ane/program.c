#include "daemon/engine/ane/program.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/os/files.h"
#include "daemon/os/log.h"
#include "daemon/os/memory.h"

#define RECORD_FOLDER "ane"

static const char *const forms[] = {VARIANT_PROGRAM_FOLDER, VARIANT_HALF_FOLDER};

enum {
    FORM_COUNT = sizeof forms / sizeof *forms
};

static const char *record_path(path_buffer out, const char *folder, const model_route *route) {
    path_buffer records;
    return path_join(out, path_join(records, folder, RECORD_FOLDER), route->name);
}

/* NULL if there is no record, or it was cut short. */
static const char *recorded_form(const char *folder, const model_route *route) {
    path_buffer path;
    char *text;
    size_t size;
    error_info ignored;
    if (!file_read(record_path(path, folder, route), &text, &size, &ignored))
        return NULL;
    const char *form = NULL;
    for (size_t i = 0; i < FORM_COUNT; i++) {
        if (strcmp(text, forms[i]) == 0)
            form = forms[i];
    }
    free(text);
    return form;
}

static bool record_form(const char *folder, const model_route *route, const char *form,
                        error_info *error) {
    const char *recorded = recorded_form(folder, route);
    if (recorded && strcmp(recorded, form) == 0)
        return true; /* The file is sealed, and would look damaged while it was being written. */
    path_buffer path;
    return folder_create_parent(record_path(path, folder, route), error) &&
           file_write(path, form, strlen(form), error);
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

static bool load_form(const model_route *route, const variant *source, const char *form,
                      bool just_compiled, engine_program **out, error_info *error) {
    engine_program *program = allocate(sizeof *program);
    program->source = source;
    apple_model *model = &program->model;
    if (open_form(route, source->folder, form, model, error) &&
        make_loadable(model, just_compiled, error) && model_load(model, error) &&
        procedures_read(model, source, &program->procedures, error)) {
        *out = program;
        return true;
    }
    program_unload(program);
    return false;
}

bool program_load(const model_route *route, const variant *source, bool just_compiled,
                  engine_program **out, error_info *error) {
    const char *form = recorded_form(source->folder, route);
    if (!form)
        return FAIL(error, CODE_NOT_FOUND, "%s is not compiled for the Neural Engine", source->key);
    if (load_form(route, source, form, just_compiled, out, error))
        return true;
    if (error->code != CODE_REFUSED && error->code != CODE_NOT_FOUND)
        return false;
    /* An old copy may be damaged, so only the failure of a fresh one is a verdict. */
    purge_form(route, source->folder, form);
    if (!just_compiled)
        error->code = CODE_NOT_FOUND;
    return false;
}

static bool compile_form(const model_route *route, const variant *source, const char *form,
                         error_info *error) {
    apple_model model;
    if (!open_form(route, source->folder, form, &model, error))
        return false;
    bool compiled = model_find_compiled(&model, error) || model_compile(&model, error);
    if (!compiled)
        model_purge(&model);
    model_close(&model);
    return compiled;
}

/* The driver may refuse what the compiler took, and by load() it is too late to change form. */
static bool try_float_ports(const model_route *route, const variant *source, error_info *error) {
    if (!compile_form(route, source, VARIANT_PROGRAM_FOLDER, error))
        return false;
    engine_program *program;
    if (load_form(route, source, VARIANT_PROGRAM_FOLDER, true, &program, error)) {
        program_unload(program);
        return true;
    }
    if (error->code != CODE_REFUSED)
        return true;
    purge_form(route, source->folder, VARIANT_PROGRAM_FOLDER);
    return false;
}

bool program_compile(const model_route *route, const variant *source, error_info *error) {
    if (!procedures_check(source, error))
        return false;
    /* A form that worked is kept to: handles have its strides, and a failed compile is dear. */
    const char *form = recorded_form(source->folder, route);
    path_buffer half;
    bool has_half = access(path_join(half, source->folder, VARIANT_HALF_FOLDER), F_OK) == 0;
    if (has_half && (!form || strcmp(form, VARIANT_HALF_FOLDER) != 0)) {
        if (try_float_ports(route, source, error))
            return record_form(source->folder, route, VARIANT_PROGRAM_FOLDER, error);
        if (error->code != CODE_REFUSED)
            return false;
        log_write(LOG_LEVEL_INFO, "trying %s with float16 ports, as %s", source->key,
                  error->message);
    }
    form = has_half ? VARIANT_HALF_FOLDER : VARIANT_PROGRAM_FOLDER;
    return compile_form(route, source, form, error) &&
           record_form(source->folder, route, form, error);
}

/* The client route needs only the folder's name. The other must read and hash every file, so it is
 * asked only where it was used. */
void program_purge(const char *variant_folder) {
    const char *form = recorded_form(variant_folder, &memory_route);
    if (form)
        purge_form(&memory_route, variant_folder, form);
    form = recorded_form(variant_folder, &client_route);
    for (size_t i = 0; i < FORM_COUNT; i++) {
        if (!form || form == forms[i])
            purge_form(&client_route, variant_folder, forms[i]);
    }
}
