#include "client/cli/inspect_child.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/cli/memory.h"
#include "client/cli/model.h"
#include "client/cli/observer.h"
#include "client/cli/sibling.h"
#include "client/cli/terminal.h"
#include "client/lib/locate.h"
#include "proto/port.h"

extern char **environ;

enum {
    FIXED_ARGUMENTS = 10 /* All but the shapes, with the NULL at the end. */
};

static bool locate_in_folder(const char *folder, model_location *out, error_info *error) {
    snprintf(out->folder, sizeof out->folder, "%s", folder);
    out->format = ANEB_FORMAT_MLMODEL;
    if (path_join(out->main_path, folder, MAIN_FILE_MLMODEL, error) &&
        access(out->main_path, F_OK) == 0)
        return true;
    out->format = ANEB_FORMAT_MIL;
    return path_join(out->main_path, folder, MAIN_FILE_MIL, error);
}

static bool locate(const command_line *line, model_location *out, error_info *error) {
    if (!locate_model(line->operands[0], out, error))
        return false;
    if (!out->is_program_id)
        return true;
    model_session session;
    aneb_signature *signature = NULL;
    bool found = model_session_open(&session, line, NULL, error) &&
                 model_describe(&session, &signature, error) &&
                 locate_in_folder(signature->folder, out, error);
    aneb_free(signature);
    model_session_close(&session);
    return found;
}

/* The importer takes only 'x' between sizes. */
static char *shape_argument(const char *shape) {
    char *argument = format_string("--shape=%s", shape);
    for (char *at = strrchr(argument, '='); *at; at++)
        *at = (char)(*at == ',' ? 'x' : *at);
    return argument;
}

static char **list_arguments(const command_line *line, const char *action,
                             const model_location *model) {
    char **arguments = allocate_array(FIXED_ARGUMENTS + line->given_count, sizeof *arguments);
    char **next = arguments;
    *next++ = format_string("aneb-import");
    *next++ = format_string("--format=%s", model->format == ANEB_FORMAT_MIL ? "mil" : "mlmodel");
    if (option_text(line, &function_option))
        *next++ = format_string("--function=%s", option_text(line, &function_option));
    if (option_text(line, &optimize_option))
        *next++ = format_string("--optimize");
    for (size_t i = 0; option_at(line, &shape_option, i); i++)
        *next++ = shape_argument(option_at(line, &shape_option, i));
    const char *const operands[] = {"--", action, model->main_path, model->folder};
    for (size_t i = 0; i < sizeof operands / sizeof *operands; i++)
        *next++ = format_string("%s", operands[i]);
    return arguments;
}

/* Returns the read end of the child's standard output, or -1 with errno set. */
static int start_child(const char *path, char **arguments, pid_t *child) {
    int ends[2];
    if (pipe(ends) != 0)
        return -1;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addclose(&actions, ends[0]);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    int failure = posix_spawn(child, path, &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (failure)
        close(ends[0]);
    errno = failure;
    return failure ? -1 : ends[0];
}

/* The child writes no NUL, so reading up to one reads it all. */
static char *read_to_end(int descriptor) {
    FILE *stream = require_memory(fdopen(descriptor, "r"));
    char *text = NULL;
    size_t capacity = 0;
    bool has_text = getdelim(&text, &capacity, '\0', stream) >= 0;
    fclose(stream);
    if (has_text)
        return text;
    free(text);
    return format_string("%s", "");
}

static bool run_child(char **arguments, char **out, error_info *error) {
    char path[PATH_MAX];
    pid_t child;
    if (!sibling_find(arguments[0], path, error))
        return false;
    int output = start_child(path, arguments, &child);
    if (output < 0)
        return FAIL_SYSTEM(error, "cannot run %s", path);
    *out = read_to_end(output);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS)
        return true;
    if (WIFEXITED(status) && **out)
        error_set(error, CODE_INVALID_MODEL, "%s", *out);
    else
        error_set(error, CODE_INTERNAL, "%s ended without an answer (%s)", path,
                  WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see its message above");
    free(*out);
    return false;
}

bool importer_run(const command_line *line, const char *action, char **file, char **out,
                  error_info *error) {
    model_location model;
    if (!locate(line, &model, error))
        return false;
    char **arguments = list_arguments(line, action, &model);
    bool done = run_child(arguments, out, error);
    for (char **argument = arguments; *argument; argument++)
        free(*argument);
    free(arguments);
    if (done && file)
        *file = format_string("%s", model.main_path);
    return done;
}

bool importer_report(const command_line *line, const char *action, json_t **out,
                     error_info *error) {
    char *file;
    char *text;
    if (!importer_run(line, action, &file, &text, error))
        return false;
    *out = require_memory(json_pack("{so}", "file", json_text(file)));
    bool is_report = json_object_update_new(*out, json_loads(text, 0, NULL)) == 0;
    free(file);
    free(text);
    if (is_report)
        return true;
    json_decref(*out);
    return FAIL(error, CODE_INTERNAL, "aneb-import's report cannot be read; reinstall aneb");
}

const char *report_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

void report_warn(const json_t *report) {
    const json_t *warnings = json_object_get(report, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        print_notice(STYLE_WARNING, "warning", "%s",
                     escape(json_string_value(json_array_get(warnings, i))).text);
}
