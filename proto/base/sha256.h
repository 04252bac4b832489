/* SHA-256, by which files and programs are known. */
#pragma once

#include <openssl/sha.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/base/error.h"

enum {
    SHA256_BYTES = 32,
    SHA256_TEXT_SIZE = 2 * SHA256_BYTES + 1
};

/* Reads the file in blocks, and also gives its size. */
bool sha256_of_file(const char *path, uint8_t out[SHA256_BYTES], uint64_t *size, error_info *error);

/* For bytes that come in pieces. */
typedef SHA256_CTX sha256_state;
void sha256_start(sha256_state *state);
void sha256_add(sha256_state *state, const void *bytes, size_t size);
void sha256_finish(sha256_state *state, uint8_t out[SHA256_BYTES]);

/* Writes lower-case hexadecimal, and returns `out`. */
const char *sha256_text(const uint8_t hash[SHA256_BYTES], char out[SHA256_TEXT_SIZE]);
