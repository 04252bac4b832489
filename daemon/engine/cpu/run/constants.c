#include "daemon/engine/cpu/run/constants.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/os/files.h"
#include "daemon/os/memory.h"

enum {
    /* Raise it when, within a release, an op comes to derive other words from the same weights. */
    CONSTANTS_VERSION = 2,
    ALIGNMENT = 64,
    SECTOR_BYTES = 512
};

typedef struct {
    char magic[8];
    uint64_t fingerprint;
    char padding[ALIGNMENT - 16];
} file_header;

static file_header header_of(const constant_table *table) {
    return (file_header){.magic = "anebcpu", .fingerprint = table->fingerprint};
}

static size_t bytes_of(const cpu_storage *constant) {
    return constant->count * sizeof(cpu_word);
}

/* `seen` is a hash table of the constants placed so far, with room to spare. */
static void place(constant_table *table, const cpu_storage **seen, size_t seen_size,
                  constant_entry entry) {
    cpu_storage *constant = entry.storage;
    size_t slot = constant->key % seen_size;
    for (; seen[slot]; slot = (slot + 1) % seen_size) {
        if (seen[slot]->key == constant->key && seen[slot]->count == constant->count) {
            constant->place = seen[slot]->place;
            return;
        }
    }
    seen[slot] = constant;
    constant->place = table->bytes;
    table->entries[table->count++] = entry;
    table->bytes += round_up(bytes_of(constant), ALIGNMENT);
    table->fingerprint = hash_number(hash_number(table->fingerprint, constant->key), table->bytes);
}

constant_table constants_place(cpu_graph *graphs, size_t graph_count) {
    size_t most = 0;
    for (size_t i = 0; i < graph_count; i++)
        most += graphs[i].constant_count;
    constant_table table = {
        .entries = allocate_array(most, sizeof *table.entries),
        .bytes = sizeof(file_header),
        .fingerprint = hash_bytes(CONSTANTS_VERSION, ANEB_RELEASE, strlen(ANEB_RELEASE)),
    };
    size_t seen_size = 2 * most + 1;
    const cpu_storage **seen = allocate_array(seen_size, sizeof *seen);
    for (cpu_graph *graph = graphs; graph < graphs + graph_count; graph++) {
        /* They were listed from the last step back. */
        for (size_t i = graph->constant_count; i-- > 0;)
            place(&table, seen, seen_size, (constant_entry){graph, graph->constants[i]});
    }
    free(seen);
    return table;
}

static void finish_with(cpu_storage *constant) {
    if (--constant->pending_reads == 0)
        storage_release(constant);
}

bool constants_fill(const constant_table *table, char *base, uint64_t budget, error_info *error) {
    for (size_t i = 0; i < table->count; i++) {
        cpu_storage *constant = table->entries[i].storage;
        if (!graph_fold(table->entries[i].graph, constant, &budget, error))
            return false;
        memcpy(base + constant->place, constant->words, bytes_of(constant));
        finish_with(constant);
    }
    return true;
}

static bool write_entries(const constant_table *table, FILE *file, const char *path,
                          uint64_t budget, error_info *error) {
    static const char zeros[ALIGNMENT];
    file_header header = header_of(table);
    bool is_written = fwrite(&header, sizeof header, 1, file) == 1;
    for (size_t i = 0; i < table->count && is_written; i++) {
        cpu_storage *constant = table->entries[i].storage;
        if (!graph_fold(table->entries[i].graph, constant, &budget, error))
            return false;
        size_t bytes = bytes_of(constant);
        size_t padding = round_up(bytes, ALIGNMENT) - bytes;
        is_written = fwrite(constant->words, 1, bytes, file) == bytes &&
                     fwrite(zeros, 1, padding, file) == padding;
        finish_with(constant);
    }
    /* The name must not reach the disk before the weights do. Within one sector, which is written
     * whole or not at all, the header vouches for them. */
    is_written = is_written && fflush(file) == 0 &&
                 (table->bytes <= SECTOR_BYTES || fsync(fileno(file)) == 0);
    return is_written || FAIL_SYSTEM(error, "cannot write the prepared weights %s", path);
}

bool constants_write(const constant_table *table, const char *path, uint64_t budget,
                     error_info *error) {
    if (!folder_create_parent(path, error))
        return false;
    char *partial = format_string("%s.partial", path);
    FILE *file = fopen(partial, "we");
    bool is_written = file ? write_entries(table, file, path, budget, error)
                           : FAIL_SYSTEM(error, "cannot create %s", partial);
    if (file && fclose(file) != 0 && is_written)
        is_written = FAIL_SYSTEM(error, "cannot write the prepared weights %s", path);
    if (is_written && rename(partial, path) != 0)
        is_written = FAIL_SYSTEM(error, "cannot create %s", path);
    if (!is_written)
        unlink(partial);
    free(partial);
    return is_written;
}

static bool holds_table(int descriptor, const constant_table *table) {
    file_header expected = header_of(table);
    file_header found;
    struct stat status;
    return fstat(descriptor, &status) == 0 && (uint64_t)status.st_size == table->bytes &&
           read(descriptor, &found, sizeof found) == (ssize_t)sizeof found &&
           memcmp(&found, &expected, sizeof found) == 0;
}

bool constants_map(const constant_table *table, const char *path, memory_block *out,
                   error_info *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && errno != ENOENT)
        return FAIL_SYSTEM(error, "cannot open the prepared weights %s", path);
    if (descriptor < 0)
        return FAIL(error, CODE_NOT_FOUND, "%s has not been prepared", path);
    bool is_mapped = holds_table(descriptor, table) ||
                     FAIL(error, CODE_NOT_FOUND, "%s is damaged or of another release", path);
    if (is_mapped) {
        void *base = mmap(NULL, table->bytes, PROT_READ, MAP_SHARED, descriptor, 0);
        is_mapped = base != MAP_FAILED || FAIL_SYSTEM(error, "cannot map %s", path);
        if (is_mapped)
            *out = (memory_block){base, table->bytes, true};
    }
    close(descriptor);
    return is_mapped;
}
