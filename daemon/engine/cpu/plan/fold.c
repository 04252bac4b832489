/* Computes constants, on the calling thread, and only those that are asked for. */
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/plan/graph.h"
#include "daemon/os/memory.h"
#include "proto/base/half.h"

enum {
    SCRATCH_ALIGNMENT = 64
};

void storage_release(cpu_storage *constant) {
    if (!constant->owns_words)
        return;
    free((void *)constant->words);
    constant->words = NULL;
    constant->owns_words = false;
}

static bool spend(uint64_t *budget, uint64_t cost, error_info *error) {
    if (cost > *budget)
        return FAIL(error, CODE_LIMIT, "the program's constants take too much work to compute");
    *budget -= cost;
    return true;
}

static bool allocate_words(cpu_storage *constant, uint64_t *budget, error_info *error) {
    if (!spend(budget, constant->count, error))
        return false;
    storage_release(constant);
    constant->words = calloc(constant->count, sizeof(cpu_word));
    constant->owns_words = constant->words != NULL;
    return constant->words ||
           FAIL(error, CODE_NO_MEMORY, "no memory for a constant of %zu elements", constant->count);
}

static void widen(const mil_value *literal, cpu_word *words, size_t count) {
    mil_dtype dtype = literal->type.dtype;
    if (dtype == MIL_FP16) {
        floats_from_halves(&words->number, literal->data, count);
    } else if (mil_dtype_is_float(dtype)) {
        for (size_t i = 0; i < count; i++)
            words[i].number = (float)mil_value_number(literal, i);
    } else if (dtype != MIL_STRING) {
        for (size_t i = 0; i < count; i++) {
            int64_t integer = mil_value_integer(literal, i);
            integer = integer > INT32_MAX ? INT32_MAX : integer;
            words[i].integer = (int32_t)(integer < INT32_MIN ? INT32_MIN : integer);
        }
    }
}

static bool read_literal(cpu_storage *constant, uint64_t *budget, error_info *error) {
    const mil_value *literal = constant->literal;
    if (!literal || !literal->data)
        return FAIL(error, CODE_NOT_FOUND, "a constant's value is not at hand");
    if (literal->type.dtype == MIL_FP32 || literal->type.dtype == MIL_INT32) {
        constant->words = literal->data;
        return true;
    }
    if (!allocate_words(constant, budget, error))
        return false;
    widen(literal, (cpu_word *)constant->words, constant->count);
    return true;
}

static bool run_kernel(cpu_graph *graph, const cpu_node *node, error_info *error) {
    size_t count = node->input_count + node->output_count;
    void **operands = arena_allocate(&graph->arena, count, sizeof *operands);
    for (size_t i = 0; i < count; i++)
        operands[i] = node->inputs[i] ? (void *)node->inputs[i]->words : NULL;
    void *scratch =
        aligned_alloc(SCRATCH_ALIGNMENT, round_up(node->scratch_bytes + 1, SCRATCH_ALIGNMENT));
    if (!scratch)
        return FAIL(error, CODE_NO_MEMORY, "no memory to compute a constant");
    node->kernel(&(kernel_call){.parameters = node->parameters,
                                .inputs = (const void *const *)operands,
                                .outputs = operands + node->input_count,
                                .end = node->tasks,
                                .scratch = scratch});
    free(scratch);
    return true;
}

/* Its inputs have their words. */
static bool run_node(cpu_graph *graph, const cpu_node *node, uint64_t *budget, error_info *error) {
    const cpu_node *kernel = node->kind == NODE_MAP ? graph_make_chain(graph, node) : node;
    bool has_run = spend(budget, kernel->cost, error);
    for (size_t i = 0; i < node->output_count && has_run; i++) {
        if (node->outputs[i] && node->outputs[i]->count)
            has_run = allocate_words(node->outputs[i], budget, error);
    }
    has_run = has_run && run_kernel(graph, kernel, error);
    for (size_t i = 0; i < node->output_count && !has_run; i++) {
        if (node->outputs[i])
            storage_release(node->outputs[i]);
    }
    for (size_t i = 0; i < node->input_count && has_run; i++) {
        cpu_storage *input = node->inputs[i];
        if (input && input->pending_reads && --input->pending_reads == 0)
            storage_release(input);
    }
    return has_run;
}

typedef struct {
    cpu_storage *constant;
    size_t next_input; /* Those before it have their words. */
} pending_constant;

/* Depth first, with a stack of its own, since a chain of constants may be as long as a program. */
bool graph_fold(cpu_graph *graph, cpu_storage *constant, uint64_t *budget, error_info *error) {
    if (constant->words)
        return true;
    size_t capacity = 16;
    pending_constant *stack = allocate_array(capacity, sizeof *stack);
    stack[0].constant = constant;
    bool is_well = true;
    for (size_t depth = 1; depth > 0 && is_well;) {
        pending_constant *top = &stack[depth - 1];
        const cpu_node *node = top->constant->producer;
        if (!node || top->next_input == node->input_count) {
            is_well = node ? run_node(graph, node, budget, error)
                           : read_literal(top->constant, budget, error);
            depth--;
            continue;
        }
        cpu_storage *input = node->inputs[top->next_input++];
        if (!input || input->words)
            continue;
        if (depth == capacity)
            stack = reallocate_array(stack, capacity *= 2, sizeof *stack);
        stack[depth++] = (pending_constant){input, 0};
        is_well = spend(budget, 1, error);
    }
    free(stack);
    return is_well;
}
