/* Copies into a new function the ops that some variables of another depend on. */
#pragma once

#include "daemon/import/passes/rewrite.h"
#include "daemon/os/table.h"

typedef struct cloner cloner;

/* Gives what stands for `source` in the new function, or NULL to have it computed there as in the
 * old. It is asked once for each variable, and must answer for the old function's inputs. */
typedef mil_variable *clone_supplier(cloner *job, mil_variable *source);

struct cloner {
    rewriter to; /* Writes in the new function's body. */
    clone_supplier *supply;
    void *context;
    table copies; /* By the source's index. */
};

/* The function is new, of the same opset as `like`, and not among the program's. */
cloner clone_start(mil_program *program, const mil_function *like, clone_supplier *supply,
                   void *context);

/* Constants come out inline. */
mil_variable *clone_variable(cloner *job, mil_variable *source);

/* For a supplier. */
mil_variable *clone_add_input(cloner *job, const char *name, const mil_type *type);

void clone_add_output(cloner *job, mil_variable *copy);

mil_function *clone_finish(cloner *job);
