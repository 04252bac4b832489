#include "daemon/broker/loading/importer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/broker/base/child.h"
#include "daemon/broker/loading/maintenance.h"
#include "daemon/cache/files.h"
#include "daemon/cache/variants.h"
#include "daemon/os/build_id.h"
#include "daemon/os/memory.h"
#include "proto/frame.h"
#include "proto/port.h"

enum {
    MOST_RUNNING = 3,
    MOST_RUNNING_FOR_APP = 2, /* So that no app's slow imports hold up the others'. */
    READ_BYTES = 1 << 16
};

typedef struct {
    list_link link;
    import_asker asker;
} waiter;

typedef struct {
    list_link link;
    char *name; /* A variant's key, or a main file's hash and name. */
    list waiters;
    app *owner; /* The first waiter's. */
    name_list arguments;
    sealed_file main_file; /* For a scan. */
    char *draft;           /* For an import, as is the next. */
    char *program_folder;

    child *process;
    int output;
    uv_poll_t poll;
    uv_timer_t timer;
    int64_t deadline;
    uint8_t *answer_bytes;
    size_t answer_size;
    Aneb__ImportAnswer *answer;
    error_info error;
} job;

static table by_name;
static list queued;
static size_t running;

static void start_next(void);

static void finish(void *context) {
    job *work = context;
    table_remove(&by_name, table_key(work->name));
    running--;
    work->owner->running_imports--;
    if (work->error.code == CODE_IO)
        maintenance_request(); /* The disk may be full. */
    for (waiter *next; (next = list_take(&work->waiters)); free(next))
        next->asker.done(next->asker.context, work->error.code ? &work->error : NULL);
    if (work->answer)
        aneb__import_answer__free_unpacked(work->answer, NULL);
    names_free(&work->arguments);
    free(work->answer_bytes);
    free(work->main_file.path);
    free(work->draft);
    free(work->program_folder);
    free(work->name);
    free(work);
    start_next();
}

static void store_result(cache *store, void *context) {
    job *work = context;
    if (work->error.code == CODE_OK && !work->draft)
        cache_add_scan(store, &work->main_file, work->answer->scan, &work->error);
    else if (work->error.code == CODE_OK)
        cache_add_variant(store, work->name, work->draft, &work->error);
    if (work->draft)
        seal_remove_folder(work->draft);
}

static void seal_draft(cache *store, void *context) {
    (void)store;
    job *work = context;
    error_info error;
    if (!seal_create_from(work->draft, work->program_folder, &error))
        work->error = error;
}

static void on_sealed(void *context) {
    cache_thread_run(store_result, finish, context);
}

static void on_timer_closed(uv_handle_t *handle) {
    job *work = handle->data;
    if (work->error.code == CODE_OK && work->draft)
        pool_run(seal_draft, on_sealed, work);
    else
        on_sealed(work);
}

static void on_poll_closed(uv_handle_t *handle) {
    job *work = handle->data;
    uv_close((uv_handle_t *)&work->timer, on_timer_closed);
}

/* Returns what read() did. */
static ssize_t read_answer(job *work) {
    if (work->answer_size > FRAME_MAX_REPLY_BYTES / 2) {
        error_set(&work->error, CODE_LIMIT,
                  "the model has too many functions, ports or files to describe");
        child_kill(work->process);
        return 0;
    }
    work->answer_bytes = reallocate_array(work->answer_bytes, work->answer_size + READ_BYTES, 1);
    ssize_t count = read(work->output, work->answer_bytes + work->answer_size, READ_BYTES);
    work->answer_size += count > 0 ? (size_t)count : 0;
    return count;
}

static void on_output(uv_poll_t *poll, int status, int events) {
    (void)events;
    if (status < 0 || read_answer(poll->data) == 0)
        uv_poll_stop(poll);
}

static void on_timeout(uv_timer_t *timer) {
    job *work = timer->data;
    int64_t left = work->deadline - clock_now();
    if (left > 0) { /* On a Mac, libuv's timers also count time asleep. */
        timer_start(timer, on_timeout, left, false);
        return;
    }
    error_set(&work->error, CODE_TIMEOUT,
              "importing the model took over %.3g s; raise anebd's --import-timeout",
              (double)settings.import_timeout / SECOND);
    child_kill(work->process);
}

static void judge(job *work, int status, int signal) {
    work->answer = aneb__import_answer__unpack(NULL, work->answer_size, work->answer_bytes);
    const Aneb__ImportAnswer *answer = work->answer;
    if (status == EXIT_OTHER_BUILD || broker.phase == BROKER_STOPPING)
        error_set(&work->error, CODE_DISCONNECTED,
                  "the daemon is stopping, or was upgraded; connect again");
    else if (answer && answer->error)
        error_from_wire(&work->error, answer->error);
    else if (signal)
        error_set(
            &work->error, CODE_INTERNAL,
            "the importer died (%s); if the model is very large, raise anebd's --import-memory",
            strsignal(signal));
    else if (status != 0 || !answer || (!work->draft && !(answer->scan && answer->scan->signature)))
        error_set(
            &work->error, CODE_INTERNAL,
            "the importer failed with status %d; see the daemon's log, and anebd's --import-memory",
            status);
}

static void on_importer_exit(void *owner, int status, int signal) {
    job *work = owner;
    while (read_answer(work) > 0)
        continue;
    if (work->error.code == CODE_OK)
        judge(work, status, signal);
    uv_timer_stop(&work->timer);
    uv_close((uv_handle_t *)&work->poll, on_poll_closed);
    close(work->output);
}

static bool spawn_importer(job *work) {
    uv_file ends[2];
    int result = uv_pipe(ends, UV_NONBLOCK_PIPE, 0);
    if (result != 0)
        return FAIL(&work->error, CODE_IO, "cannot make a pipe for the importer: %s",
                    uv_strerror(result));
    work->output = ends[0];
    work->process =
        child_spawn((child){.owner = work, .on_exit = on_importer_exit}, "aneb-import",
                    &work->arguments, (int[]){-1, ends[1], STDERR_FILENO}, 3, &work->error);
    close(ends[1]);
    if (!work->process)
        close(ends[0]);
    return work->process != NULL;
}

static void on_draft_made(void *context) {
    job *work = context;
    if (work->error.code != CODE_OK || !spawn_importer(work)) {
        on_sealed(work);
        return;
    }
    require_memory(uv_poll_init(broker.loop, &work->poll, work->output) == 0 ? work : NULL);
    uv_timer_init(broker.loop, &work->timer);
    work->poll.data = work;
    work->timer.data = work;
    uv_poll_start(&work->poll, UV_READABLE, on_output);
    work->deadline = clock_now() + settings.import_timeout;
    timer_start(&work->timer, on_timeout, settings.import_timeout, false);
}

static void make_draft(cache *store, void *context) {
    (void)store;
    job *work = context;
    if (work->draft)
        folder_create(work->draft, &work->error);
}

static void start_next(void) {
    FOR_EACH (job, work, &queued, link) {
        if (running == MOST_RUNNING)
            return;
        if (work->owner->running_imports == MOST_RUNNING_FOR_APP)
            continue;
        running++;
        work->owner->running_imports++;
        list_remove(&work->link);
        cache_thread_run(make_draft, on_draft_made, work);
    }
}

/* Returns the job if it is new, and so needs its arguments. */
static job *join(const char *name, import_asker asker) {
    job *existing = table_find(&by_name, table_key(name));
    job *work = existing ? existing : allocate(sizeof *work);
    waiter *next = allocate(sizeof *next);
    next->asker = asker;
    list_append(&work->waiters, &next->link, next);
    if (existing)
        return NULL;
    work->name = copy_string(name);
    work->owner = asker.owner;
    table_put(&by_name, table_key(name), work);
    return work;
}

static void enqueue(job *work) {
    arguments_add_number(&work->arguments, "--max-memory", settings.import_memory);
    arguments_add_number(&work->arguments, "--max-ops", settings.max_ops);
    list_append(&queued, &work->link, work);
    start_next();
}

void importer_scan(const sealed_file *main_file, import_asker asker) {
    path_buffer path;
    job *work = join(path_join(path, main_file->hash, main_file->path), asker);
    if (!work)
        return;
    work->main_file = *main_file;
    work->main_file.path = copy_string(main_file->path);
    names_add(&work->arguments, "scan");
    names_add(&work->arguments,
              cache_path(cache_thread_store(), CACHE_FILES, main_file->hash, path));
    names_add(&work->arguments, "--format");
    names_add(&work->arguments, strcmp(main_file->path, MAIN_FILE_MIL) == 0 ? "mil" : "mlmodel");
    enqueue(work);
}

void importer_import(const char *program_id, const char *key, const name_list *options,
                     import_asker asker) {
    job *work = join(key, asker);
    if (!work)
        return;
    path_buffer path;
    broker.imports++;
    work->draft = copy_string(cache_thread_draft(key, path));
    work->program_folder =
        copy_string(cache_path(cache_thread_store(), CACHE_PROGRAMS, program_id, path));
    names_add(&work->arguments, "import");
    names_add(&work->arguments, work->program_folder);
    names_add(&work->arguments, work->draft);
    for (size_t i = 0; i < options->count; i++)
        names_add(&work->arguments, options->names[i]);
    enqueue(work);
}
