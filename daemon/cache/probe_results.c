#include "daemon/cache/probe_results.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/cache/op_verdicts.h"
#include "daemon/os/log.h"
#include "proto/probe_results.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

static void take_line(cache *store, const char *platform, char *line) {
    size_t length = strspn(line, NAME_CHARACTERS);
    if (length == 0 || line[length] != '\t')
        return;
    line[length] = '\0';
    const char *verdict = line + length + 1;
    if (strcmp(verdict, "yes") == 0 || strcmp(verdict, "no") == 0 || strcmp(verdict, "rough") == 0)
        cache_set_op_verdict(store, platform, &(op_verdict){line, "", verdict});
}

/* The file goes, so that what the daemon learns later is not overruled by it again. */
void cache_take_probe_results(cache *store, const char *platform) {
    path_buffer path;
    char *text;
    size_t size;
    error_info error;
    if (!file_read(path_join(path, store->folder, PROBE_RESULTS_FILE), &text, &size, &error))
        return;
    char *rest;
    char *line = strtok_r(text, "\n", &rest);
    if (line && strcmp(line, platform) == 0) {
        database_begin(&store->index);
        while ((line = strtok_r(NULL, "\n", &rest)))
            take_line(store, platform, line);
        if (database_commit(&store->index, &error))
            unlink(path);
        else
            log_write(LOG_LEVEL_WARNING, "cannot take in %s: %s", path, error.message);
    }
    free(text);
}
