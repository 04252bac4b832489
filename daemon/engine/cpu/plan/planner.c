/* Walks a function's ops, has each planned by its row, and holds its results to their types. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/engine/cpu/plan/graph.h"
#include "daemon/mil/signatures.h"

_Noreturn void op_escape(op_context *op, op_outcome outcome) {
    longjmp(op->escape, (int)outcome);
}

_Noreturn void op_invalid(op_context *op, const char *format, ...) {
    char text[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (op->operation)
        mil_operation_error(op->error, CODE_INVALID_MODEL, op->graph->program, op->operation,
                            "%s: %s", op->operation->name, text);
    else
        mil_error(op->error, CODE_INVALID_MODEL, op->graph->program, op->graph->function->position,
                  "%s", text);
    op_escape(op, OP_FAILED);
}

_Noreturn void op_unsupported(op_context *op, const char *format, ...) {
    char text[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    error_set(op->error, CODE_REFUSED, "the cpu engine cannot run this `%s`: %s",
              op->operation ? op->operation->name : "func", text);
    op_escape(op, OP_UNSUPPORTED);
}

const cpu_tensor *op_tensor_of(op_context *op, const mil_variable *variable) {
    const cpu_tensor **known = &op->graph->tensors[variable->index];
    if (*known)
        return *known;
    if (variable->value) {
        *known = op_tensor_of_value(op, variable->value);
    } else if (op->graph->is_forgotten[variable->index]) {
        cpu_shape shape = op_shape_of_type(op, &variable->type);
        *known = op_tensor(op, variable->type.dtype, &shape);
    } else {
        op_escape(op, OP_UNKNOWABLE);
    }
    filled_slot *filled = arena_allocate(&op->graph->arena, 1, sizeof *filled);
    *filled = (filled_slot){known, op->filled};
    op->filled = filled;
    return *known;
}

void op_define(op_context *op, mil_variable *variable, const cpu_tensor *x) {
    mil_type inferred = {.kind = MIL_TENSOR, .dtype = x->dtype, .rank = x->shape.rank};
    for (size_t axis = 0; axis < x->shape.rank; axis++)
        inferred.shape[axis] = (int64_t)x->shape.dims[axis];
    if (variable->type.kind != MIL_LIST) {
        char texts[2][MIL_TYPE_TEXT_SIZE];
        if (!mil_type_compatible(&variable->type, &inferred))
            op_invalid(op, "`%s` is declared as %s, but its type is %s", variable->name,
                       mil_type_text(&variable->type, texts[0]),
                       mil_type_text(&inferred, texts[1]));
        variable->type = inferred;
    }
    op->graph->tensors[variable->index] = x;
}

void op_result(op_context *op, const cpu_tensor *x) {
    if (op->result_count == op->operation->output_count)
        op_invalid(op, "it has more results than the %zu declared", op->result_count);
    if (x->dtype == MIL_FP16 && !op->row->only_moves) {
        const cpu_tensor *rounded = op_tensor(op, x->dtype, &x->shape);
        op_add_map(op, map_of(MAP_ROUND_HALF), x, rounded)->is_optional = true;
        x = rounded;
    }
    op_define(op, op->operation->outputs[op->result_count++], x);
}

/* The seed of the keys of all that the op makes. */
static uint64_t hash_operation(op_context *op) {
    const mil_operation *operation = op->operation;
    uint64_t hash = hash_bytes((uint64_t)op_opset(op), operation->name, strlen(operation->name));
    for (size_t i = 0; i < operation->argument_count; i++) {
        const mil_argument *argument = &operation->arguments[i];
        hash = hash_bytes(hash, argument->name, strlen(argument->name));
        for (size_t j = 0; j < argument->count; j++) {
            const cpu_tensor *x = op_tensor_of(op, argument->variables[j]);
            hash = hash_number(hash_number(hash, x->storage->key), x->dtype);
            hash = hash_bytes(hash, x->shape.dims, x->shape.rank * sizeof *x->shape.dims);
        }
    }
    return hash;
}

/* Each layer of a flexible model works out the same sizes again, in more ops than it has others. */
static void plan_unless_repeated(op_context *op) {
    const mil_operation *operation = op->operation;
    uint64_t key = op->key;
    known_sizes *slot = &op->graph->sizes[key % KNOWN_SIZES_SLOTS];
    bool may_repeat = op_will_run(op) && operation->output_count == 1 && !operation->block_count &&
                      operation->outputs[0]->type.kind == MIL_TENSOR &&
                      !mil_dtype_is_float(operation->outputs[0]->type.dtype);
    if (may_repeat && slot->x && slot->key == key &&
        slot->x->dtype == operation->outputs[0]->type.dtype) {
        op_define(op, operation->outputs[op->result_count++], slot->x);
        return;
    }
    op->row->plan(op);
    const cpu_tensor *x = may_repeat ? op->graph->tensors[operation->outputs[0]->index] : NULL;
    if (x && tensor_is_constant(x) && x->count <= CPU_MAX_RANK)
        *slot = (known_sizes){key, x};
}

static void plan_operation(op_context *op, size_t unused) {
    (void)unused;
    op->row = op_find_row(op->operation->name);
    if (!op->row) {
        error_set(op->error, CODE_REFUSED, "the cpu engine has no op `%s`", op->operation->name);
        op_escape(op, OP_UNSUPPORTED);
    }
    for (size_t i = 0; !op->operation->is_checked && i < op->operation->argument_count; i++) {
        const char *name = op->operation->arguments[i].name;
        char names[ERROR_MESSAGE_SIZE];
        if (!mil_find_parameter(op->row->arguments, name, &(mil_parameter){0}))
            op_unsupported(op, "it knows no argument `%s`, only: %s", name,
                           mil_signature_names(op->row->arguments, names, sizeof names));
    }
    graph_mark before = {op->graph->arena, op->graph->newest_storage};
    op->key = hash_operation(op);
    plan_unless_repeated(op);
    if (op->result_count != op->operation->output_count)
        op_invalid(op, "it has %zu results, but %zu are declared", op->result_count,
                   op->operation->output_count);
    if (!op_will_run(op))
        op_forget(op, &before);
}

/* What the op writes into, if its result has the type of that whatever else it is given. */
static const mil_variable *updated_operand(const mil_operation *operation) {
    if (strncmp(operation->name, "scatter", strlen("scatter")) == 0)
        return mil_operand(operation, "data");
    return mil_operation_is(operation, "slice_update") ? mil_operand(operation, "x") : NULL;
}

/* Later ops are checked against the declared type, if that says enough. */
static void trust_result(op_context *op, size_t index) {
    mil_variable *variable = op->operation->outputs[index];
    const mil_variable *updated = updated_operand(op->operation);
    if (updated && mil_type_is_fixed(&updated->type) &&
        mil_type_compatible(&updated->type, &variable->type))
        variable->type = updated->type;
    op->graph->tensors[variable->index] = NULL;
    op->graph->is_forgotten[variable->index] = false;
    if (variable->type.kind == MIL_TENSOR && mil_type_is_fixed(&variable->type)) {
        cpu_shape shape = op_shape_of_type(op, &variable->type);
        const cpu_tensor *x = op_tensor(op, variable->type.dtype, &shape);
        /* Nobody knows whether it is constant; as one that cannot be had, it is never blamed. */
        x->storage->kind = STORAGE_CONSTANT;
        op->graph->tensors[variable->index] = x;
    }
}

typedef void planning(op_context *op, size_t index);

static op_outcome attempt(op_context *op, planning *plan, size_t index) {
    switch (setjmp(op->escape)) {
    case OP_PLANNED:
        plan(op, index);
        return OP_PLANNED;
    case OP_UNSUPPORTED:
        return OP_UNSUPPORTED;
    case OP_UNKNOWABLE:
        return OP_UNKNOWABLE;
    default:
        return OP_FAILED;
    }
}

static bool refuse(const op_context *op, op_outcome outcome) {
    const cpu_graph *graph = op->graph;
    char reason[ERROR_MESSAGE_SIZE] = "the cpu engine needs fixed shapes and all the weights";
    if (outcome == OP_UNSUPPORTED)
        memcpy(reason, op->error->message, sizeof reason);
    if (op->operation)
        return MIL_FAIL_OPERATION(op->error, CODE_REFUSED, graph->program, op->operation, "%s",
                                  reason);
    return MIL_FAIL(op->error, CODE_REFUSED, graph->program, graph->function->position, "%s",
                    reason);
}

/* Plans an op or a port. A check goes on past one that the CPU cannot run. */
static bool plan_part(cpu_graph *graph, mil_operation *operation, planning *plan, size_t index,
                      error_info *error) {
    op_context op = {.graph = graph, .operation = operation, .key = index, .error = error};
    op_outcome outcome = attempt(&op, plan, index);
    if (operation)
        operation->is_checked = outcome == OP_PLANNED;
    if (outcome == OP_PLANNED || outcome == OP_FAILED)
        return outcome == OP_PLANNED;
    if (!graph->on_refusal)
        return refuse(&op, outcome);
    if (outcome == OP_UNSUPPORTED)
        graph->on_refusal(operation, error->message, graph->refusal_context);
    for (size_t i = 0; operation && i < operation->output_count; i++)
        attempt(&op, trust_result, i);
    return true;
}

bool graph_plan_block(cpu_graph *graph, const mil_block *block, error_info *error) {
    for (size_t i = 0; i < block->operation_count; i++) {
        mil_operation *operation = block->operations[i];
        if (!mil_operation_is(operation, "const") &&
            !plan_part(graph, operation, plan_operation, 0, error))
            return false;
    }
    return true;
}

bool graph_plan(cpu_graph *graph, error_info *error) {
    const mil_block *body = &graph->function->body;
    graph->tensors =
        arena_allocate(&graph->arena, graph->function->variable_count, sizeof *graph->tensors);
    graph->is_forgotten =
        arena_allocate(&graph->arena, graph->function->variable_count, sizeof(bool));
    for (size_t i = 0; i < body->input_count; i++) {
        if (!plan_part(graph, NULL, op_load_input, i, error))
            return false;
    }
    if (!graph_plan_block(graph, body, error))
        return false;
    for (size_t i = 0; i < body->output_count; i++) {
        if (!plan_part(graph, NULL, op_store_output, i, error))
            return false;
    }
    return true;
}

void graph_free(cpu_graph *graph) {
    for (cpu_storage *storage = graph->newest_storage; storage; storage = storage->older)
        storage_release(storage);
    arena_free(&graph->arena);
}

bool cpu_check(const mil_program *program, mil_function *function, cpu_refusal_handler *on_refusal,
               void *context, error_info *error) {
    cpu_graph graph = {.program = program,
                       .function = function,
                       .on_refusal = on_refusal,
                       .refusal_context = context};
    graph.kept = &graph.arena;
    bool is_valid = graph_plan(&graph, error);
    graph_free(&graph);
    return is_valid;
}
