/* The bridge's calls. The process has one client, behind one lock. Callers know nothing of daemons,
 * so when one restarts, each kernel moves to the new session at its next eval. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "client/bridge/ane_bridge.h"
#include "client/bridge/complain.h"
#include "client/bridge/kernel.h"

enum {
    HIGHEST_COMPILE_COUNT = 32,
    WORK_SLICE_NS = 1000000,
    SHORT_PAUSE_NS = 50000,
    LONG_PAUSE_NS = 2000000,
    LONGEST_WAIT_MS = 1000,
};

struct ANEKernelHandle {
    kernel current;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static aneb_client *client;
static int compile_count;
static bool has_told_of_fallback;

/* Leaves a client that was alive a moment ago. */
static bool connect_if_needed(void) {
    if (client && aneb_poll(client, NULL) == ANEB_DISCONNECTED) {
        aneb_disconnect(client);
        client = NULL;
    }
    return client || succeeded(aneb_connect(NULL, &client));
}

int ane_bridge_init(void) {
    pthread_mutex_lock(&lock);
    bool connected = connect_if_needed();
    pthread_mutex_unlock(&lock);
    return connected ? 0 : -1;
}

static bool is_waiting(const aneb_job *job) {
    return aneb_job_get_progress(job)->phase == ANEB_PHASE_COMPILING;
}

/* Lets go of the lock, so that other threads' evals go on, until the job may have something to do.
 * A wake-up in vain was for another thread, and more are likely to follow. */
static void await_news(bool was_woken_in_vain) {
    struct pollfd news = {.fd = aneb_descriptor(client), .events = POLLIN};
    pthread_mutex_unlock(&lock);
    /* The short pause lets a thread that waits for the lock take it. */
    struct timespec pause = {.tv_nsec =
                                 was_woken_in_vain || news.fd < 0 ? LONG_PAUSE_NS : SHORT_PAUSE_NS};
    nanosleep(&pause, NULL);
    if (news.fd >= 0)
        poll(&news, 1, LONGEST_WAIT_MS); /* Limited, as another thread may replace the client. */
    pthread_mutex_lock(&lock);
}

static bool load(const aneb_source *source, aneb_model **out) {
    aneb_job *job = NULL;
    if (!succeeded(aneb_load_begin(client, source, NULL, &job)))
        return false;
    aneb_status status = aneb_job_step(job, WORK_SLICE_NS);
    for (bool was_waiting = false; status == ANEB_AGAIN;) {
        await_news(was_waiting && is_waiting(job));
        was_waiting = is_waiting(job);
        status = aneb_job_step(job, was_waiting ? 0 : WORK_SLICE_NS);
    }
    *out = aneb_job_take_model(job);
    aneb_job_free(job);
    return succeeded(status);
}

static void tell_of_fallback(const aneb_model *model) {
    const char *reason = aneb_model_get_info(model)->fallback_reason;
    if (reason && !has_told_of_fallback)
        (void)COMPLAIN("running on the CPU: %s", reason);
    has_told_of_fallback |= reason != NULL;
}

typedef struct {
    int count;
    const size_t *bytes;
} declared_buffers;

static bool build(kernel *out, const aneb_source *source, declared_buffers inputs,
                  declared_buffers outputs) {
    if (!load(source, &out->model) || !kernel_number_ports(out))
        return false;
    if ((size_t)inputs.count != out->input_count || (size_t)outputs.count != out->output_count)
        return COMPLAIN("the program has %zu inputs and %zu outputs, but %d and %d were declared",
                        out->input_count, out->output_count, inputs.count, outputs.count);
    tell_of_fallback(out->model);
    bool built = true;
    for (int i = 0; built && inputs.bytes && i < inputs.count; i++)
        built = succeeded(kernel_allocate(out, client, i, inputs.bytes[i]));
    for (int i = 0; built && outputs.bytes && i < outputs.count; i++)
        built = succeeded(kernel_allocate(out, client, inputs.count + i, outputs.bytes[i]));
    return built && succeeded(kernel_finish(out, client));
}

static ANEKernelHandle *compile(const aneb_source *source, declared_buffers inputs,
                                declared_buffers outputs) {
    ANEKernelHandle *handle = calloc(1, sizeof *handle);
    pthread_mutex_lock(&lock);
    bool built = (handle || COMPLAIN("%s", "no memory for a kernel")) && connect_if_needed() &&
                 build(&handle->current, source, inputs, outputs);
    if (built && compile_count < HIGHEST_COMPILE_COUNT)
        compile_count++;
    pthread_mutex_unlock(&lock);
    if (built)
        return handle;
    ane_bridge_free(handle);
    return NULL;
}

ANEKernelHandle *ane_bridge_compile_multi_weights(const char *text, size_t text_bytes,
                                                  const char **names, const uint8_t **files,
                                                  const size_t *file_bytes, int file_count,
                                                  int input_count, const size_t *input_bytes,
                                                  int output_count, const size_t *output_bytes) {
    while (text && text_bytes > 0 && text[text_bytes - 1] == '\0')
        text_bytes--; /* The caller used sizeof. */
    aneb_source *source = NULL;
    bool gathered =
        succeeded(aneb_source_from_memory(ANEB_FORMAT_MIL, text, text_bytes, NULL, &source));
    for (int i = 0; gathered && i < file_count; i++)
        gathered = succeeded(aneb_source_add_file(source, names[i], files[i], file_bytes[i]));
    declared_buffers inputs = {input_count, input_bytes};
    declared_buffers outputs = {output_count, output_bytes};
    ANEKernelHandle *handle = gathered ? compile(source, inputs, outputs) : NULL;
    aneb_source_free(source);
    return handle;
}

ANEKernelHandle *ane_bridge_compile(const char *text, size_t text_bytes, const uint8_t *weights,
                                    size_t weight_bytes, int input_count, const size_t *input_bytes,
                                    int output_count, const size_t *output_bytes) {
    const char *name = "@model_path/weights/weight.bin";
    return ane_bridge_compile_multi_weights(text, text_bytes, &name, &weights, &weight_bytes,
                                            weights != NULL, input_count, input_bytes, output_count,
                                            output_bytes);
}

/* Copies in the direction of `access`, and no more than the surface holds. */
static bool transfer(aneb_surface *surface, void *data, size_t bytes, aneb_access access) {
    size_t size = aneb_surface_get_info(surface)->bytes;
    if (bytes > size) {
        (void)COMPLAIN("copying only %zu of %zu bytes, since that is the buffer's size", size,
                       bytes);
        bytes = size;
    }
    void *base = aneb_surface_lock(surface, access);
    if (!base)
        return succeeded(ANEB_DISCONNECTED);
    if (access == ANEB_ACCESS_READ)
        memcpy(data, base, bytes);
    else
        memcpy(base, data, bytes);
    aneb_surface_unlock(surface, access);
    return true;
}

static bool move_buffer(kernel *fresh, const kernel *old, size_t index) {
    aneb_surface *from = old->buffers[index].surface;
    size_t bytes = aneb_surface_get_info(from)->bytes;
    void *contents = aneb_surface_lock(from, ANEB_ACCESS_READ);
    if (!contents)
        return succeeded(ANEB_DISCONNECTED);
    bool moved = succeeded(kernel_allocate(fresh, client, index, bytes)) &&
                 transfer(fresh->buffers[index].surface, contents, bytes, ANEB_ACCESS_READ_WRITE);
    aneb_surface_unlock(from, ANEB_ACCESS_READ);
    return moved;
}

/* On the same device, since the buffers' order and strides are that device's. */
static bool rebuild(kernel *fresh, const kernel *old) {
    const aneb_model_info *info = aneb_model_get_info(old->model);
    if (old->buffer_count > old->input_count + old->output_count)
        return COMPLAIN("%s", "the daemon restarted, and the kernel's state is lost");
    aneb_load_options options = {.size = sizeof options, .device = info->device};
    bool built = succeeded(aneb_load(client, info->program_id, &options, &fresh->model)) &&
                 kernel_number_ports(fresh);
    for (size_t i = 0; built && i < old->buffer_count; i++)
        built = move_buffer(fresh, old, i);
    return built && succeeded(kernel_finish(fresh, client));
}

static bool revive(ANEKernelHandle *handle) {
    kernel fresh = {0};
    bool revived = connect_if_needed() && rebuild(&fresh, &handle->current);
    kernel_free(revived ? &handle->current : &fresh);
    if (revived)
        handle->current = fresh;
    return revived;
}

bool ane_bridge_eval(ANEKernelHandle *handle) {
    if (!handle)
        return COMPLAIN("%s", "the kernel to evaluate is NULL");
    pthread_mutex_lock(&lock);
    aneb_status status = aneb_eval(handle->current.plan, NULL);
    bool evaluated = status == ANEB_DISCONNECTED
                         ? revive(handle) && succeeded(aneb_eval(handle->current.plan, NULL))
                         : succeeded(status);
    pthread_mutex_unlock(&lock);
    return evaluated;
}

/* Locking a surface changes nothing in its client, so copies need not wait for other threads. */
void ane_bridge_write_input(ANEKernelHandle *handle, int index, const void *data, size_t bytes) {
    if (handle && data && (size_t)index < handle->current.input_count)
        transfer(handle->current.buffers[index].surface, (void *)data, bytes,
                 ANEB_ACCESS_READ_WRITE);
}

void ane_bridge_read_output(ANEKernelHandle *handle, int index, void *data, size_t bytes) {
    if (handle && data && (size_t)index < handle->current.output_count)
        transfer(handle->current.buffers[handle->current.input_count + index].surface, data, bytes,
                 ANEB_ACCESS_READ);
}

void ane_bridge_free(ANEKernelHandle *handle) {
    if (!handle)
        return;
    pthread_mutex_lock(&lock);
    kernel_free(&handle->current);
    pthread_mutex_unlock(&lock);
    free(handle);
}

int ane_bridge_get_compile_count(void) {
    pthread_mutex_lock(&lock);
    int count = compile_count;
    pthread_mutex_unlock(&lock);
    return count;
}

void ane_bridge_reset_compile_count(void) {
    pthread_mutex_lock(&lock);
    compile_count = 0;
    pthread_mutex_unlock(&lock);
}
