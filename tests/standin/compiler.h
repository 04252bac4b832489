/* Apple's compiler and its cache. A compiled copy is a folder that the cpu engine can load. */
#pragma once

#include "daemon/os/files.h"
#include "tests/standin/faults.h"

/* A model as the framework knows it. */
typedef struct {
    const char *folder;
    const char *key;
    bool is_in_memory;
} model_source;

/* How the stand-in treats a program, going by its text. */
typedef struct {
    controls marked;
    /* The engine's self-test is neither counted nor upset, so tests see only their own programs. */
    bool is_self_test;
} program_traits;

/* A text that cannot be read has no traits. */
void traits_read(const char *folder, program_traits *out);

/* Reads the controls for a call, and lets faults_admit() at it. */
bool traits_admit(const program_traits *traits, call_kind call, controls *given, fault *out);

/* The place goes by path, key, target and OS build, and not by content. Returns `out`. */
const char *compiled_folder(const model_source *source, path_buffer out);

/* False too if the source is gone, or newer than the copy. */
bool compiled_exists(const model_source *source);

bool compiled_create(const model_source *source, fault *out);
void compiled_purge(const model_source *source);

/* FNV-1a. Start from 0. */
uint64_t fnv_hash(uint64_t hash, const void *bytes, size_t size);
