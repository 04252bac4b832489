/* EVP loads providers and configuration, which costs every short-lived client milliseconds and the
 * daemon megabytes. These calls are the same code without that, and never allocate. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "proto/base/sha256.h"

#include <stdio.h>

bool sha256_of_file(const char *path, uint8_t out[SHA256_BYTES], uint64_t *size,
                    error_info *error) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return FAIL_SYSTEM(error, "cannot read %s", path);
    SHA256_CTX state;
    SHA256_Init(&state);
    *size = 0;
    char block[32768];
    while (!feof(file) && !ferror(file)) {
        size_t count = fread(block, 1, sizeof block, file);
        SHA256_Update(&state, block, count);
        *size += count;
    }
    bool whole = !ferror(file) || FAIL_SYSTEM(error, "cannot read %s", path);
    fclose(file);
    SHA256_Final(out, &state);
    return whole;
}

void sha256_start(sha256_state *state) {
    SHA256_Init(state);
}

void sha256_add(sha256_state *state, const void *bytes, size_t size) {
    SHA256_Update(state, bytes, size);
}

void sha256_finish(sha256_state *state, uint8_t out[SHA256_BYTES]) {
    SHA256_Final(out, state);
}

const char *sha256_text(const uint8_t hash[SHA256_BYTES], char out[SHA256_TEXT_SIZE]) {
    for (size_t i = 0; i < SHA256_BYTES; i++)
        snprintf(out + 2 * i, 3, "%02x", hash[i]);
    return out;
}
