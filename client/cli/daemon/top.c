/* aneb top: the status, redrawn until q is pressed. */

#include <poll.h>
#include <signal.h>
#include <termios.h>
#include <unistd.h>

#include "client/cli/daemon/dashboard.h"
#include "client/cli/support/command.h"
#include "client/cli/support/interrupt.h"
#include "client/cli/support/observer.h"
#include "client/cli/support/terminal.h"

/* A screen of its own, with no cursor and no wrapping; and back. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define CLEAR_SCREEN "\033[H\033[J"

enum {
    FRAME_BYTES = 1 << 16
};

static const command_option interval_option = {.name = "interval",
                                               .value = "S",
                                               .help = "Seconds between updates (default: 1)",
                                               .least = 0.05,
                                               .most = 3600};
static const command_option count_option = {.name = "count",
                                            .value = "N",
                                            .help = "Exit after N updates (in a pipe, default: 1)",
                                            .least = 1,
                                            .most = 1e9,
                                            .whole = true};

typedef struct {
    bool owned;
    bool has_keys;
    struct termios before;
} screen;

static void wake(int number) {
    (void)number;
}

static void screen_enter(screen *display) {
    static char frame[FRAME_BYTES]; /* A frame that goes out in one write does not flicker. */
    setvbuf(stdout, frame, _IOFBF, sizeof frame);
    fputs(ENTER_SCREEN, stdout);
    struct sigaction on_resize = {.sa_handler = wake, .sa_flags = SA_RESTART};
    sigaction(SIGWINCH, &on_resize, NULL);
    display->has_keys = tcgetattr(STDIN_FILENO, &display->before) == 0;
    if (!display->has_keys)
        return;
    struct termios by_key = display->before;
    by_key.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    by_key.c_cc[VMIN] = 1;
    /* These would hand the shell a terminal that is still ours. */
    by_key.c_cc[VSUSP] = _POSIX_VDISABLE;
    by_key.c_cc[VQUIT] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &by_key);
}

static void screen_leave(const screen *display) {
    if (display->has_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &display->before);
    fputs(LEAVE_SCREEN, stdout);
    fflush(stdout);
}

/* Returns whether to go on. A signal or any other key brings the update forward. */
static bool wait_for_update(const screen *display, double seconds) {
    struct pollfd keys = {.fd = display->has_keys ? STDIN_FILENO : -1, .events = POLLIN};
    char key = 0;
    if (!interrupted() && poll(&keys, 1, (int)(seconds * 1000)) > 0 &&
        read(STDIN_FILENO, &key, 1) != 1)
        return false;
    return !interrupted() && key != 'q' && key != 'Q';
}

static void show(const command_line *line, const screen *display, const json_t *status,
                 const json_t *earlier) {
    if (line->json) {
        json_dumpf(status, stdout, JSON_COMPACT | JSON_STYLE);
        putchar('\n');
    } else if (display->owned) {
        fputs(CLEAR_SCREEN, stdout);
        dashboard_print_live(status, earlier);
        printf("%sq quits%s", style(stdout, STYLE_FAINT), style(stdout, STYLE_PLAIN));
    } else {
        fputs(earlier ? "\n" : "", stdout);
        dashboard_print_live(status, earlier);
    }
    fflush(stdout);
}

static bool watch(aneb_client *client, const command_line *line, const screen *display,
                  error_info *error) {
    double interval = option_number(line, &interval_option, 1);
    long count = (long)option_number(line, &count_option, display->owned ? 0 : 1);
    json_t *earlier = NULL;
    json_t *status;
    for (long shown = 1; (status = observer_status(client, error)); shown++) {
        show(line, display, status, earlier);
        json_decref(earlier);
        earlier = status;
        if (shown == count || !wait_for_update(display, interval))
            break;
    }
    bool done = status != NULL;
    json_decref(earlier);
    return done;
}

static int top(const command_line *line) {
    aneb_client *client = NULL;
    error_info error;
    if (!observer_open(false, &client, &error))
        return report_error(&error);
    interrupt_catch();
    screen display = {.owned = terminal_is_live(stdout) && !line->json};
    if (display.owned)
        screen_enter(&display);
    bool done = watch(client, line, &display, &error);
    if (display.owned)
        screen_leave(&display);
    aneb_disconnect(client);
    if (!done && error.code == CODE_DISCONNECTED)
        error_set(&error, CODE_NO_DAEMON, "the daemon has exited");
    return done ? EXIT_DONE : report_error(&error);
}

const command top_command = {
    .name = "top",
    .summary = "Watch who is using the devices",
    .details = "Press q to quit. Never starts a daemon. The columns are those of `aneb status`.\n"
               "With --json, each update is the whole status on one line.\n",
    .options = {&interval_option, &count_option},
    .run = top,
};
