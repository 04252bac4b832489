/* Loaded with LD_PRELOAD, this makes one call of one program go wrong, as the mapped file that
 * $ANEB_FAULT_ORDER names says. sweep.py writes the order, and may change it at any time.
 *
 * It is built without sanitizers, and passes allocations on to theirs where there is one. */

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The next definition of a function, looked up once by each caller. */
#define NEXT(name)                                                                                 \
    static _Atomic(void *) address;                                                                \
    if (!address)                                                                                  \
        address = dlsym(RTLD_NEXT, #name);                                                         \
    __typeof__(&(name)) next = (__typeof__(&(name)))address

typedef enum {
    FAULT_NONE,
    FAULT_ALLOCATION,  /* That one fails. */
    FAULT_INDEX_WRITE, /* That write or sync of SQLite's fails. */
    FAULT_FULL_DISK,   /* From that call on, in every program, nothing in the cache can grow. */
} fault_kind;

typedef struct {
    _Atomic int64_t kind;
    _Atomic int64_t failing_call; /* From 1. */
    _Atomic int64_t calls;        /* Of that kind, so far. */
    int64_t spares_frameworks;
    char program[64];
    char cache[256];
} fault_order;

static fault_order *order;

__attribute__((constructor)) static void read_order(void) {
    const char *path = getenv("ANEB_FAULT_ORDER");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    void *memory = mmap(NULL, sizeof *order, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (memory == MAP_FAILED)
        abort();
    void *frame;
    backtrace(&frame, 1); /* Its first call loads a library. */
    order = memory;
}

static bool is_ordered(fault_kind kind) {
    return order && order->kind == kind;
}

static bool fail_with(int number) {
    errno = number;
    return true;
}

typedef struct {
    void *frames[64];
    int count;
} call_stack;

static int is_framework_on_stack(struct dl_phdr_info *library, size_t size, void *context) {
    static const char *const usual[] = {"/libc.so", "/ld-", "/libasan", "/libfault",
                                        "/libprotobuf"};
    (void)size;
    const call_stack *stack = context;
    for (size_t i = 0; i < sizeof usual / sizeof *usual; i++) {
        if (!library->dlpi_name[0] || strstr(library->dlpi_name, usual[i]))
            return false;
    }
    for (int i = 0; i < library->dlpi_phnum; i++) {
        uintptr_t start = library->dlpi_addr + library->dlpi_phdr[i].p_vaddr;
        for (int frame = 0; frame < stack->count; frame++) {
            if ((uintptr_t)stack->frames[frame] - start < library->dlpi_phdr[i].p_memsz)
                return true;
        }
    }
    return false;
}

/* The stand-in and GNUstep abort when they have no memory, which says nothing of aneb or a Mac.
 * They make most of the calls, so the direct caller is looked at before the stack is unwound. */
static bool is_spared(void *caller) {
    if (!order->spares_frameworks)
        return false;
    call_stack stack;
    stack.frames[0] = caller;
    stack.count = 1;
    if (dl_iterate_phdr(is_framework_on_stack, &stack))
        return true;
    stack.count = backtrace(stack.frames, sizeof stack.frames / sizeof *stack.frames);
    return dl_iterate_phdr(is_framework_on_stack, &stack);
}

static bool allocation_fails(void *caller) {
    return is_ordered(FAULT_ALLOCATION) && order->calls < order->failing_call &&
           strcmp(program_invocation_short_name, order->program) == 0 && !is_spared(caller) &&
           ++order->calls == order->failing_call && fail_with(ENOMEM);
}

static bool is_in_cache(const char *path) {
    return strncmp(path, order->cache, strlen(order->cache)) == 0;
}

static bool disk_is_full(const char *path) {
    return is_ordered(FAULT_FULL_DISK) && is_in_cache(path) &&
           ++order->calls >= order->failing_call && fail_with(ENOSPC);
}

static bool write_fails(int file) {
    if (!is_ordered(FAULT_INDEX_WRITE) && !is_ordered(FAULT_FULL_DISK))
        return false;
    char name[32];
    char path[PATH_MAX] = "";
    snprintf(name, sizeof name, "/proc/self/fd/%d", file);
    if (readlink(name, path, sizeof path - 1) < 0)
        return false;
    return disk_is_full(path) || (is_ordered(FAULT_INDEX_WRITE) && strstr(path, "/index.sqlite") &&
                                  ++order->calls == order->failing_call && fail_with(EIO));
}

static bool creation_fails(const char *path) {
    return is_ordered(FAULT_FULL_DISK) && access(path, F_OK) != 0 && disk_is_full(path);
}

void *malloc(size_t bytes) {
    NEXT(malloc);
    return allocation_fails(__builtin_return_address(0)) ? NULL : next(bytes);
}

void *calloc(size_t count, size_t size) {
    NEXT(calloc);
    return allocation_fails(__builtin_return_address(0)) ? NULL : next(count, size);
}

void *realloc(void *memory, size_t bytes) {
    NEXT(realloc);
    return bytes > 0 && allocation_fails(__builtin_return_address(0)) ? NULL : next(memory, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes) {
    NEXT(aligned_alloc);
    return allocation_fails(__builtin_return_address(0)) ? NULL : next(alignment, bytes);
}

int posix_memalign(void **out, size_t alignment, size_t bytes) {
    NEXT(posix_memalign);
    return allocation_fails(__builtin_return_address(0)) ? ENOMEM : next(out, alignment, bytes);
}

void *mmap(void *place, size_t bytes, int protection, int flags, int file, off_t offset) {
    NEXT(mmap);
    return allocation_fails(__builtin_return_address(0))
               ? MAP_FAILED
               : next(place, bytes, protection, flags, file, offset);
}

ssize_t write(int file, const void *bytes, size_t size) {
    NEXT(write);
    return write_fails(file) ? -1 : next(file, bytes, size);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset) {
    NEXT(pwrite64);
    return write_fails(file) ? -1 : next(file, bytes, size, offset);
}

int fdatasync(int file) {
    NEXT(fdatasync);
    return write_fails(file) ? -1 : next(file);
}

int fsync(int file) {
    NEXT(fsync);
    return write_fails(file) ? -1 : next(file);
}

/* The C library writes a stream by a call that cannot be replaced. So the stream is given a
 * descriptor that really is out of space. */
static void spoil_if_full(FILE *stream) {
    if (!stream || !write_fails(fileno(stream)))
        return;
    int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    dup3(full, fileno(stream), O_CLOEXEC);
    close(full);
}

FILE *fopen(const char *path, const char *mode) {
    NEXT(fopen);
    if (mode[0] == 'r')
        return next(path, mode);
    FILE *stream = creation_fails(path) ? NULL : next(path, mode);
    spoil_if_full(stream);
    return stream;
}

FILE *fdopen(int file, const char *mode) {
    NEXT(fdopen);
    FILE *stream = next(file, mode);
    if (mode[0] != 'r')
        spoil_if_full(stream);
    return stream;
}

int open(const char *path, int flags, ...) {
    NEXT(open);
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    return flags & O_CREAT && creation_fails(path) ? -1 : next(path, flags, mode);
}

int mkstemp(char *pattern) {
    NEXT(mkstemp);
    return creation_fails(pattern) ? -1 : next(pattern);
}

int mkdir(const char *path, mode_t mode) {
    NEXT(mkdir);
    return creation_fails(path) ? -1 : next(path, mode);
}

int link(const char *from, const char *to) {
    NEXT(link);
    return creation_fails(to) ? -1 : next(from, to);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    NEXT(linkat);
    return creation_fails(to) ? -1 : next(from_folder, from, to_folder, to, flags);
}

int rename(const char *from, const char *to) {
    NEXT(rename);
    return creation_fails(to) ? -1 : next(from, to);
}
