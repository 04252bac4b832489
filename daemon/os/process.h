/* Processes and threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Ends this process when its parent ends, whatever it is doing then. */
void process_follow_parent(void);

/* Leaves a mapping out when a child is started, which would otherwise take longer with each one. */
void process_keep_from_children(void *base, size_t bytes);

/* The file name of a process's executable. */
bool process_name(pid_t process, char *out, size_t size);

/* Undoes what lowers a process's priority and is inherited, as far as the system allows. `process`
 * is this one or its child. */
void process_restore_priority(pid_t process);

/* Whether this process still runs below the usual priority. Ask on the main thread. */
bool process_is_throttled(void);

/* Lets other threads go first when cores are scarce, without ever throttling this one. */
void thread_give_way(void);

/* Starts a thread that runs until the process ends, or exits if it cannot. */
void thread_start(void *(*run)(void *), void *argument);

/* Raises the limit on open descriptors as far as is useful and allowed, and returns it. */
uint64_t process_raise_descriptor_limit(void);
