#include "client/lib/session/forks.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static aneb_client *clients;
static int registration;

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

static void cut_off_child(void) {
    static const error_info reason = {
        CODE_DISCONNECTED, "this client belongs to the parent process; connect again after fork()"};
    for (aneb_client *client = clients; client; client = client->next_in_process) {
        client->is_inherited = true;
        client->link.end = reason;
        client_close_descriptors(client);
        for (size_t i = 0; i < CLIENT_DEVICES; i++) {
            eval_queue *queue = &client->queues[i];
            queue->lane.collected = queue->lane.submitted; /* Those evals are the parent's. */
            queue->held_count = 0;
        }
    }
    drop_lock();
}

static void register_handlers(void) {
    registration = pthread_atfork(take_lock, drop_lock, cut_off_child);
}

bool forks_watch(aneb_client *client, error_info *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_handlers);
    if (registration != 0)
        return FAIL_NO_MEMORY(error);
    take_lock();
    client->next_in_process = clients;
    clients = client;
    drop_lock();
    return true;
}

void forks_forget(aneb_client *client) {
    take_lock();
    aneb_client **place = &clients;
    while (*place && *place != client)
        place = &(*place)->next_in_process;
    if (*place)
        *place = client->next_in_process;
    client_close_descriptors(client);
    drop_lock();
}
