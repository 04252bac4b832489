#include "daemon/import/read/decode.h"

#include <stdlib.h>

enum {
    /* Unpacked integers, the costliest thing that a writer really makes, need less than this. */
    BUDGET_PER_BYTE = 40,
    BUDGET_FLOOR = 1 << 20,
    RELEASE_EVERY_BYTES = 8 << 20
};

typedef struct {
    size_t budget;
    size_t since_release;
    const mil_mapping *file;
    decode_failure failure;
} account;

static void *take(void *context, size_t bytes) {
    account *spending = context;
    if (bytes > spending->budget) {
        spending->failure = DECODE_OVER_BUDGET;
        return NULL;
    }
    spending->budget -= bytes;
    spending->since_release += bytes;
    if (spending->file && spending->since_release > RELEASE_EVERY_BYTES) {
        mil_mapping_release(spending->file);
        spending->since_release = 0;
    }
    void *memory = malloc(bytes ? bytes : 1);
    if (!memory)
        spending->failure = DECODE_NO_MEMORY;
    return memory;
}

static void give_back(void *context, void *memory) {
    (void)context;
    free(memory);
}

void *decode_message(const ProtobufCMessageDescriptor *descriptor, const uint8_t *bytes,
                     size_t size, const mil_mapping *file, decode_failure *failure) {
    account spending = {.budget = BUDGET_FLOOR + BUDGET_PER_BYTE * size, .file = file};
    ProtobufCAllocator allocator = {take, give_back, &spending};
    void *message = protobuf_c_message_unpack(descriptor, &allocator, size, bytes);
    if (file)
        mil_mapping_release(file);
    *failure = spending.failure;
    return message;
}
