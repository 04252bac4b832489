/* A framed socket on the loop, to a client or to a worker. Its owner hears of its end only from a
 * fresh turn of the loop, so nothing is ever freed under a caller. */
#pragma once

#include "daemon/broker/base/broker.h"
#include "proto/frame.h"

typedef struct connection {
    /* Set these before connection_open(). */
    void *owner;
    void (*on_frame)(void *owner, const frame *received);
    /* The peer went, broke the framing or stalled. The owner should close the connection. */
    void (*on_failure)(void *owner, const error_info *error);
    void (*on_closed)(void *owner);
    /* A client is read only as fast as it reads, and is dropped if it stalls. A worker is not. */
    bool is_client;

    int socket;
    uv_poll_t poll;
    uv_timer_t stall_timer;
    int64_t stall_deadline;
    int events;
    unsigned open_handles;
    frame_reader reader;
    frame_writer writer;
    list_link backlog_link;
    bool has_spoken;
    bool is_paused;
    bool is_deaf; /* The peer has gone, but what it sent may still be unread. */
    bool is_closed;
} connection;

void connections_start(void);

/* Takes the socket. */
void connection_open(connection *link, int socket);

/* False only if the message could not be queued. */
bool connection_send(connection *link, const ProtobufCMessage *message, const int *descriptors,
                     size_t descriptor_count, error_info *error);

/* While paused, no frame is delivered. */
void connection_pause(connection *link, bool paused);

/* Delivers no more frames in this turn of the loop. */
void connection_yield(connection *link);

/* Delivers now all that a peer that has exited left behind. */
void connection_drain(connection *link);

/* May be called again. What the socket has not taken yet is dropped. */
void connection_close(connection *link);
