/* The frames in docs/protocol.md are what our own framing reads and writes. */

#include <jansson.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "aneb.pb-c.h"
#include "proto/frame.h"
#include "tests/unit/cli/suites.h"

#define FENCE "```frame\n"

enum {
    MOST_BYTES = 512
};

static json_t *message_json(const ProtobufCMessage *message);

static json_t *bytes_json(const ProtobufCBinaryData *bytes) {
    unsigned char text[2 * MOST_BYTES];
    EVP_EncodeBlock(text, bytes->data, (int)bytes->len);
    return json_string((char *)text);
}

/* NULL for a single value that is its field's default. */
static json_t *value_json(const ProtobufCFieldDescriptor *field, const void *values, size_t i) {
    bool keep = field->label == PROTOBUF_C_LABEL_REPEATED;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        const ProtobufCMessage *message = ((ProtobufCMessage *const *)values)[i];
        return message ? message_json(message) : NULL;
    }
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        const char *text = ((char *const *)values)[i];
        return *text || keep ? json_string(text) : NULL;
    }
    if (field->type == PROTOBUF_C_TYPE_BYTES) {
        const ProtobufCBinaryData *bytes = (const ProtobufCBinaryData *)values + i;
        return bytes->len ? bytes_json(bytes) : NULL;
    }
    uint64_t number = field->type == PROTOBUF_C_TYPE_UINT64 ? ((const uint64_t *)values)[i]
                                                            : ((const uint32_t *)values)[i];
    if (!number && !keep)
        return NULL;
    if (field->type == PROTOBUF_C_TYPE_ENUM)
        return json_string(protobuf_c_enum_descriptor_get_value(field->descriptor, number)->name);
    return field->type == PROTOBUF_C_TYPE_BOOL ? json_true() : json_integer((json_int_t)number);
}

static json_t *field_json(const ProtobufCFieldDescriptor *field, const char *base) {
    const void *quantifier = base + field->quantifier_offset;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF && *(const uint32_t *)quantifier != field->id)
        return NULL;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return value_json(field, base + field->offset, 0);
    size_t count = *(const size_t *)quantifier;
    json_t *array = count ? json_array() : NULL;
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, value_json(field, *(void *const *)(base + field->offset), i));
    return array;
}

static json_t *message_json(const ProtobufCMessage *message) {
    json_t *object = json_object();
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        char key[64] = "";
        size_t used = 0;
        for (const char *at = field->name; *at; at++)
            key[used++] = (char)(*at == '_' ? *++at - 'a' + 'A' : *at);
        json_t *value = field_json(field, (const char *)message);
        if (value)
            json_object_set_new(object, key, value);
    }
    return object;
}

static size_t parse_hex(const char *text, uint8_t bytes[MOST_BYTES]) {
    size_t count = 0;
    for (char *end; count < MOST_BYTES; text = end) {
        bytes[count] = (uint8_t)strtoul(text, &end, 16);
        if (end == text)
            break;
        count++;
    }
    return count;
}

static ProtobufCMessage *receive(int socket, const ProtobufCMessageDescriptor *type) {
    frame_reader reader = {.max_bytes = MOST_BYTES};
    frame whole;
    error_info error;
    ck_assert_int_eq(frame_receive(&reader, socket, &error), FRAME_DONE);
    ck_assert_int_eq(frame_next(&reader, &whole, &error), FRAME_DONE);
    ProtobufCMessage *message = protobuf_c_message_unpack(type, NULL, whole.size, whole.bytes);
    ck_assert_ptr_nonnull(message);
    ck_assert(!frame_is_partial(&reader));
    frame_reader_free(&reader);
    return message;
}

static void send_back(int socket, const ProtobufCMessage *message) {
    frame_writer writer = {0};
    error_info error;
    ck_assert(frame_queue(&writer, message, NULL, 0, &error));
    ck_assert_int_eq(frame_flush(&writer, socket, &error), FRAME_DONE);
    frame_writer_free(&writer);
}

static void check_block(const char *block) {
    bool is_request = strncmp(block, "Request\n", strlen("Request\n")) == 0;
    const char *text = strchr(block, '\n');
    json_error_t parsed;
    json_t *stated = json_loads(text, JSON_DISABLE_EOF_CHECK, &parsed);
    ck_assert_msg(stated, "%s", parsed.text);
    uint8_t bytes[MOST_BYTES];
    size_t size = parse_hex(text + parsed.position, bytes);
    int pair[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    ck_assert_int_eq(write(pair[0], bytes, size), size);

    ProtobufCMessage *message =
        receive(pair[1], is_request ? &aneb__request__descriptor : &aneb__reply__descriptor);
    json_t *decoded = message_json(message);
    ck_assert_msg(json_equal(decoded, stated), "decoded as %s", json_dumps(decoded, 0));

    send_back(pair[1], message);
    uint8_t written[MOST_BYTES];
    ck_assert_int_eq(read(pair[0], written, sizeof written), size);
    ck_assert_mem_eq(written, bytes, size);
    protobuf_c_message_free_unpacked(message, NULL);
    json_decref(decoded);
    json_decref(stated);
    close(pair[0]);
    close(pair[1]);
}

START_TEST(the_documented_frames_are_ours) {
    static char page[1 << 16];
    FILE *file = fopen(PROTOCOL_PAGE, "r");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_lt(fread(page, 1, sizeof page, file), sizeof page);
    fclose(file);
    int blocks = 0;
    for (const char *at = page; (at = strstr(at, FENCE)); blocks++) {
        at += strlen(FENCE);
        check_block(at);
    }
    ck_assert_int_ge(blocks, 12);
}
END_TEST

void add_golden_frame_tests(TCase *tests) {
    tcase_add_test(tests, the_documented_frames_are_ours);
}
