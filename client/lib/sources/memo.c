#include "client/lib/sources/memo.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "proto/system/clock.h"
#include "proto/system/modified.h"

/* The longest that a file system's clock stands still, and the same if it keeps whole seconds. */
#define FINE_TICK (20 * MILLISECOND)
#define COARSE_TICK (3 * SECOND)

enum {
    SMALLEST_FILE = 64 << 10,
    SLOT_COUNT = 1 << 16,
    SAMPLE_COUNT = 16,
    SAMPLE_BYTES = 256
};

typedef struct {
    uint8_t hash[SHA256_BYTES];
    uint8_t proof[SHA256_BYTES];
} memo_slot;

static int64_t settling_time(int64_t changed) {
    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    int64_t age = date.tv_sec * SECOND + date.tv_nsec - changed;
    return clock_now() - age + (changed % SECOND ? FINE_TICK : COARSE_TICK);
}

/* Writes through a shared mapping need not move a file's dates, so the stamp also takes samples. */
static bool add_samples(sha256_state *state, const source_file *file) {
    for (uint64_t i = 0; i < SAMPLE_COUNT; i++) {
        uint8_t sample[SAMPLE_BYTES];
        uint64_t offset = (file->size - sizeof sample) / (SAMPLE_COUNT - 1) * i;
        error_info ignored;
        if (!source_file_read(file, offset, sizeof sample, sample, &ignored))
            return false;
        sha256_add(state, sample, sizeof sample);
    }
    return true;
}

bool memo_stamp(const source_file *file, file_stamp *out) {
    struct stat status;
    if (file->descriptor < 0 || file->size < SMALLEST_FILE ||
        fstat(file->descriptor, &status) != 0 || (uint64_t)status.st_size != file->size)
        return false;
    int64_t facts[] = {(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
                       modified_time(&status), changed_time(&status)};
    sha256_state state;
    sha256_start(&state);
    sha256_add(&state, facts, sizeof facts);
    if (!add_samples(&state, file))
        return false;
    sha256_finish(&state, out->digest);
    out->inode = status.st_ino;
    out->settles_at = settling_time(changed_time(&status));
    return true;
}

/* The socket may be in a folder such as /tmp, where another user could have made the memo. */
static int open_memo(const char *socket, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.hashes", socket);
    int memo = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    struct stat status;
    if (memo < 0 || (fstat(memo, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink == 1 &&
                     status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH))))
        return memo;
    close(memo);
    return -1;
}

static off_t place_of(const file_stamp *stamp) {
    return (off_t)(stamp->inode % SLOT_COUNT * sizeof(memo_slot));
}

static memo_slot make_slot(const file_stamp *stamp, const uint8_t hash[SHA256_BYTES]) {
    memo_slot slot;
    memcpy(slot.hash, hash, SHA256_BYTES);
    sha256_state state;
    sha256_start(&state);
    sha256_add(&state, stamp->digest, SHA256_BYTES);
    sha256_add(&state, hash, SHA256_BYTES);
    sha256_finish(&state, slot.proof);
    return slot;
}

bool memo_recall(const char *socket, const file_stamp *stamp, uint8_t out[SHA256_BYTES]) {
    int memo = open_memo(socket, O_RDONLY);
    if (memo < 0)
        return false;
    memo_slot found;
    bool was_read = pread(memo, &found, sizeof found, place_of(stamp)) == sizeof found;
    close(memo);
    if (!was_read)
        return false;
    memo_slot expected = make_slot(stamp, found.hash);
    memcpy(out, found.hash, SHA256_BYTES);
    return memcmp(found.proof, expected.proof, SHA256_BYTES) == 0;
}

static bool write_slot(const char *socket, const file_stamp *stamp, memo_slot slot) {
    int memo = open_memo(socket, O_WRONLY | O_CREAT);
    bool written = memo >= 0 && pwrite(memo, &slot, sizeof slot, place_of(stamp)) == sizeof slot;
    if (memo >= 0)
        close(memo);
    return written;
}

void memo_keep(const char *socket, const source_file *file, const file_stamp *stamp,
               const uint8_t hash[SHA256_BYTES]) {
    file_stamp now;
    if (memo_stamp(file, &now) && memcmp(now.digest, stamp->digest, SHA256_BYTES) == 0)
        write_slot(socket, stamp, make_slot(stamp, hash));
}

void memo_forget(const char *socket, const file_stamp *stamp) {
    write_slot(socket, stamp, (memo_slot){0});
}
