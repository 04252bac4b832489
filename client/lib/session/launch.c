#include "client/lib/session/launch.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/system/places.h"
#include "proto/system/socket.h"

#define DAEMON "anebd"
#define IDLE_SECONDS "60"

static bool find_near(const char *file, char out[PATH_MAX]) {
    static const char *const folders[] = {".", "../bin", ANEB_LIBRARY_TO_PROGRAMS};
    int length = (int)(strrchr(file, '/') - file);
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%.*s/%s/" DAEMON, length, file, folders[i]) < PATH_MAX &&
            realpath(path, out) && access(out, X_OK) == 0)
            return true;
    }
    return false;
}

/* The daemon that came with this library comes before whichever is on the PATH. */
static const char *find_daemon(char room[PATH_MAX]) {
    static const char inside_the_library;
    char file[PATH_MAX];
    Dl_info library;
    if (dladdr(&inside_the_library, &library) && strchr(library.dli_fname, '/') &&
        realpath(library.dli_fname, file) && find_near(file, room))
        return room;
    return launch_find_executable(file) && find_near(file, room) ? room : DAEMON;
}

/* The host's signal mask, ignored signals and descriptors must not live on in the daemon. */
static int isolate(posix_spawn_file_actions_t *actions, posix_spawnattr_t *attributes,
                   int complaints) {
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    int cause = posix_spawn_file_actions_adddup2(actions, complaints, STDERR_FILENO);
    if (!cause)
        cause = posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!cause)
        cause = posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (!cause)
        cause = launch_close_others(actions, &flags);
    return cause ? cause : posix_spawnattr_setflags(attributes, flags);
}

/* Returns 0 or an errno value. */
static int spawn(char *const arguments[], int complaints, pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause)
        return cause;
    cause = posix_spawnattr_init(&attributes);
    if (!cause) {
        cause = isolate(&actions, &attributes, complaints);
        if (!cause)
            cause = posix_spawnp(child, arguments[0], &actions, &attributes, arguments,
                                 launch_environment());
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

/* The exit status is not used, because a host that ignores or handles SIGCHLD may have taken it. */
static void await_complaint(pid_t child, int complaints, error_info *error) {
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    char text[ERROR_MESSAGE_SIZE];
    ssize_t length = read(complaints, text, sizeof text);
    while (length > 0 && text[length - 1] == '\n')
        length--;
    if (length > 0)
        error_set(error, CODE_NO_DAEMON, "a daemon could not be started: %.*s", (int)length, text);
}

bool launch_daemon(const char *socket, const char *cache_dir, error_info *error) {
    char socket_path[PATH_MAX];
    char cache_path[PATH_MAX];
    int complaints[2];
    if (!places_socket(socket, socket_path, error) || !places_cache(cache_dir, cache_path, error) ||
        !socket_pair(complaints, error))
        return false;
    char room[PATH_MAX];
    char *program = (char *)find_daemon(room);
    char *arguments[] = {program,     "--detach",    "--idle-exit", IDLE_SECONDS, "--socket",
                         socket_path, "--cache-dir", cache_path,    NULL};
    pid_t child = 0;
    int cause = spawn(arguments, complaints[1], &child);
    close(complaints[1]);
    if (!cause)
        await_complaint(child, complaints[0], error);
    close(complaints[0]);
    return !cause || FAIL(error, CODE_NO_DAEMON,
                          "no daemon is listening on %s, and %s cannot be run: %s; start " DAEMON
                          " yourself, or put it on the PATH",
                          socket_path, program, strerror(cause));
}
