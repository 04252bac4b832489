/* aneb service install|uninstall|status */
#include "client/cli/machine/service.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/machine/service_files.h"
#include "client/cli/machine/service_manager.h"
#include "client/cli/support/child.h"
#include "client/cli/support/command.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/sibling.h"
#include "client/cli/support/terminal.h"
#include "proto/base/text.h"
#include "proto/system/places.h"
#include "proto/system/socket.h"

#define IDLE_SECONDS "300"
#define HOMEBREW_KEG "/Cellar/aneb/"

enum {
    ACTION_INSTALL,
    ACTION_UNINSTALL,
    ACTION_STATUS
};

static const command_option reset_option = {.name = "reset",
                                            .help = "With install: forget the earlier options"};

/* The record holds `program`, `socket`, `cache_dir` and `options`. NULL if there is none. */
static json_t *read_record(void) {
    char path[PATH_MAX];
    return json_load_file(service_manager_record(path), 0, NULL);
}

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static bool is_installed(void) {
    char path[PATH_MAX];
    return access(service_manager_file(path), F_OK) == 0;
}

json_t *service_describe(void) {
    char path[PATH_MAX];
    bool installed = is_installed();
    json_t *description = require_memory(json_pack(
        "{ss sb sb so sn sn sn s[]}", "manager", service_manager_name, "installed", installed,
        "listening", installed && service_manager_is_listening(), "file",
        json_text(service_manager_file(path)), "program", "socket", "cache_dir", "options"));
    const char *log = service_manager_log(path);
    json_object_set_new(description, "log", log ? json_text(log) : json_null());
    json_t *record = installed ? read_record() : NULL;
    json_object_update_existing(description, record);
    json_decref(record);
    return description;
}

static void print_status(const json_t *service) {
    if (!json_is_true(json_object_get(service, "installed"))) {
        puts("The service is not installed; clients start a daemon when they need one.");
        return;
    }
    if (json_is_true(json_object_get(service, "listening")))
        printf("The service is installed, and %s starts the daemon on demand.\n",
               service_manager_name);
    else
        printf("The service is installed, but %s is not listening; run `aneb service install`.\n",
               service_manager_name);
    static const char *const keys[] = {"file", "program", "socket", "cache_dir"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        if (text_at(service, keys[i]))
            printf("  %-10s %s\n", keys[i], escape(text_at(service, keys[i])).text);
    }
    const char *log = text_at(service, "log");
    printf("  %-10s %s\n", "log", escape(log ? log : "journalctl --user -u anebd").text);
    const json_t *options = json_object_get(service, "options");
    printf("  %-10s%s", "options", json_array_size(options) ? "" : " none");
    for (size_t i = 0; i < json_array_size(options); i++) {
        const char *word = json_string_value(json_array_get(options, i));
        printf(" %s", escape(word ? word : "").text);
    }
    putchar('\n');
}

/* Homebrew deletes a release's folder when it upgrades, and keeps a link to the current one. */
static bool find_daemon(char out[PATH_MAX], error_info *error) {
    if (!sibling_find("anebd", out, error))
        return false;
    const char *keg = strstr(out, HOMEBREW_KEG);
    if (keg) {
        char *lasting = format_string("%.*s/opt/aneb/bin/anebd", (int)(keg - out), out);
        if (access(lasting, X_OK) == 0)
            snprintf(out, PATH_MAX, "%s", lasting);
        free(lasting);
    }
    return true;
}

static bool check_word(const char *word, error_info *error) {
    bool is_printable = word && text_is_utf8(word);
    for (const char *next = word; is_printable && *next; next++)
        is_printable = (unsigned char)*next >= ' ' && *next != '\x7f';
    return is_printable ||
           FAIL(error, CODE_INVALID_ARGUMENT,
                "a service's paths and options must be printable UTF-8, and '%s' is not",
                word ? word : "");
}

static bool add_word(json_t *list, const char *word, error_info *error) {
    if (!check_word(word, error))
        return false;
    json_array_append_new(list, require_memory(json_string(word)));
    return true;
}

static bool set_word(json_t *object, const char *key, const char *word, error_info *error) {
    if (!check_word(word, error))
        return false;
    json_object_set_new(object, key, require_memory(json_string(word)));
    return true;
}

/* What is given now comes before what was given last time, and that before the default. */
static const char *earlier_place(const json_t *record, const char *key, const char *variable) {
    const char *given = getenv(variable);
    return given && given[0] ? NULL : text_at(record, key);
}

static bool update_record(const command_line *line, json_t *record, error_info *error) {
    char program[PATH_MAX];
    char socket[PATH_MAX];
    char cache[PATH_MAX];
    struct sockaddr_un address;
    if (!find_daemon(program, error) ||
        !places_socket(earlier_place(record, "socket", "ANEB_SOCKET"), socket, error) ||
        !places_cache(earlier_place(record, "cache_dir", "ANEB_CACHE_DIR"), cache, error) ||
        !socket_address(socket, &address, error))
        return false;
    if (line->operand_count > 0 || !json_is_array(json_object_get(record, "options")))
        json_object_set_new(record, "options", require_memory(json_array()));
    for (size_t i = 0; i < line->operand_count; i++) {
        if (!add_word(json_object_get(record, "options"), line->operands[i], error))
            return false;
    }
    return set_word(record, "program", program, error) &&
           set_word(record, "socket", socket, error) && set_word(record, "cache_dir", cache, error);
}

/* The user's options come last, and so override ours. */
static bool build_command(const json_t *record, json_t *words, error_info *error) {
    char path[PATH_MAX];
    const char *log = service_manager_log(path);
    const char *ours[] = {text_at(record, "program"),
                          "--socket",
                          text_at(record, "socket"),
                          "--cache-dir",
                          text_at(record, "cache_dir"),
                          "--idle-exit",
                          IDLE_SECONDS,
                          log ? "--log-file" : NULL,
                          log,
                          NULL};
    for (size_t i = 0; ours[i]; i++) {
        if (!add_word(words, ours[i], error))
            return false;
    }
    const json_t *options = json_object_get(record, "options");
    for (size_t i = 0; i < json_array_size(options); i++) {
        if (!add_word(words, json_string_value(json_array_get(options, i)), error))
            return false;
    }
    return true;
}

/* A daemon that refused its options would leave every client waiting on the manager's socket. */
static bool check_options(const json_t *words, error_info *error) {
    size_t count = json_array_size(words);
    const char **arguments = allocate_array(count + 2, sizeof *arguments);
    arguments[0] = json_string_value(json_array_get(words, 0));
    arguments[1] = "--check-options";
    for (size_t i = 1; i < count; i++)
        arguments[i + 1] = json_string_value(json_array_get(words, i));
    bool accepted = child_succeeds(arguments, error);
    free(arguments);
    return accepted;
}

/* It would keep the cache locked against the service's daemon. */
static bool check_no_other_daemon(const char *socket, error_info *error) {
    int descriptor;
    if ((is_installed() && service_manager_is_listening()) ||
        !socket_connect(socket, &descriptor, error))
        return true;
    close(descriptor);
    return FAIL(error, CODE_BUSY,
                "a daemon is already running on %s; end it with `aneb stop` first", socket);
}

static bool save_record(const json_t *record, error_info *error) {
    char path[PATH_MAX];
    char *text = require_memory(json_dumps(record, JSON_INDENT(2)));
    bool saved = service_file_write(service_manager_record(path), "@RECORD@\n",
                                    (template_field[]){{"@RECORD@", text}, {0}}, error);
    free(text);
    return saved;
}

static bool install(const command_line *line, error_info *error) {
    json_t *record = require_memory(json_object());
    json_t *earlier = option_text(line, &reset_option) ? NULL : read_record();
    json_object_update(record, earlier);
    json_decref(earlier);
    json_t *words = require_memory(json_array());
    bool installed =
        update_record(line, record, error) && build_command(record, words, error) &&
        check_options(words, error) && check_no_other_daemon(text_at(record, "socket"), error) &&
        service_manager_install(&(service_definition){text_at(record, "socket"), words}, error) &&
        save_record(record, error);
    json_decref(words);
    json_decref(record);
    return installed;
}

static bool uninstall(error_info *error) {
    char path[PATH_MAX];
    return (!is_installed() || service_manager_uninstall(error)) &&
           service_file_remove(service_manager_record(path), error);
}

/* anebd takes any unambiguous start of an option's name, and NAME=VALUE. */
static bool abbreviates(const char *word, const char *option) {
    size_t length = strcspn(word, "=");
    return length > strlen("--") && strncmp(word, option, length) == 0;
}

static int check_operands(const command_line *line) {
    for (size_t i = 0; i < line->operand_count; i++) {
        const char *word = line->operands[i];
        if (line->action != ACTION_INSTALL)
            return report_usage(line, "unexpected '%s'", word);
        if (abbreviates(word, "--socket") || abbreviates(word, "--cache-dir"))
            return report_usage(line, "give %s before the --, as the service needs to know it too",
                                word);
        if (abbreviates(word, "--detach") || abbreviates(word, "--help") ||
            abbreviates(word, "--version") || abbreviates(word, "--check-options"))
            return report_usage(line, "%s would end the service's daemon at once", word);
    }
    return EXIT_DONE;
}

static int run(const command_line *line) {
    if (check_operands(line) != EXIT_DONE)
        return EXIT_USAGE;
    error_info error;
    if ((line->action == ACTION_INSTALL && !install(line, &error)) ||
        (line->action == ACTION_UNINSTALL && !uninstall(&error)))
        return report_error(&error);
    json_t *service = service_describe();
    if (line->json) {
        print_json(service);
        return EXIT_DONE;
    }
    print_status(service);
    json_decref(service);
    return EXIT_DONE;
}

const command service_command = {
    .name = "service",
    .actions = "install|uninstall|status",
    .operands = "[-- ANEBD_OPTION...]",
    .most_operands = SIZE_MAX,
    .summary = "Have launchd or systemd start the daemon on demand",
    .details = "The service is this user's own, and needs no root. Its daemon starts with the\n"
               "first client and exits after " IDLE_SECONDS
               " idle seconds. Options after -- are passed to\n"
               "anebd. Installing again restarts the daemon, and keeps the earlier socket, cache\n"
               "folder and options unless new ones are given. Uninstalling leaves the cache.\n",
    .options = {&reset_option},
    .run = run,
};
