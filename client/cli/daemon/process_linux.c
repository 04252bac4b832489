#include "client/cli/daemon/process.h"

#include <stdio.h>
#include <string.h>

bool process_is_running(pid_t pid) {
    char text[4096];
    snprintf(text, sizeof text, "/proc/%ld/status", (long)pid);
    FILE *file = fopen(text, "r");
    if (!file)
        return false;
    size_t size = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    text[size] = '\0';
    /* Its files and locks last until the last thread has gone. */
    return size > 0 && !(strstr(text, "\nState:\tZ") && strstr(text, "\nThreads:\t1\n"));
}
