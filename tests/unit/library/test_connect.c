#include <sys/socket.h>
#include <unistd.h>

#include "tests/unit/library/peer.h"
#include "tests/unit/library/suites.h"

static aneb_connect_options usual_options(void) {
    return (aneb_connect_options){.size = sizeof(aneb_connect_options),
                                  .socket = PEER_SOCKET,
                                  .flags = ANEB_CONNECT_NO_START};
}

START_TEST(no_daemon_is_named_with_its_socket) {
    aneb_connect_options options = usual_options();
    aneb_client *client = NULL;
    assert_fails(aneb_connect(&options, &client), ANEB_NO_DAEMON, PEER_SOCKET);
    ck_assert_ptr_null(client);
}

START_TEST(wrong_options_are_refused) {
    aneb_client *client = NULL;
    aneb_connect_options options = usual_options();
    options.size = 0;
    assert_fails(aneb_connect(&options, &client), ANEB_INVALID_ARGUMENT, "sizeof");
    options = usual_options();
    options.weight = 1001;
    assert_fails(aneb_connect(&options, &client), ANEB_INVALID_ARGUMENT, "1 to 1000");
    options = usual_options();
    options.app = "\xff";
    assert_fails(aneb_connect(&options, &client), ANEB_INVALID_ARGUMENT, "UTF-8");
}

START_TEST(options_of_a_later_release_pass_only_if_unused) {
    struct {
        aneb_connect_options known;
        uint64_t later;
    } options = {usual_options(), 0};
    options.known.size = sizeof options;
    aneb_client *client = NULL;
    assert_fails(aneb_connect(&options.known, &client), ANEB_NO_DAEMON, PEER_SOCKET);
    options.later = 1;
    assert_fails(aneb_connect(&options.known, &client), ANEB_UNSUPPORTED, "upgrade");
}

START_TEST(an_exiting_daemon_is_outwaited) {
    peer daemon = {.dropped_connections = 2};
    aneb_client *client = peer_connect(&daemon);
    ck_assert_uint_eq(aneb_client_get_info(client)->queue_depth, PEER_QUEUE_DEPTH);
    ck_assert_str_eq(aneb_last_error(), "");
    aneb_disconnect(client);
    peer_stop(&daemon);
}

START_TEST(the_daemons_last_words_are_the_reason) {
    peer daemon = {0};
    aneb_client *client = peer_connect(&daemon);
    peer_refuse(&daemon, 0, ANEB_DENIED, "kicked by an operator");
    peer_stop(&daemon);
    char *json = NULL;
    assert_fails(aneb_status_json(client, &json), ANEB_DISCONNECTED, "kicked by an operator");
    aneb_disconnect(client);
}

START_TEST(a_malformed_reply_ends_the_session) {
    peer daemon = {0};
    aneb_client *client = peer_connect(&daemon);
    static const uint8_t bytes[] = {2, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
    ck_assert_int_eq(send(daemon.socket, bytes, sizeof bytes, 0), sizeof bytes);
    assert_fails(aneb_poll(client, NULL), ANEB_DISCONNECTED, "malformed");
    aneb_disconnect(client);
    peer_stop(&daemon);
}

START_TEST(the_null_of_an_earlier_failure_gets_a_message) {
    aneb_model *model = NULL;
    assert_fails(aneb_load(NULL, "0123456789abcdef", NULL, &model), ANEB_INVALID_ARGUMENT,
                 "client");
    assert_fails(aneb_run(model, NULL, 0, NULL, 0), ANEB_INVALID_ARGUMENT, "model");
    assert_fails(aneb_eval(NULL, NULL), ANEB_INVALID_ARGUMENT, "plan");
}

static void *die_after_making_a_surface(void *daemon_end) {
    Aneb__Surface surface = ANEB__SURFACE__INIT;
    surface.handle = PEER_HANDLE;
    surface.kind = ANEB__SURFACE_KIND__SURFACE_KIND_IOSURFACE;
    surface.iosurface_id = UINT32_MAX;
    Aneb__Reply reply = ANEB__REPLY__INIT;
    reply.id = peer_expect(daemon_end, ANEB__REQUEST__BODY_CREATE_SURFACE)->id;
    reply.body_case = ANEB__REPLY__BODY_SURFACE;
    reply.surface = &surface;
    peer_reply(daemon_end, &reply);
    peer_stop(daemon_end);
    return NULL;
}

START_TEST(a_surface_that_went_with_the_daemon_is_a_disconnection) {
    peer daemon_end = {0};
    aneb_client *client = peer_connect(&daemon_end);
    pthread_t thread;
    pthread_create(&thread, NULL, die_after_making_a_surface, &daemon_end);
    aneb_surface_options options = {.size = sizeof options, .bytes = 1};
    aneb_surface *surface = NULL;
    assert_fails(aneb_surface_create(client, &options, &surface), ANEB_DISCONNECTED, "");
    pthread_join(thread, NULL);
    aneb_disconnect(client);
}

void add_connect_tests(TCase *tests) {
    tcase_add_test(tests, no_daemon_is_named_with_its_socket);
    tcase_add_test(tests, wrong_options_are_refused);
    tcase_add_test(tests, options_of_a_later_release_pass_only_if_unused);
    tcase_add_test(tests, an_exiting_daemon_is_outwaited);
    tcase_add_test(tests, the_daemons_last_words_are_the_reason);
    tcase_add_test(tests, a_malformed_reply_ends_the_session);
    tcase_add_test(tests, a_surface_that_went_with_the_daemon_is_a_disconnection);
    tcase_add_test(tests, the_null_of_an_earlier_failure_gets_a_message);
}
