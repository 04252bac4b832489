#include <fcntl.h>
#include <unistd.h>

#include "aneb.pb-c.h"
#include "proto/frame.h"
#include "proto/system/socket.h"
#include "tests/unit/unit.h"

static int ends[2];
static error_info error;
static frame_reader reader;
static frame_writer writer;

static void set_up(void) {
    ck_assert(socket_pair(ends, &error));
    reader = (frame_reader){.max_bytes = 1 << 22, .accepts_descriptors = true};
}

static void tear_down(void) {
    frame_reader_free(&reader);
    frame_writer_free(&writer);
    close(ends[0]);
    close(ends[1]);
}

static void queue_data(uint64_t id, size_t size, const int *descriptors, size_t count) {
    static uint8_t zeros[1 << 20];
    Aneb__Reply reply = ANEB__REPLY__INIT;
    reply.id = id;
    reply.body_case = ANEB__REPLY__BODY_DATA;
    reply.data = (ProtobufCBinaryData){size, zeros};
    ck_assert(frame_queue(&writer, &reply.base, descriptors, count, &error));
}

static frame_result next_frame(frame *out) {
    frame_result result;
    while ((result = frame_next(&reader, out, &error)) == FRAME_AGAIN) {
        frame_flush(&writer, ends[0], &error);
        if (frame_receive(&reader, ends[1], &error) == FRAME_FAILED)
            return FRAME_FAILED;
    }
    return result;
}

START_TEST(a_frame_can_arrive_a_byte_at_a_time) {
    const uint8_t bytes[] = {3, 0, 0, 0, 0, 0, 0, 0, 'a', 'b', 'c'};
    frame received;
    for (size_t i = 0; i < sizeof bytes; i++) {
        ck_assert_int_eq(frame_next(&reader, &received, &error), FRAME_AGAIN);
        ck_assert_int_eq(write(ends[0], &bytes[i], 1), 1);
        ck_assert_int_eq(frame_receive(&reader, ends[1], &error), FRAME_DONE);
    }
    ck_assert_int_eq(frame_next(&reader, &received, &error), FRAME_DONE);
    ck_assert_uint_eq(received.size, 3);
    ck_assert_mem_eq(received.bytes, "abc", 3);
    ck_assert(!frame_is_partial(&reader));
}

/* Frame n carries n % 3 pipes, each holding the byte n. Some are too large for one send. */
START_TEST(descriptors_stay_with_their_frames) {
    enum {
        FRAMES = 30
    };
    uint64_t seed = (uint64_t)_i;
    for (unsigned n = 1; n <= FRAMES; n++) {
        int pipe_ends[2];
        ck_assert(pipe(pipe_ends) == 0 && write(pipe_ends[1], (uint8_t[]){n, n}, 2) == 2);
        size_t size = unit_random(&seed) % 4 ? n : unit_random(&seed) % (1 << 20);
        queue_data(n, size, (int[]){pipe_ends[0], pipe_ends[0]}, n % 3);
        close(pipe_ends[0]);
        close(pipe_ends[1]);
    }
    for (unsigned n = 1; n <= FRAMES; n++) {
        frame received;
        ck_assert_int_eq(next_frame(&received), FRAME_DONE);
        ck_assert_uint_eq(received.bytes[1], n);
        ck_assert_uint_eq(received.descriptor_count, n % 3);
        for (size_t i = 0; i < received.descriptor_count; i++) {
            uint8_t held;
            ck_assert(read(received.descriptors[i], &held, 1) == 1 && held == n);
            ck_assert(fcntl(received.descriptors[i], F_GETFD) & FD_CLOEXEC);
        }
        frame_close_descriptors(&received);
    }
    ck_assert_uint_eq(writer.queued_bytes, 0);
}

START_TEST(bad_headers_are_refused_before_any_payload) {
    static const struct {
        uint8_t header[FRAME_HEADER_BYTES];
        error_code code;
    } cases[] = {
        {{1, 0, 0x40, 0, 0, 0, 0, 0}, CODE_LIMIT},
        {{1, 0, 0, 0, 1, 0, 0, 0}, CODE_PROTOCOL},
        {{1, 0, 0, 0, 0xff, 0xff, 0xff, 0xff}, CODE_PROTOCOL},
    };
    frame received;
    ck_assert_int_eq(write(ends[0], cases[_i].header, FRAME_HEADER_BYTES), FRAME_HEADER_BYTES);
    ck_assert_int_eq(next_frame(&received), FRAME_FAILED);
    ck_assert_int_eq(error.code, cases[_i].code);
}

START_TEST(writing_to_a_closed_peer_is_an_error_and_no_signal) {
    close(ends[1]);
    ends[1] = -1;
    queue_data(1, 1, NULL, 0);
    ck_assert_int_eq(frame_flush(&writer, ends[0], &error), FRAME_FAILED);
    ck_assert_int_eq(error.code, CODE_DISCONNECTED);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_frame_can_arrive_a_byte_at_a_time);
    tcase_add_loop_test(tests, descriptors_stay_with_their_frames, 0, 5);
    tcase_add_loop_test(tests, bad_headers_are_refused_before_any_payload, 0, 3);
    tcase_add_test(tests, writing_to_a_closed_peer_is_an_error_and_no_signal);
}
