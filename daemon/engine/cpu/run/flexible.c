#include "daemon/engine/cpu/run/flexible.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/run/store.h"
#include "daemon/os/list.h"
#include "daemon/os/memory.h"
#include "daemon/os/seal.h"

enum {
    SIZE_CLASSES = 64
};

/* A variable whose type has a `?`. Planning writes over it. */
typedef struct {
    mil_variable *variable;
    mil_type declared;
} open_variable;

typedef struct {
    workspace_pool pool; /* First, so that a fit's pointer to it is one to this. */
    size_t references;
} shared_workspace;

struct flexible_program {
    list_link link;
    char *folder;
    size_t references;
    mil_program *source;
    size_t open_count;
    open_variable *open;
    constant_store store;
    /* Number N has 2^N bytes. So a long prompt's memory goes with its fit, and is not kept by the
     * tokens that follow. */
    shared_workspace workspaces[SIZE_CLASSES];
};

static list programs;

static void note_open(flexible_program *shared, mil_variable *const *variables, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!mil_type_is_fixed(&variables[i]->type))
            ARENA_APPEND(&shared->source->arena, shared->open, shared->open_count,
                         ((open_variable){variables[i], variables[i]->type}));
    }
}

static bool note_open_in(mil_operation *operation, void *shared) {
    note_open(shared, operation->outputs, operation->output_count);
    for (size_t i = 0; i < operation->block_count; i++)
        note_open(shared, operation->blocks[i]->inputs, operation->blocks[i]->input_count);
    return true;
}

static void release(flexible_program *shared) {
    if (--shared->references > 0)
        return;
    list_remove(&shared->link);
    table_clear(&shared->store.constants, NULL);
    mil_program_free(shared->source);
    free(shared->folder);
    free(shared);
}

static bool read_source(flexible_program *shared, error_info *error) {
    if (!seal_check(shared->folder, SEAL_BY_DATE, NULL, error))
        return !seal_went_unchecked(error) &&
               FAIL(error, CODE_IO, "the cache is damaged (%s); load the model again to repair it",
                    error->message);
    path_buffer folder;
    if (!source_read_folder(path_join(folder, shared->folder, VARIANT_PROGRAM_FOLDER),
                            &shared->source, error))
        return false;
    const mil_block *body = &shared->source->functions[0]->body;
    note_open(shared, body->inputs, body->input_count);
    return mil_walk(body, note_open_in, shared);
}

static flexible_program *share(const char *folder, error_info *error) {
    FOR_EACH (flexible_program, shared, &programs, link) {
        if (strcmp(shared->folder, folder) == 0) {
            shared->references++;
            return shared;
        }
    }
    flexible_program *shared = allocate(sizeof *shared);
    shared->folder = copy_string(folder);
    shared->references = 1;
    list_append(&programs, &shared->link, shared);
    if (read_source(shared, error))
        return shared;
    release(shared);
    return NULL;
}

/* The ports of inputs come first, in the order of the text. */
static void set_shapes(const flexible_program *shared, const variant_function *wanted) {
    for (size_t i = 0; i < shared->open_count; i++)
        shared->open[i].variable->type = shared->open[i].declared;
    const mil_block *body = &shared->source->functions[0]->body;
    for (size_t i = 0; i < wanted->tensor_count; i++) {
        const variant_tensor *tensor = &wanted->tensors[i];
        for (size_t axis = 0; !tensor->is_output && axis < tensor->layout.rank; axis++)
            body->inputs[tensor->port]->type.shape[axis] = (int64_t)tensor->layout.shape[axis];
    }
}

static bool share_workspace(flexible_program *shared, cpu_program *program, size_t bytes,
                            error_info *error) {
    size_t size_class = 0;
    while ((size_t)1 << size_class < bytes)
        size_class++;
    shared_workspace *workspace = &shared->workspaces[size_class];
    if (workspace->references == 0 &&
        !workspaces_create(&workspace->pool, (size_t)1 << size_class, error))
        return false;
    workspace->references++;
    program->workspaces = &workspace->pool;
    return true;
}

bool flexible_fit(const variant *fit, flexible_program **shared, cpu_program **out,
                  error_info *error) {
    flexible_program *found = share(fit->folder, error);
    if (!found)
        return false;
    set_shapes(found, fit->functions);
    program_draft draft = {0};
    bool is_fitted = draft_plan(found->source, &cpu_default_limits, &draft, error) &&
                     store_supply(&found->store, &draft, error) &&
                     share_workspace(found, draft.program, draft_keep(&draft), error);
    cpu_program *program = draft.program;
    draft.program = NULL;
    draft_free(&draft, found->source->function_count);
    if (!is_fitted) {
        flexible_unfit(found, program);
        return false;
    }
    *shared = found;
    *out = program;
    return true;
}

void flexible_unfit(flexible_program *shared, cpu_program *program) {
    shared_workspace *workspace = (shared_workspace *)program->workspaces;
    if (workspace && --workspace->references == 0)
        workspaces_free(&workspace->pool);
    store_take_back(&shared->store, program);
    cpu_program_free(program);
    release(shared);
}

uint64_t flexible_bytes(void) {
    uint64_t bytes = 0;
    FOR_EACH (flexible_program, shared, &programs, link)
        bytes += shared->store.bytes;
    return bytes;
}
