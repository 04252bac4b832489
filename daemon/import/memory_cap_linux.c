#include "daemon/import/memory_cap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* What counts against RLIMIT_DATA already. Under a sanitizer it is terabytes. */
static uint64_t data_bytes(void) {
    static const char key[] = "VmData:";
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return 0;
    uint64_t kibibytes = 0;
    for (char line[256]; fgets(line, sizeof line, status);) {
        if (strncmp(line, key, strlen(key)) == 0)
            kibibytes = strtoull(line + strlen(key), NULL, 10);
    }
    fclose(status);
    return kibibytes * 1024;
}

void memory_cap(uint64_t bytes, void (*exceeded)(void)) {
    (void)exceeded;
    struct rlimit limit;
    uint64_t wanted;
    if (getrlimit(RLIMIT_DATA, &limit) != 0 ||
        __builtin_add_overflow(data_bytes(), bytes, &wanted) || wanted >= limit.rlim_cur)
        return;
    limit.rlim_cur = wanted;
    setrlimit(RLIMIT_DATA, &limit);
}
