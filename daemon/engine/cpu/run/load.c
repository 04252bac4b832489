/* From a MIL program to a loaded one. Preparing and loading plan it in the same way, so they agree
 * on where each constant lies, and a load computes none but those that decide shapes. */
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/kernels/gemm.h"
#include "daemon/engine/cpu/kernels/platform.h"
#include "daemon/engine/cpu/run/constants.h"
#include "daemon/engine/cpu/run/pool.h"
#include "daemon/mil/text/parse.h"
#include "daemon/mil/weights.h"
#include "daemon/os/files.h"
#include "daemon/os/memory.h"

enum {
    ALIGNMENT = 64,
    /* In nanoseconds: a step that is worth sharing out, and enough of them to wake the pool for. */
    LEAST_SHARED_COST = 6000,
    LEAST_POOL_COST = 150000,
    LEAST_STEP_COST = 20, /* So that a loop of nothing but jumps pauses too. */
};

const cpu_limits cpu_default_limits = {
    .bytes = UINT64_C(128) << 30,
    .work = UINT64_MAX,
    .loop_turns = 100000000,
};

bool cpu_start(error_info *error) {
    return gemm_start(error);
}

static cpu_port describe_port(mil_arena *arena, const mil_variable *variable) {
    cpu_port port = {
        arena_string(arena, variable->name, strlen(variable->name)),
        {.dtype = mil_dtype_at_port(variable->type.dtype), .rank = variable->type.rank}};
    for (size_t axis = 0; axis < variable->type.rank; axis++)
        port.layout.shape[axis] = (uint64_t)variable->type.shape[axis];
    tensor_pack(&port.layout);
    return port;
}

static cpu_function describe_function(mil_arena *arena, const cpu_graph *graph) {
    const mil_function *function = graph->function;
    const mil_block *body = &function->body;
    cpu_port *ports = arena_allocate(arena, body->input_count + body->output_count, sizeof *ports);
    for (size_t i = 0; i < body->input_count; i++)
        ports[i] = describe_port(arena, body->inputs[i]);
    for (size_t i = 0; i < body->output_count; i++) {
        cpu_port *port = &ports[body->input_count + i];
        *port = describe_port(arena, body->outputs[i]);
        if (graph->patched_inputs && graph->patched_inputs[i])
            port->patched_input = ports[graph->patched_inputs[i]->index].name;
    }
    return (cpu_function){arena_string(arena, function->name, strlen(function->name)),
                          body->input_count, body->output_count, ports};
}

static loaded_operand keep_operand(const cpu_storage *storage) {
    static const operand_kind kinds[] = {
        [STORAGE_TEMPORARY] = OPERAND_WORKSPACE,
        [STORAGE_VARIABLE] = OPERAND_WORKSPACE,
        [STORAGE_CONSTANT] = OPERAND_CONSTANT,
        [STORAGE_PORT] = OPERAND_PORT,
    };
    return storage ? (loaded_operand){kinds[storage->kind], storage->place} : (loaded_operand){0};
}

static loaded_step keep_step(const cpu_node *node, size_t index) {
    return (loaded_step){
        .kernel = node->kernel,
        .parameters = node->parameters,
        .tasks = node->tasks,
        .cost = larger(node->cost, LEAST_STEP_COST),
        .is_shared = node->tasks > 1 && node->cost >= LEAST_SHARED_COST,
        .target = node->target ? node->target->step : index + 1, /* A label jumps to the next. */
        .input_count = node->input_count,
        .output_count = node->output_count,
    };
}

static size_t find_first_store(const cpu_graph *graph) {
    for (size_t i = 0; i < graph->step_count; i++) {
        const cpu_node *node = graph->steps[i];
        for (size_t j = 0; j < node->output_count; j++) {
            if (node->outputs[j] && node->outputs[j]->kind == STORAGE_PORT)
                return i;
        }
    }
    return graph->step_count;
}

static void keep_function(cpu_program *program, const cpu_graph *graph, loaded_function *function) {
    mil_arena *arena = &program->arena;
    size_t operand_count = 0;
    for (size_t i = 0; i < graph->step_count; i++)
        operand_count += graph->steps[i]->input_count + graph->steps[i]->output_count;
    function->described = describe_function(arena, graph);
    function->step_count = graph->step_count;
    function->first_store = find_first_store(graph);
    function->steps = arena_allocate(arena, graph->step_count, sizeof *function->steps);
    function->operands = arena_allocate(arena, operand_count, sizeof *function->operands);
    double shared_cost = 0;
    for (size_t i = 0; i < graph->step_count; i++) {
        const cpu_node *node = graph->steps[i];
        function->steps[i] = keep_step(node, i);
        for (size_t j = 0; j < node->input_count + node->output_count; j++)
            function->operands[function->operand_count++] = keep_operand(node->inputs[j]);
        shared_cost += function->steps[i].is_shared ? (double)node->cost : 0;
    }
    function->uses_pool = shared_cost >= LEAST_POOL_COST && program->threads > 1;
}

static bool plan_function(cpu_program *program, cpu_graph *graph, const cpu_limits *limits,
                          error_info *error) {
    if (!graph_plan(graph, error))
        return false;
    graph_schedule(graph);
    program->temporary_bytes = larger(program->temporary_bytes, graph_place(graph));
    double work = 0;
    for (size_t i = 0; i < graph->step_count; i++) {
        size_t scratch_bytes = round_up(graph->steps[i]->scratch_bytes, ALIGNMENT);
        program->scratch_bytes = larger(program->scratch_bytes, scratch_bytes);
        work += (double)graph->steps[i]->cost;
    }
    return work <= (double)limits->work ||
           FAIL(error, CODE_REFUSED, "`%s` is too much work for the cpu engine",
                graph->function->name);
}

bool draft_plan(mil_program *source, const cpu_limits *limits, program_draft *draft,
                error_info *error) {
    cpu_program *program = draft->program = allocate(sizeof *program);
    program->loop_turns = limits->loop_turns;
    program->threads = limits->is_one_thread ? 1 : platform_threads();
    program->function_count = source->function_count;
    draft->graphs = allocate_array(source->function_count, sizeof *draft->graphs);
    for (size_t i = 0; i < source->function_count; i++) {
        draft->graphs[i] = (cpu_graph){
            .program = source, .function = source->functions[i], .kept = &program->arena};
        if (!plan_function(program, &draft->graphs[i], limits, error))
            return false;
    }
    return true;
}

bool draft_check_size(const program_draft *draft, uint64_t constant_bytes, const cpu_limits *limits,
                      error_info *error) {
    uint64_t bytes =
        constant_bytes + draft->program->temporary_bytes + draft->program->scratch_bytes;
    return bytes <= limits->bytes ||
           FAIL(error, CODE_REFUSED,
                "the program needs %llu MiB on the CPU, past the limit of %llu",
                (unsigned long long)(bytes >> 20), (unsigned long long)(limits->bytes >> 20));
}

static bool draft_program(mil_program *source, const cpu_limits *limits, program_draft *draft,
                          constant_table *constants, error_info *error) {
    if (!draft_plan(source, limits, draft, error))
        return false;
    *constants = constants_place(draft->graphs, source->function_count);
    return draft_check_size(draft, constants->bytes, limits, error);
}

void draft_free(program_draft *draft, size_t graph_count) {
    for (size_t i = 0; i < graph_count; i++)
        graph_free(&draft->graphs[i]);
    free(draft->graphs);
    cpu_program_free(draft->program);
}

size_t draft_keep(const program_draft *draft) {
    cpu_program *program = draft->program;
    program->functions =
        arena_allocate(&program->arena, program->function_count, sizeof *program->functions);
    size_t threads = 1;
    for (size_t i = 0; i < program->function_count; i++) {
        keep_function(program, &draft->graphs[i], &program->functions[i]);
        threads = program->functions[i].uses_pool ? program->threads : threads;
    }
    if (threads > 1)
        pool_start();
    return program->temporary_bytes + threads * program->scratch_bytes;
}

static bool load_constants(const constant_table *constants, const char *prepared, uint64_t budget,
                           memory_block *block, error_info *error) {
    if (prepared)
        return constants_map(constants, prepared, block, error);
    return block_allocate(block, constants->bytes, error) &&
           constants_fill(constants, block->base, budget, error);
}

static bool create(mil_program *source, const cpu_limits *limits, const char *prepared,
                   cpu_program **out, error_info *error) {
    program_draft draft = {0};
    constant_table constants = {0};
    bool is_created =
        draft_program(source, limits, &draft, &constants, error) &&
        load_constants(&constants, prepared, limits->work, &draft.program->constants, error) &&
        workspaces_create(&draft.program->own_workspaces, draft_keep(&draft), error);
    if (is_created) {
        draft.program->workspaces = &draft.program->own_workspaces;
        *out = draft.program;
        draft.program = NULL;
    }
    free(constants.entries);
    draft_free(&draft, source->function_count);
    return is_created;
}

bool cpu_program_create(mil_program *source, const cpu_limits *limits, cpu_program **out,
                        error_info *error) {
    return create(source, limits, NULL, out, error);
}

bool source_read_folder(const char *folder, mil_program **out, error_info *error) {
    path_buffer path;
    return mil_parse_file(path_join(path, folder, "model.mil"), 0, out, error) &&
           mil_weights_map(*out, folder, error);
}

bool cpu_program_load(const char *folder, const char *prepared, cpu_program **out,
                      error_info *error) {
    mil_program *source = NULL;
    bool is_loaded = source_read_folder(folder, &source, error) &&
                     create(source, &cpu_default_limits, prepared, out, error);
    mil_program_free(source);
    return is_loaded;
}

bool cpu_program_prepare(const char *folder, const char *prepared, error_info *error) {
    mil_program *source = NULL;
    bool is_prepared = source_read_folder(folder, &source, error);
    if (is_prepared) {
        program_draft draft = {0};
        constant_table constants = {0};
        is_prepared = draft_program(source, &cpu_default_limits, &draft, &constants, error) &&
                      constants_write(&constants, prepared, cpu_default_limits.work, error);
        free(constants.entries);
        draft_free(&draft, source->function_count);
    }
    mil_program_free(source);
    return is_prepared;
}

void cpu_program_free(cpu_program *program) {
    if (!program)
        return;
    block_free(&program->constants);
    workspaces_free(&program->own_workspaces);
    arena_free(&program->arena);
    free(program);
}

uint64_t cpu_program_bytes(const cpu_program *program) {
    return program->constants.bytes + program->workspaces->usual.bytes;
}

const cpu_function *cpu_program_function(const cpu_program *program, size_t index) {
    return index < program->function_count ? &program->functions[index].described : NULL;
}
