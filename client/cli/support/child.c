#include "client/cli/support/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/cli/support/memory.h"
#include "proto/system/clock.h"

#define SHORT_LIMIT (60 * SECOND)

extern char **environ; // NOLINT(readability-redundant-declaration): macOS does not declare it.

/* Returns 0 or an errno value. */
static int spawn(const char *const *arguments, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause)
        return cause;
    cause = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!cause)
        cause = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (!cause)
        cause =
            posix_spawnp(child, arguments[0], &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

/* Returns whether the output ended before the deadline. */
static bool collect(int descriptor, int64_t deadline, char **out) {
    size_t size;
    FILE *text = require_memory(open_memstream(out, &size));
    bool has_ended = false;
    for (int64_t now = clock_now(); !has_ended && now < deadline; now = clock_now()) {
        struct pollfd watched = {.fd = descriptor, .events = POLLIN};
        if (poll(&watched, 1, (int)((deadline - now) / MILLISECOND) + 1) <= 0)
            continue;
        char block[BUFSIZ];
        ssize_t length = read(descriptor, block, sizeof block);
        if (length > 0)
            fwrite(block, 1, length, text);
        has_ended = length == 0 || (length < 0 && errno != EINTR);
    }
    fclose(text);
    require_memory(*out);
    return has_ended;
}

bool child_run(const char *const *arguments, int64_t limit, child_result *out, error_info *error) {
    *out = (child_result){0};
    int ends[2];
    if (pipe(ends) != 0)
        return FAIL_SYSTEM(error, "cannot run %s", arguments[0]);
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    pid_t child = 0;
    int cause = spawn(arguments, ends[1], &child);
    close(ends[1]);
    if (!cause) {
        out->timed_out = !collect(ends[0], clock_now() + limit, &out->output);
        /* One that is stuck in the kernel may not even die, so it is not waited for. */
        if (out->timed_out)
            kill(child, SIGKILL);
        else
            waitpid(child, &out->status, 0);
    }
    close(ends[0]);
    return !cause ||
           FAIL(error, CODE_NOT_FOUND, "cannot run %s: %s", arguments[0], strerror(cause));
}

bool child_succeeds(const char *const *arguments, error_info *error) {
    child_result result;
    if (!child_run(arguments, SHORT_LIMIT, &result, error))
        return false;
    bool succeeded = !result.timed_out && result.status == 0;
    if (!succeeded) {
        error_set(error, CODE_IO, "`%s", arguments[0]);
        for (size_t i = 1; arguments[i]; i++)
            error_set(error, CODE_IO, "%s %s", error->message, arguments[i]);
        error_set(error, CODE_IO, "%s` %s: %.*s", error->message,
                  result.timed_out ? "did not end" : "failed", (int)strcspn(result.output, "\n"),
                  result.output);
    }
    free(result.output);
    return succeeded;
}
