/* The socket to the daemon: sends requests, and matches replies to them. Nothing here waits. */
#pragma once

#include <limits.h>

#include "aneb.pb-c.h"
#include "proto/frame.h"

/* Ids with this bit are evals', whose replies go to `on_eval_reply`. */
#define EVAL_REQUEST_BIT (UINT64_C(1) << 62)

/* A request whose reply somebody wants. It must stay in place until it is forgotten. */
typedef struct pending_call {
    struct pending_call *next;
    uint64_t id;
    Aneb__Reply *reply; /* NULL until it arrives. */
    frame received;     /* Only for its descriptors. */
    char state[32];     /* The latest that was told ahead of the reply, or "". */
} pending_call;

typedef struct {
    int socket;
    frame_reader reader;
    frame_writer writer;
    uint64_t last_id;
    pending_call *calls;
    void (*on_eval_reply)(void *context, const Aneb__Reply *reply);
    void *context;
    error_info end; /* Why the session is over; CODE_OK while it lasts. */
} connection;

static inline bool connection_is_over(const connection *link) {
    return link->end.code != CODE_OK;
}

/* Fails with CODE_DISCONNECTED, and the reason, if the session is over. */
bool connection_check(const connection *link, error_info *error);

/* Ends the session, unless it is over already. */
void connection_end(connection *link, const error_info *reason);

/* Gives the request an id, unless it is an eval's, and sends as much as fits. The reply is kept in
 * `call`, or dropped if that is NULL. */
bool connection_send(connection *link, Aneb__Request *request, pending_call *call,
                     error_info *error);

/* Sends what is queued and takes in what has arrived. */
void connection_pump(connection *link);

/* Whether a call has its outcome: a reply, or the end of the session. */
bool connection_is_settled(const connection *link, const pending_call *call);

/* Whether a settled call's reply is of the expected kind. */
bool connection_expect(const connection *link, const pending_call *call,
                       Aneb__Reply__BodyCase expected, error_info *error);

/* Frees the call's reply. If that is still to come, any handle in it will be given back. */
void connection_forget(connection *link, pending_call *call);

/* The same, for a reply that nobody has looked at: its handle is given back in either case. */
void connection_abandon(connection *link, pending_call *call);

void connection_free_handle(connection *link, uint32_t handle);

/* Frees the buffers. The socket is the caller's to close. */
void connection_free(connection *link);
