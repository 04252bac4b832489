#include "proto/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define NO_DESCRIPTORS "too many open files to receive one more; raise ulimit -n"

enum {
    SMALL_BUFFER = 4096,
    /* macOS leaks descriptors that do not fit, so there is room for all that it can deliver. */
    MOST_DELIVERED = 512,
};

static uint32_t read_u32(const uint8_t *bytes) {
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* The buffer grows with what has arrived, not with what a header claims. */
static bool make_room(frame_reader *reader) {
    if (reader->start > 0) {
        memmove(reader->buffer, reader->buffer + reader->start, reader->end - reader->start);
        reader->end -= reader->start;
        reader->start = 0;
    }
    if (reader->end < reader->capacity)
        return true;
    size_t capacity = reader->capacity ? 4 * reader->capacity : SMALL_BUFFER;
    uint8_t *buffer = realloc(reader->buffer, capacity);
    if (!buffer)
        return false;
    reader->buffer = buffer;
    reader->capacity = capacity;
    return true;
}

static bool keep_descriptor(frame_reader *reader, int descriptor) {
    size_t room = sizeof reader->descriptors / sizeof *reader->descriptors;
    if (!reader->accepts_descriptors || reader->descriptor_count == room) {
        close(descriptor);
        return false;
    }
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    reader->descriptors[reader->descriptor_count++] = descriptor;
    return true;
}

static bool keep_descriptors(frame_reader *reader, struct msghdr *message) {
    bool all_kept = true;
    const unsigned char *limit = (unsigned char *)message->msg_control + message->msg_controllen;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        const unsigned char *end = (unsigned char *)part + part->cmsg_len;
        end = end < limit ? end : limit;
        for (const unsigned char *at = CMSG_DATA(part); at + sizeof(int) <= end;
             at += sizeof(int)) {
            int descriptor;
            memcpy(&descriptor, at, sizeof descriptor);
            all_kept &= keep_descriptor(reader, descriptor);
        }
    }
    return all_kept;
}

static frame_result fail(error_info *error, error_code code, const char *message) {
    error_set(error, code, "%s", message);
    return FRAME_FAILED;
}

frame_result frame_receive(frame_reader *reader, int socket, error_info *error) {
    if (!make_room(reader))
        return fail(error, CODE_NO_MEMORY, "out of memory for a message");
    _Alignas(struct cmsghdr) char control[sizeof(struct cmsghdr) + MOST_DELIVERED * sizeof(int)];
    struct iovec room = {reader->buffer + reader->end, reader->capacity - reader->end};
    struct msghdr message = {
        .msg_iov = &room,
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    ssize_t count = recvmsg(socket, &message, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return FRAME_AGAIN;
    /* Out of descriptors, Linux drops those that came, and macOS fails the call. */
    if (count < 0 && (errno == EMSGSIZE || errno == EMFILE))
        return fail(error, CODE_LIMIT, NO_DESCRIPTORS);
    if (count < 0 && (errno == ENOMEM || errno == ENOBUFS))
        return fail(error, CODE_NO_MEMORY, "the system has no memory to receive a message");
    if (count <= 0)
        return fail(error, CODE_DISCONNECTED, "the other side closed the connection");
    if (!keep_descriptors(reader, &message))
        return fail(error, CODE_PROTOCOL, "unexpected descriptors arrived; send none");
    if (message.msg_flags & MSG_CTRUNC)
        return fail(error, CODE_LIMIT, NO_DESCRIPTORS);
    reader->end += (size_t)count;
    return FRAME_DONE;
}

static void take_descriptors(frame_reader *reader, frame *out, size_t count) {
    out->descriptor_count = count;
    reader->descriptor_count -= count;
    memcpy(out->descriptors, reader->descriptors, count * sizeof(int));
    memmove(reader->descriptors, reader->descriptors + count,
            reader->descriptor_count * sizeof(int));
}

/* An idle connection should not keep the memory of its largest message. */
static void shrink_if_empty(frame_reader *reader) {
    if (reader->start < reader->end || reader->capacity <= SMALL_BUFFER)
        return;
    free(reader->buffer);
    reader->buffer = NULL;
    reader->start = 0;
    reader->end = 0;
    reader->capacity = 0;
}

frame_result frame_next(frame_reader *reader, frame *out, error_info *error) {
    shrink_if_empty(reader);
    size_t held = reader->end - reader->start;
    if (held < FRAME_HEADER_BYTES)
        return FRAME_AGAIN;
    const uint8_t *header = reader->buffer + reader->start;
    size_t size = read_u32(header);
    size_t descriptor_count = read_u32(header + 4);
    if (size > reader->max_bytes) {
        error_set(error, CODE_LIMIT,
                  "a frame of %zu bytes is over the limit of %zu (max-frame-bytes); send large "
                  "data in chunks",
                  size, reader->max_bytes);
        return FRAME_FAILED;
    }
    if (descriptor_count > FRAME_MAX_DESCRIPTORS || descriptor_count > reader->descriptor_count)
        return fail(error, CODE_PROTOCOL, "a frame counts descriptors that did not come with it");
    if (held - FRAME_HEADER_BYTES < size)
        return FRAME_AGAIN;
    out->bytes = header + FRAME_HEADER_BYTES;
    out->size = size;
    take_descriptors(reader, out, descriptor_count);
    reader->start += FRAME_HEADER_BYTES + size;
    return FRAME_DONE;
}

bool frame_is_partial(const frame_reader *reader) {
    return reader->start < reader->end;
}

void frame_close_descriptors(frame *received) {
    while (received->descriptor_count > 0)
        close(received->descriptors[--received->descriptor_count]);
}

void frame_reader_free(frame_reader *reader) {
    for (size_t i = 0; i < reader->descriptor_count; i++)
        close(reader->descriptors[i]);
    free(reader->buffer);
    *reader = (frame_reader){0};
}
