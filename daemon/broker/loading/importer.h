/* Runs aneb-import, a few at a time, and never twice at once for the same thing. */
#pragma once

#include "daemon/broker/base/cache_thread.h"
#include "daemon/broker/clients/app.h"
#include "daemon/cache/names.h"

/* `error` is NULL if the result is in the cache now. */
typedef void import_done(void *context, const error_info *error);

typedef struct {
    app *owner;
    import_done *done;
    void *context;
} import_asker;

/* The caller holds its app, and the file or the program, until `done`. */
void importer_scan(const sealed_file *main_file, import_asker asker);
void importer_import(const char *program_id, const char *key, const name_list *options,
                     import_asker asker);
