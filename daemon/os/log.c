#include "daemon/os/log.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "daemon/os/files.h"
#include "proto/base/text.h"

enum {
    LOG_FILE_LIMIT = 1 << 20
};

const char *const log_level_names[] = {"error", "warning", "info", "debug", NULL};

static const char *name = "aneb";
static log_level threshold = LOG_LEVEL_WARNING;
static path_buffer file_path; /* Empty unless the log is a file of ours. */
static pthread_mutex_t rotation_lock = PTHREAD_MUTEX_INITIALIZER;

void log_configure(const char *process_name, log_level most_detailed) {
    name = process_name;
    threshold = most_detailed;
}

static bool open_file(const char *path) {
    int file = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    dup2(file, STDERR_FILENO);
    close(file);
    return true;
}

bool log_to_file(const char *path, error_info *error) {
    if (!open_file(path))
        return FAIL_SYSTEM(error, "cannot open the log %s", path);
    snprintf(file_path, sizeof file_path, "%s", path);
    return true;
}

static void copy_log_to(int copy) {
    char block[16384];
    off_t offset = 0;
    ssize_t count = pread(STDERR_FILENO, block, sizeof block, offset);
    while (count > 0 && file_write_all(copy, block, (size_t)count)) {
        offset += count;
        count = pread(STDERR_FILENO, block, sizeof block, offset);
    }
}

static void rotate(void) {
    char old_file[PATH_MAX + sizeof ".old"];
    snprintf(old_file, sizeof old_file, "%s.old", file_path);
    int copy = open(old_file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (copy >= 0) {
        copy_log_to(copy);
        close(copy);
    }
    if (ftruncate(STDERR_FILENO, 0) != 0)
        file_path[0] = '\0'; /* Not a file that can be bounded: do not try on every line. */
}

static void tend_file(void) {
    struct stat status;
    if (fstat(STDERR_FILENO, &status) != 0)
        return;
    if (status.st_nlink == 0)
        open_file(file_path); /* It was deleted, as with the cache that it is in. */
    else if (status.st_size >= LOG_FILE_LIMIT)
        rotate();
}

void log_write(log_level level, const char *format, ...) {
    if (level > threshold)
        return;
    char message[ERROR_MESSAGE_SIZE + 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    char escaped[2 * sizeof message];
    text_escape(escaped, sizeof escaped, message, false);

    time_t now = time(NULL);
    struct tm calendar;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &calendar));

    pthread_mutex_lock(&rotation_lock);
    if (file_path[0])
        tend_file();
    fprintf(stderr, "%s %s %s: %s\n", stamp, name, log_level_names[level], escaped);
    pthread_mutex_unlock(&rotation_lock);
}
