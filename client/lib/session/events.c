#include "client/lib/session/events.h"

#include <sys/socket.h>
#include <unistd.h>

#include "proto/system/poller.h"
#include "proto/system/socket.h"

/* A doorbell's key is its queue's index. */
enum {
    KEY_SOCKET = CLIENT_DEVICES,
    KEY_NUDGE
};

bool events_open(aneb_client *client, error_info *error) {
    return poller_create(&client->poller, error) &&
           poller_add(client->poller, client->link.socket, KEY_SOCKET, error);
}

bool events_add_doorbell(aneb_client *client, const eval_queue *queue, int doorbell,
                         error_info *error) {
    socket_prepare(doorbell);
    return poller_add(client->poller, doorbell, queue->index, error);
}

int64_t deadline_after(int64_t timeout) {
    if (timeout == NEVER)
        return NEVER;
    int64_t now = clock_now();
    return timeout < NEVER - now ? now + timeout : NEVER;
}

static void watch_output(aneb_client *client) {
    bool wanted = client->link.writer.first != NULL;
    if (wanted != client->watches_output)
        poller_watch_output(client->poller, client->link.socket, KEY_SOCKET, wanted);
    client->watches_output = wanted;
}

static void set_nudge(aneb_client *client, bool wanted) {
    if (wanted && !client->is_nudged)
        send(client->nudge[1], "", 1, socket_send_flags);
    else if (!wanted && client->is_nudged)
        lane_drain(client->nudge[0]);
    client->is_nudged = wanted;
}

static void answer_doorbell(aneb_client *client, const eval_queue *queue) {
    if (lane_drain(queue->lane.doorbell) >= 0)
        return;
    connection_pump(&client->link); /* The socket may say why. */
    error_info reason;
    error_set(&reason, CODE_DISCONNECTED, "the daemon has gone; connect and load again");
    connection_end(&client->link, &reason);
}

void events_wait(aneb_client *client, int64_t deadline) {
    if (connection_is_over(&client->link))
        return;
    int64_t timeout = deadline == NEVER ? NEVER : deadline - clock_now();
    watch_output(client);
    if (timeout > 0)
        set_nudge(client, false);
    uint64_t keys[POLLER_BATCH];
    int count = poller_wait(client->poller, timeout > 0 ? timeout : 0, keys);
    for (int i = 0; i < count; i++) {
        if (keys[i] == KEY_SOCKET)
            connection_pump(&client->link);
        else if (keys[i] < CLIENT_DEVICES)
            answer_doorbell(client, &client->queues[keys[i]]);
    }
}

void events_publish(aneb_client *client) {
    /* The socket of a session that is over is readable for good. */
    if (client->nudge[0] < 0 || connection_is_over(&client->link))
        return;
    bool has_news = client->jobs && client->jobs_have_work(client);
    for (size_t i = 0; i < CLIENT_DEVICES; i++) {
        eval_queue *queue = &client->queues[i];
        has_news |= queue->held_count > 0;
        has_news |= lane_pending(&queue->lane) > 0 && !lane_arm(&queue->lane);
    }
    watch_output(client);
    set_nudge(client, has_news);
}

static bool open_nudge(aneb_client *client, error_info *error) {
    int ends[2];
    if (!socket_pair(ends, error))
        return false;
    if (!poller_add(client->poller, ends[0], KEY_NUDGE, error)) {
        close(ends[0]);
        close(ends[1]);
        return false;
    }
    client->nudge[0] = ends[0];
    client->nudge[1] = ends[1];
    return true;
}

int aneb_descriptor(aneb_client *client) {
    error_info *error = last_error();
    if (!REQUIRE(client, error) || (client->poller < 0 && !connection_check(&client->link, error)))
        return -1;
    if (client->nudge[0] < 0 && !open_nudge(client, error))
        return -1;
    events_publish(client);
    return client->poller;
}
