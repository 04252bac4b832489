#include "daemon/mil/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool map_descriptor(int descriptor, const char *name, mil_mapping *out, error_info *error) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return FAIL_SYSTEM(error, "cannot read %s", name);
    if (!S_ISREG(status.st_mode))
        return FAIL(error, CODE_INVALID_MODEL, "%s is not a regular file", name);
    out->size = (size_t)status.st_size;
    out->bytes = (const uint8_t *)"";
    if (out->size > 0)
        out->bytes = mmap(NULL, out->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    return out->bytes != MAP_FAILED || FAIL_SYSTEM(error, "cannot map %s", name);
}

bool mil_map_file(mil_program *program, const char *path, const char *name, const mil_mapping **out,
                  error_info *error) {
    /* Without O_NONBLOCK, opening a FIFO would wait for ever. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0 && errno == ENOENT)
        return FAIL(error, CODE_NOT_FOUND, "%s is missing from the model's folder", name);
    if (descriptor < 0)
        return FAIL_SYSTEM(error, "cannot open %s", name);
    mil_mapping *mapping = arena_allocate(&program->arena, 1, sizeof *mapping);
    bool mapped = map_descriptor(descriptor, name, mapping, error);
    close(descriptor);
    if (!mapped)
        return false;
    mapping->previous = program->mappings;
    program->mappings = mapping;
    *out = mapping;
    return true;
}

void mil_mapping_release(const mil_mapping *mapping) {
    if (mapping->size > 0)
        madvise((void *)mapping->bytes, mapping->size, MADV_DONTNEED);
}

void mil_unmap_files(mil_program *program) {
    for (mil_mapping *mapping = program->mappings; mapping; mapping = mapping->previous) {
        if (mapping->size > 0)
            munmap((void *)mapping->bytes, mapping->size);
    }
    program->mappings = NULL;
}
