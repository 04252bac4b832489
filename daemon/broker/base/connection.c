#include "daemon/broker/base/connection.h"

#include <sys/socket.h>
#include <unistd.h>

#include "daemon/os/memory.h"
#include "proto/system/clock.h"

/* After this long, other connections get their turn. A short request can be a lot of work. */
#define TURN_TIME (200 * MICROSECOND)

/* Connections that may hold whole frames, for which the socket will not signal again. */
static list backlog;
static uv_idle_t backlog_idle;

static void on_ready(uv_poll_t *poll, int status, int events);
static void serve_backlog(uv_idle_t *idle);

void connections_start(void) {
    uv_idle_init(broker.loop, &backlog_idle);
}

void connection_yield(connection *link) {
    if (link->is_closed)
        return;
    list_append(&backlog, &link->backlog_link, link);
    uv_idle_start(&backlog_idle, serve_backlog);
}

static bool is_clogged(const connection *link) {
    return link->is_client && (link->writer.queued_bytes > (size_t)settings.max_reply_bytes ||
                               frame_holds_descriptors(&link->writer));
}

static bool may_read(const connection *link) {
    return !link->is_closed && !link->is_paused && !is_clogged(link);
}

static void on_stalled(uv_timer_t *timer) {
    connection *link = timer->data;
    int64_t left = link->stall_deadline - clock_now();
    if (left > 0) { /* On a Mac, libuv's timers also count time asleep. */
        timer_start(timer, on_stalled, left, false);
        return;
    }
    error_info error;
    error_set(&error, CODE_TIMEOUT, "the client %s for %.3g s (stall-timeout)",
              is_clogged(link) ? "left more than max-reply-bytes of replies unread"
                               : "sent no whole frame",
              (double)settings.stall_timeout / SECOND);
    link->on_failure(link->owner, &error);
}

static void watch_for_stall(connection *link) {
    bool owes_a_frame = !link->has_spoken || frame_is_partial(&link->reader);
    if (!is_clogged(link) && (link->is_paused || !owes_a_frame)) {
        uv_timer_stop(&link->stall_timer);
    } else if (!uv_is_active((uv_handle_t *)&link->stall_timer)) {
        link->stall_deadline = clock_now() + settings.stall_timeout;
        timer_start(&link->stall_timer, on_stalled, settings.stall_timeout, false);
    }
}

static void update(connection *link) {
    if (link->is_closed)
        return;
    if (link->is_client)
        watch_for_stall(link);
    bool reads = may_read(link) && !link->backlog_link.owner;
    int events = (reads ? UV_READABLE : 0) | (link->writer.first ? UV_WRITABLE : 0);
    if (events != link->events)
        uv_poll_start(&link->poll, events, on_ready);
    link->events = events;
}

static void flush(connection *link) {
    bool was_clogged = is_clogged(link);
    error_info error;
    if (frame_flush(&link->writer, link->socket, &error) == FRAME_FAILED) {
        link->is_deaf = true;
        frame_writer_free(&link->writer);
        shutdown(link->socket, SHUT_RDWR); /* So that reading ends too. */
    }
    if (was_clogged && !is_clogged(link) && frame_is_partial(&link->reader))
        connection_yield(link);
}

static void deliver(connection *link, int64_t until) {
    list_remove(&link->backlog_link);
    while (may_read(link) && !link->backlog_link.owner) {
        frame received;
        error_info error;
        frame_result result = frame_next(&link->reader, &received, &error);
        if (result == FRAME_FAILED)
            link->on_failure(link->owner, &error);
        if (result != FRAME_DONE)
            return;
        link->has_spoken = true;
        uv_timer_stop(&link->stall_timer);
        link->on_frame(link->owner, &received);
        if (frame_is_partial(&link->reader) && clock_now() > until)
            connection_yield(link);
    }
}

static frame_result receive(connection *link, int64_t until) {
    error_info error;
    frame_result result = frame_receive(&link->reader, link->socket, &error);
    if (result == FRAME_FAILED)
        link->on_failure(link->owner, &error);
    else
        deliver(link, until);
    return result;
}

static void on_ready(uv_poll_t *poll, int status, int events) {
    connection *link = poll->data;
    if (status < 0)
        link->events = 0; /* libuv has stopped the poll. Trying the socket tells what is wrong. */
    if (link->writer.first && (status < 0 || events & UV_WRITABLE))
        flush(link);
    if (may_read(link) && !link->backlog_link.owner && (status < 0 || events & UV_READABLE))
        receive(link, clock_now() + TURN_TIME);
    update(link);
}

static void serve_backlog(uv_idle_t *idle) {
    for (size_t count = backlog.count; count > 0 && backlog.first; count--) {
        connection *link = list_take(&backlog);
        deliver(link, clock_now() + TURN_TIME);
        update(link);
    }
    if (backlog.count == 0)
        uv_idle_stop(idle);
}

void connection_open(connection *link, int socket) {
    link->socket = socket;
    link->reader.max_bytes =
        link->is_client ? (size_t)settings.max_frame_bytes : FRAME_MAX_REPLY_BYTES;
    /* For a socket that is open, this fails only when the kernel has no memory. */
    require_memory(uv_poll_init(broker.loop, &link->poll, socket) == 0 ? link : NULL);
    uv_timer_init(broker.loop, &link->stall_timer);
    link->poll.data = link;
    link->stall_timer.data = link;
    link->open_handles = 2;
    update(link);
}

bool connection_send(connection *link, const ProtobufCMessage *message, const int *descriptors,
                     size_t descriptor_count, error_info *error) {
    if (link->is_closed || link->is_deaf)
        return true;
    bool was_empty = !link->writer.first;
    if (!frame_queue(&link->writer, message, descriptors, descriptor_count, error))
        return false;
    if (was_empty)
        flush(link);
    update(link);
    return true;
}

void connection_pause(connection *link, bool paused) {
    link->is_paused = paused;
    if (!paused)
        connection_yield(link);
    update(link);
}

void connection_drain(connection *link) {
    deliver(link, NEVER);
    while (!link->is_closed && receive(link, NEVER) == FRAME_DONE)
        continue;
}

static void on_handle_closed(uv_handle_t *handle) {
    connection *link = handle->data;
    if (--link->open_handles > 0)
        return;
    frame_reader_free(&link->reader);
    frame_writer_free(&link->writer);
    link->on_closed(link->owner);
}

void connection_close(connection *link) {
    if (link->is_closed)
        return;
    link->is_closed = true;
    list_remove(&link->backlog_link);
    uv_close((uv_handle_t *)&link->poll, on_handle_closed);
    uv_close((uv_handle_t *)&link->stall_timer, on_handle_closed);
    close(link->socket);
}
