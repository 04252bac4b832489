/* aneb stop: asks the daemon to exit, and waits until it has. */

#include <unistd.h>

#include "client/cli/daemon/process.h"
#include "client/cli/support/command.h"
#include "client/cli/support/observer.h"
#include "client/cli/support/terminal.h"
#include "client/lib/session/client.h"
#include "proto/system/clock.h"

#define TIME_LIMIT (30 * SECOND)
#define CHECK_INTERVAL (2 * MILLISECOND)

static bool ask_to_stop(aneb_client *client, error_info *error) {
    Aneb__Empty empty = ANEB__EMPTY__INIT;
    Aneb__Request request = ANEB__REQUEST__INIT;
    request.body_case = ANEB__REQUEST__BODY_STOP;
    request.stop = &empty;
    Aneb__Reply *reply =
        client_call_within(client, &request, ANEB__REPLY__BODY_DONE, TIME_LIMIT, error);
    if (!reply)
        return error->code == CODE_DISCONNECTED; /* It was already on its way out. */
    aneb__reply__free_unpacked(reply, NULL);
    return true;
}

static bool wait_until_gone(pid_t pid, error_info *error) {
    int64_t deadline = clock_now() + TIME_LIMIT;
    while (process_is_running(pid)) {
        if (clock_now() > deadline)
            return FAIL(error, CODE_TIMEOUT, "anebd has not exited; end it with `kill -9 %d`", pid);
        usleep(CHECK_INTERVAL / MICROSECOND);
    }
    return true;
}

static int stop(const command_line *line) {
    aneb_client *client = NULL;
    error_info error;
    if (!observer_open(false, &client, &error))
        return report_error(&error);
    pid_t pid = (pid_t)aneb_client_get_info(client)->daemon_pid;
    bool asked = ask_to_stop(client, &error);
    aneb_disconnect(client);
    if (!asked || !wait_until_gone(pid, &error))
        return report_error(&error);
    if (line->json)
        print_json(json_pack("{si}", "pid", pid));
    else
        printf("Stopped anebd (pid %d).\n", pid);
    return EXIT_DONE;
}

const command stop_command = {
    .name = "stop",
    .summary = "Stop the daemon, and wait until it has gone",
    .details = "Every session ends. An installed service starts again on the next connection.\n",
    .run = stop,
};
