/* soak_client LEDGER SEED: works at random until the ledger says to end. See soak.py. */

#include "tests/soak/client.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "tests/soak/batch.h"
#include "tests/soak/task.h"

enum {
    /* Only there to end a hang: SIGALRM kills a client that spends this long on one thing. */
    PATIENCE_SECONDS = 60,
    RETRY_NANOSECONDS = 20 * 1000 * 1000,
    APPS = 8,
    BATCHES_A_SESSION = 400,
    BATCHES_A_TASK = 40,
};

soaker self;

/* SplitMix64. */
uint32_t roll(uint32_t count) {
    uint64_t value = self.dice += 0x9e3779b97f4a7c15U;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return (uint32_t)((value ^ value >> 31) % count);
}

void require(bool condition, const char *format, ...) {
    if (condition)
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "client %d: ", (int)getpid());
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, " (the last error: %s)\n", aneb_last_error());
    _exit(EXIT_FAILURE);
}

bool went_well(aneb_status status, const char *call) {
    if (status == ANEB_OK)
        return true;
    require(status == ANEB_DISCONNECTED, "%s gave %s", call, aneb_status_name(status));
    require(self.books->broker_pid != aneb_client_get_info(self.client)->daemon_pid,
            "%s found the session over, though its broker lives", call);
    self.is_disconnected = true;
    return false;
}

bool survived(aneb_status status, aneb_device device, const char *call) {
    bool is_of_worker = status == ANEB_LOST || status == ANEB_TIMEOUT || status == ANEB_QUARANTINED;
    bool is_of_standin =
        status == ANEB_DEVICE_FAILED || status == ANEB_BUSY || status == ANEB_REFUSED;
    if (is_of_worker || (is_of_standin && device == ANEB_DEVICE_ANE))
        return false;
    bool has_met_mishap = self.mishaps % 2 == 1 || self.mishaps != self.books->mishaps;
    if (has_met_mishap && (status == ANEB_IO || status == ANEB_NOT_FOUND)) {
        self.is_disconnected = true; /* Its models must be loaded again. */
        return false;
    }
    return went_well(status, call);
}

static void pause_briefly(void) {
    nanosleep(&(struct timespec){.tv_nsec = RETRY_NANOSECONDS}, NULL);
}

static void connect_again(void) {
    char app[16];
    snprintf(app, sizeof app, "soak %u", roll(APPS));
    aneb_connect_options options = {
        .size = sizeof options,
        .app = app,
        .priority = one_in(4) ? (aneb_priority)roll(3) : ANEB_PRIORITY_DEFAULT,
        .weight = 1 + roll(4),
        .transport = one_in(3) ? ANEB_TRANSPORT_SOCKET : ANEB_TRANSPORT_LANE,
        .flags = ANEB_CONNECT_NO_START,
    };
    alarm(PATIENCE_SECONDS);
    for (aneb_status status; (status = aneb_connect(&options, &self.client)) != ANEB_OK;) {
        require(status == ANEB_NO_DAEMON || status == ANEB_DISCONNECTED, "aneb_connect gave %s",
                aneb_status_name(status));
        pause_briefly();
    }
    self.is_disconnected = false;
    self.mishaps = self.books->mishaps;
    self.books->sessions++;
}

static void work_a_little(task tasks[BATCH_TASKS]) {
    alarm(PATIENCE_SECONDS);
    for (task *work = tasks; work < tasks + BATCH_TASKS && !self.is_disconnected; work++) {
        if (work->plan && !one_in(BATCHES_A_TASK))
            continue;
        task_free(work);
        task_create(work);
    }
    if (!self.is_disconnected)
        batch_run(tasks);
}

/* However many workers have died under them, the handles must give right answers now. */
static void prove_handles(task tasks[BATCH_TASKS]) {
    alarm(PATIENCE_SECONDS);
    for (task *work = tasks; work < tasks + BATCH_TASKS; work++) {
        while (work->plan && !self.is_disconnected && !task_eval(work))
            pause_briefly();
    }
}

static void run_session(void) {
    task tasks[BATCH_TASKS] = {0};
    connect_again();
    while (!self.is_disconnected && !self.books->is_ending && !one_in(BATCHES_A_SESSION))
        work_a_little(tasks);
    if (self.books->is_ending)
        prove_handles(tasks);
    bool frees_first = one_in(2);
    for (size_t i = 0; frees_first && i < BATCH_TASKS; i++)
        task_free(&tasks[i]);
    aneb_disconnect(self.client);
    for (size_t i = 0; i < BATCH_TASKS; i++)
        task_free(&tasks[i]);
}

int main(int count, char **arguments) {
    require(count == 3, "usage: soak_client LEDGER SEED");
    int file = open(arguments[1], O_RDWR);
    self.books = mmap(NULL, sizeof *self.books, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(self.books != MAP_FAILED, "cannot map %s", arguments[1]);
    self.dice = strtoull(arguments[2], NULL, 10);
    while (!self.books->is_ending)
        run_session();
    return EXIT_SUCCESS;
}
