/* A session with the daemon, as the library's own files and the command line see it. */
#pragma once

#include "aneb.h"
#include "client/lib/base/boundary.h"
#include "client/lib/session/connection.h"
#include "client/lib/session/queue.h"

enum {
    CLIENT_DEVICES = 2 /* The Neural Engine and the CPU. */
};

struct aneb_client {
    size_t references; /* The caller's, and one for each object made from it. */
    aneb_client_info info;
    char socket_path[PATH_MAX];
    char daemon_release[64];
    uint32_t chunk_bytes;
    uint64_t model_bytes; /* The daemon's limit, or 0 if it told none. */
    bool takes_unhashed;  /* The feature "unhashed". */
    bool takes_flexible;  /* The feature "flexible". */
    bool takes_keep;      /* The feature "keep". */
    aneb_transport transport;
    aneb_priority priority;

    connection link;
    eval_queue queues[CLIENT_DEVICES];
    size_t next_queue; /* Where aneb_poll() looks first, so that neither device hides the other. */
    aneb_job *jobs;
    /* Whether stepping one of them would achieve something without waiting. Set with the first. */
    bool (*jobs_have_work)(const aneb_client *client);
    aneb_job *uploader; /* A session sends one file at a time. */

    int poller;
    bool watches_output;
    int nudge[2]; /* Keeps the poller readable for news that was read off its descriptors. */
    bool is_nudged;

    bool is_inherited; /* This is a forked child's copy. */
    aneb_client *next_in_process;
};

/* aneb_connect(), with the choice to be an observer. */
bool client_open(const aneb_connect_options *options, bool observer, aneb_client **out,
                 error_info *error);

/* Sets the request's id, sends it and waits. An Error reply, or one of another kind, gives NULL.
 * Free the result with aneb__reply__free_unpacked(reply, NULL). */
Aneb__Reply *client_call(aneb_client *client, Aneb__Request *request,
                         Aneb__Reply__BodyCase expected, error_info *error);

/* The same, but fails with CODE_TIMEOUT after `timeout` nanoseconds. */
Aneb__Reply *client_call_within(aneb_client *client, Aneb__Request *request,
                                Aneb__Reply__BodyCase expected, int64_t timeout, error_info *error);

/* The same, for a reply with descriptors. On success, end `call` with connection_forget(). */
bool client_exchange(aneb_client *client, Aneb__Request *request, Aneb__Reply__BodyCase expected,
                     int64_t timeout, pending_call *call, error_info *error);

aneb_client *client_retain(aneb_client *client);

/* Gives a model's, surface's or plan's handle back, unless it is 0, and drops its reference. */
void client_release(aneb_client *client, uint32_t handle);

/* Closes this process's descriptors. That does not end a session which another process shares. */
void client_close_descriptors(aneb_client *client);
