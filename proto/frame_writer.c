#include "proto/frame.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/system/socket.h"

typedef struct queued_frame {
    struct queued_frame *next;
    int descriptors[FRAME_MAX_DESCRIPTORS];
    size_t descriptor_count;
    size_t sent;
    size_t size;
    uint8_t bytes[];
} queued_frame;

static void write_u32(uint8_t *bytes, size_t value) {
    for (int i = 0; i < 4; i++)
        bytes[i] = (uint8_t)(value >> 8 * i);
}

static void close_descriptors(queued_frame *queued) {
    while (queued->descriptor_count > 0)
        close(queued->descriptors[--queued->descriptor_count]);
}

static bool copy_descriptors(queued_frame *queued, const int *descriptors, size_t count,
                             error_info *error) {
    assert(count <= FRAME_MAX_DESCRIPTORS);
    for (size_t i = 0; i < count; i++) {
        int copy = fcntl(descriptors[i], F_DUPFD_CLOEXEC, 0);
        if (copy < 0) {
            error_set_system(error, "cannot send a descriptor");
            close_descriptors(queued);
            return false;
        }
        queued->descriptors[queued->descriptor_count++] = copy;
    }
    return true;
}

bool frame_queue(frame_writer *writer, const ProtobufCMessage *message, const int *descriptors,
                 size_t descriptor_count, error_info *error) {
    size_t size = protobuf_c_message_get_packed_size(message);
    queued_frame *queued = malloc(sizeof *queued + FRAME_HEADER_BYTES + size);
    if (!queued)
        return FAIL(error, CODE_NO_MEMORY, "out of memory for a message");
    *queued = (queued_frame){.size = FRAME_HEADER_BYTES + size};
    if (!copy_descriptors(queued, descriptors, descriptor_count, error)) {
        free(queued);
        return false;
    }
    write_u32(queued->bytes, size);
    write_u32(queued->bytes + 4, descriptor_count);
    protobuf_c_message_pack(message, queued->bytes + FRAME_HEADER_BYTES);
    *(writer->first ? &writer->last->next : &writer->first) = queued;
    writer->last = queued;
    writer->queued_bytes += sizeof *queued + queued->size;
    writer->queued_descriptors += descriptor_count;
    return true;
}

static ssize_t send_rest(queued_frame *queued, int socket) {
    _Alignas(struct cmsghdr) char control[sizeof(struct cmsghdr) + sizeof queued->descriptors] = {
        0};
    struct iovec rest = {queued->bytes + queued->sent, queued->size - queued->sent};
    struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
    if (queued->descriptor_count > 0) {
        size_t bytes = queued->descriptor_count * sizeof(int);
        message.msg_control = control;
        message.msg_controllen = CMSG_LEN(bytes); /* macOS wants it equal to cmsg_len. */
        struct cmsghdr *part = (struct cmsghdr *)control;
        part->cmsg_level = SOL_SOCKET;
        part->cmsg_type = SCM_RIGHTS;
        part->cmsg_len = CMSG_LEN(bytes);
        memcpy(CMSG_DATA(part), queued->descriptors, bytes);
    }
    return sendmsg(socket, &message, socket_send_flags);
}

static void drop_first(frame_writer *writer) {
    queued_frame *queued = writer->first;
    writer->first = queued->next;
    writer->queued_bytes -= sizeof *queued + queued->size;
    writer->queued_descriptors -= queued->descriptor_count;
    close_descriptors(queued);
    free(queued);
}

frame_result frame_flush(frame_writer *writer, int socket, error_info *error) {
    while (writer->first) {
        queued_frame *queued = writer->first;
        ssize_t count = send_rest(queued, socket);
        /* macOS says EMSGSIZE when a nearly full buffer has no room for descriptors. */
        if (count < 0 && (errno == EAGAIN || errno == EINTR || errno == EMSGSIZE))
            return FRAME_AGAIN;
        if (count < 0) {
            error_set(error, CODE_DISCONNECTED, "the connection broke: %s", strerror(errno));
            return FRAME_FAILED;
        }
        writer->queued_descriptors -= queued->descriptor_count;
        close_descriptors(queued); /* They went with the first byte. */
        queued->sent += (size_t)count;
        if (queued->sent == queued->size)
            drop_first(writer);
    }
    return FRAME_DONE;
}

bool frame_holds_descriptors(const frame_writer *writer) {
    return writer->queued_descriptors > 0;
}

void frame_writer_free(frame_writer *writer) {
    while (writer->first)
        drop_first(writer);
}
