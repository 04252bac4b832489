/* The programs that the broker starts. They lie beside anebd, and must be of the same build. */
#pragma once

#include "daemon/broker/broker.h"
#include "daemon/cache/names.h"

typedef struct child {
    /* Set these two first. `signal` is 0 if the child exited. */
    void *owner;
    void (*on_exit)(void *owner, int status, int signal);

    uv_process_t process;
    list_link link;
} child;

bool children_start(error_info *error);

/* Starts `program` with the arguments, then --build-id. Its descriptors from 0 up are those given,
 * or /dev/null for -1. Returns NULL if it cannot; else on_exit follows, and then the child is
 * freed. */
child *child_spawn(child description, const char *program, const name_list *arguments,
                   const int *descriptors, size_t descriptor_count, error_info *error);

/* Appends an option and its number. */
void arguments_add_number(name_list *arguments, const char *option, int64_t value);

void child_kill(child *process);

size_t children_running(void);
void children_kill(void);
