#include "client/lib/session/client.h"

#include <stdlib.h>
#include <unistd.h>

#include "client/lib/session/events.h"
#include "client/lib/session/forks.h"

aneb_client *client_retain(aneb_client *client) {
    client->references++;
    return client;
}

void client_release(aneb_client *client, uint32_t handle) {
    if (handle) {
        /* The reply is not awaited, but earlier ones must not pile up unread. */
        connection_pump(&client->link);
        connection_free_handle(&client->link, handle);
    }
    events_publish(client);
    if (--client->references == 0)
        free(client);
}

static void close_descriptor(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

void client_close_descriptors(aneb_client *client) {
    close_descriptor(&client->poller);
    close_descriptor(&client->link.socket);
    close_descriptor(&client->nudge[0]);
    close_descriptor(&client->nudge[1]);
    for (size_t i = 0; i < CLIENT_DEVICES; i++)
        close_descriptor(&client->queues[i].lane.doorbell);
}

void aneb_disconnect(aneb_client *client) {
    static const error_info reason = {CODE_DISCONNECTED, "this client has been disconnected"};
    if (!client)
        return;
    connection_end(&client->link, &reason);
    forks_forget(client);
    connection_free(&client->link);
    for (size_t i = 0; i < CLIENT_DEVICES; i++)
        queue_close(&client->queues[i]);
    client_release(client, 0);
}

bool client_exchange(aneb_client *client, Aneb__Request *request, Aneb__Reply__BodyCase expected,
                     int64_t timeout, pending_call *call, error_info *error) {
    connection *link = &client->link;
    int64_t deadline = deadline_after(timeout);
    if (!connection_send(link, request, call, error))
        return false;
    while (!connection_is_settled(link, call) && clock_now() < deadline)
        events_wait(client, deadline);
    bool succeeded = connection_is_settled(link, call)
                         ? connection_expect(link, call, expected, error)
                         : FAIL(error, CODE_TIMEOUT,
                                "the daemon on %s did not answer within %.3g s; it may be stopped",
                                client->socket_path, (double)timeout / SECOND);
    if (!succeeded)
        connection_abandon(link, call);
    events_publish(client);
    return succeeded;
}

Aneb__Reply *client_call_within(aneb_client *client, Aneb__Request *request,
                                Aneb__Reply__BodyCase expected, int64_t timeout,
                                error_info *error) {
    pending_call call;
    if (!client_exchange(client, request, expected, timeout, &call, error))
        return NULL;
    Aneb__Reply *reply = call.reply;
    call.reply = NULL;
    connection_forget(&client->link, &call);
    return reply;
}

Aneb__Reply *client_call(aneb_client *client, Aneb__Request *request,
                         Aneb__Reply__BodyCase expected, error_info *error) {
    return client_call_within(client, request, expected, NEVER, error);
}

const aneb_client_info *aneb_client_get_info(const aneb_client *client) {
    return &client->info;
}

aneb_status aneb_status_json(aneb_client *client, char **out) {
    error_info *error = last_error();
    if (!REQUIRE(client, error))
        return status_of(false);
    Aneb__Empty empty = ANEB__EMPTY__INIT;
    Aneb__Request request = ANEB__REQUEST__INIT;
    request.body_case = ANEB__REQUEST__BODY_STATUS;
    request.status = &empty;
    Aneb__Reply *reply = client_call(client, &request, ANEB__REPLY__BODY_JSON, error);
    if (!reply)
        return status_of(false);
    char *json = duplicate(reply->json, error);
    aneb__reply__free_unpacked(reply, NULL);
    if (json)
        *out = json;
    return status_of(json != NULL);
}
