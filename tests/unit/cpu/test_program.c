/* What the planner does with whole programs: checking, sharing memory, and prepared constants. */
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/engine/cpu/check.h"
#include "daemon/os/files.h"
#include "daemon/os/memory.h"
#include "tests/unit/cpu/snippet.h"

#define MISSING_WEIGHT(type)                                                                       \
    type "(BLOBFILE(path = string(\"@model_path/w.bin\"), offset = uint64(64)))"

static void list_refusal(const mil_operation *operation, const char *reason, void *list) {
    (void)operation;
    snprintf((char *)list + strlen(list), ERROR_MESSAGE_SIZE - strlen(list), "%s;", reason);
}

static const struct {
    const char *inputs;
    const char *body;
    const char *type_of_y;
    const char *refusals;
} checks[] = {
    {"fp16[2,6] x",
     "int32[2] s = mul(x = int32[2]([1, 2]), y = int32(2)); int32[2] t = add(x = s, y = "
     "int32[2]([1, 0]));"
     "fp16[?,?] y = reshape(x = x, shape = t);",
     "tensor<fp16, [3, 4]>", ""},
    {"fp16[2,30000] x",
     "fp16[?,?] y = linear(x = x, weight = " MISSING_WEIGHT("fp16[50000,30000]") ");",
     "tensor<fp16, [2, 50000]>", ""},
    {"fp32[4] x", "fp32[7] a = invent(x = x); fp32[?] y = relu(x = a);", "tensor<fp32, [7]>",
     "the cpu engine has no op `invent`;"},
    {"fp32[4] x", "fp32[?] a = invent(x = x); fp32[?] y = relu(x = a);", "tensor<fp32, [?]>",
     "the cpu engine has no op `invent`;"},
    {"fp32[4] x", "fp32[?,?] y = reshape(x = x, shape = " MISSING_WEIGHT("int32[2]") ");",
     "tensor<fp32, [?, ?]>", ""},
};

START_TEST(check_infers_types_and_lists_refusals) {
    mil_program *source = snippet_parse(&(snippet){checks[_i].inputs, checks[_i].body, "y"});
    char refusals[ERROR_MESSAGE_SIZE] = "";
    error_info error = {0};
    ck_assert_msg(cpu_check(source, source->functions[0], list_refusal, refusals, &error), "%s",
                  error.message);
    char type[MIL_TYPE_TEXT_SIZE];
    mil_type_text(&source->functions[0]->body.outputs[0]->type, type);
    ck_assert_msg(strcmp(type, checks[_i].type_of_y) == 0, "y is %s", type);
    ck_assert_msg(strcmp(refusals, checks[_i].refusals) == 0, "refused: %s", refusals);
    mil_program_free(source);
}
END_TEST

static const bad_snippet bad_cases[] = {
    {"fp32[4] x", "fp32[5] y = relu(x = x);", CODE_INVALID_MODEL,
     "model.mil:3:23: relu: `y` is declared as tensor<fp32, [5]>, but its type is tensor<fp32, "
     "[4]>"},
    {"fp32[4] x", "fp16[4] y = relu(x = x);", CODE_INVALID_MODEL, "is declared as"},
    {"fp32[4] x", "fp32[4] y, fp32[4] z = relu(x = x);", CODE_INVALID_MODEL, "2 are declared"},
    {"fp32[4] x", "fp32[4] y = reul(x = x);", CODE_REFUSED,
     "model.mil:3:23: the cpu engine has no op `reul`"},
    {"fp32[4,4] x", "fp32[4,4] y = matmul(x = x, y = x, transpose = bool(true));", CODE_REFUSED,
     "no argument `transpose`, only: x y transpose_x transpose_y"},
    {"int64[4] x", "int64[4] y = identity(x = x);", CODE_REFUSED, "ports must be"},
};

START_TEST(refuses_bad_programs) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

START_TEST(lists_each_op_once) {
    ck_assert_msg(cpu_has_op("const") && cpu_has_op("conv") && !cpu_has_op("con"), "wrong names");
    for (size_t i = 1; cpu_op_name(i); i++) {
        if (strcmp(cpu_op_name(i - 1), cpu_op_name(i)) >= 0)
            ck_abort_msg("%s has two rows", cpu_op_name(i));
    }
}
END_TEST

enum {
    SIDE = 25, /* So a square is more than one block of a chain. */
    AREA = SIDE * SIDE,
    GRAPH_OPS = 70
};

static const char *const random_calls[] = {
    "sub(x = v%u, y = v%u)",
    "mul(x = v%u, y = v%u)",
    "maximum(x = v%u, y = v%u)",
    "transpose(x = v%u, perm = int32[2]([1, 0]))",
    "identity(x = v%u)",
    "softmax(x = v%u)",
    "sin(x = v%u)",
    "matmul(x = v%u, y = v1)",
};

static double random_op_at(size_t kind, const double *a, const double *b, const double *v1,
                           size_t i) {
    size_t row = i / SIDE * SIDE;
    double simple[] = {a[i] - b[i], a[i] * b[i], fmax(a[i], b[i]), a[i % SIDE * SIDE + i / SIDE],
                       a[i],        0,           sin(a[i])};
    double sum = 0;
    for (size_t k = 0; k < SIDE && (kind == 5 || kind == 7); k++)
        sum += kind == 5 ? exp(a[row + k] - a[i]) : a[row + k] * v1[k * SIDE + i % SIDE];
    return kind == 7 ? sum : kind == 5 ? 1 / sum : simple[kind];
}

typedef struct {
    unsigned kind;
    unsigned a;
    unsigned b;
} random_op;

/* Mostly reads the latest values, which makes chains, and sometimes one from long before. */
static unsigned random_operand(uint64_t *seed, unsigned count) {
    unsigned reach = unit_random(seed) % 4 ? 2 : count;
    return count - 1 - unit_random(seed) % reach;
}

/* The tanh after each op keeps values, and so errors, small. */
static char *write_random_graph(uint64_t seed, random_op *ops) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (unsigned i = 2; i < GRAPH_OPS; i++) {
        ops[i].kind = unit_random(&seed) % COUNT_OF(random_calls);
        ops[i].a = random_operand(&seed, i);
        ops[i].b = random_operand(&seed, i);
        bool grows = ops[i].kind == 0 || ops[i].kind == 7;
        fprintf(out, "fp32[?,?] %c%u = ", grows ? 'u' : 'v', i);
        fprintf(out, random_calls[ops[i].kind], ops[i].a, ops[i].b);
        fprintf(out, grows ? "; fp32[?,?] v%u = tanh(x = u%u);\n" : ";\n", i, i);
    }
    fclose(out);
    return text;
}

/* Whatever is fused, folded, dropped or overwritten, the answer is that of one op at a time. */
START_TEST(random_graphs_match_plain_evaluation) {
    random_op ops[GRAPH_OPS];
    char *body = write_random_graph((uint64_t)_i + 1, ops);
    snippet_result result = snippet_run(&(snippet){"fp32[25,25] v0; fp32[25,25] v1", body,
                                                   "v69; v68; v40", .constant_inputs = _i % 3});
    double(*values)[AREA] = allocate_array(GRAPH_OPS, sizeof *values);
    memcpy(values[0], result.inputs[0].values, sizeof *values);
    memcpy(values[1], result.inputs[1].values, sizeof *values);
    for (size_t op = 2; op < GRAPH_OPS; op++) {
        for (size_t i = 0; i < AREA; i++) {
            double x =
                random_op_at(ops[op].kind, values[ops[op].a], values[ops[op].b], values[1], i);
            values[op][i] = ops[op].kind == 0 || ops[op].kind == 7 ? tanh(x) : x;
        }
    }
    snippet_compare(&result.outputs[0], values[69], AREA, 1e-3, body);
    snippet_compare(&result.outputs[1], values[68], AREA, 1e-3, body);
    snippet_compare(&result.outputs[2], values[40], AREA, 1e-3, body);
    snippet_result_free(&result);
    free(values);
    free(body);
}
END_TEST

static cpu_program *create(const char *inputs, const char *body, const char *outputs) {
    mil_program *source = snippet_parse(&(snippet){inputs, body, outputs});
    cpu_program *program = NULL;
    error_info error = {0};
    ck_assert_msg(cpu_program_create(source, &cpu_default_limits, &program, &error), "%s",
                  error.message);
    mil_program_free(source);
    return program;
}

START_TEST(a_deep_program_reuses_its_memory) {
    char body[100 * 64] = "";
    for (int i = 0; i < 100; i++)
        sprintf(body + strlen(body), "fp32[?] v%d = softmax(x = v%d);", i + 1, i);
    cpu_program *program = create("fp32[100000] v0", body, "v100");
    ck_assert_msg(cpu_program_bytes(program) < 3 * 100000 * sizeof(float), "%llu bytes",
                  (unsigned long long)cpu_program_bytes(program));
    cpu_program_free(program);
}
END_TEST

enum {
    WIDE = 200
};

typedef struct {
    cpu_program *program;
    float value;
    size_t wrong;
    float in[WIDE * WIDE];
    float out[WIDE * WIDE];
} evaluator;

static void *evaluate_often(void *argument) {
    evaluator *self = argument;
    for (size_t i = 0; i < WIDE * WIDE; i++)
        self->in[i] = self->value;
    cpu_binding *binding = NULL;
    error_info error;
    self->wrong = !cpu_bind(self->program, 0, (void *[]){self->in, self->out}, &binding, &error);
    for (int round = 0; round < 4 && !self->wrong; round++) {
        self->wrong += !cpu_eval(binding, &error);
        for (size_t i = 0; i < WIDE * WIDE; i++)
            self->wrong += self->out[i] != WIDE * self->value * self->value;
    }
    cpu_unbind(binding);
    return NULL;
}

/* Two share a program's memory, and all three want the pool. */
START_TEST(threads_evaluate_at_once) {
    cpu_program *programs[2];
    for (size_t i = 0; i < 2; i++)
        programs[i] = create("fp32[200,200] x", "fp32[?,?] y = matmul(x = x, y = x);", "y");
    evaluator *evaluators = allocate_array(3, sizeof *evaluators);
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++) {
        evaluators[i].program = programs[i / 2];
        evaluators[i].value = (float)i + 1;
        pthread_create(&threads[i], NULL, evaluate_often, &evaluators[i]);
    }
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < 3; i++)
        ck_assert_msg(evaluators[i].wrong == 0, "thread %zu got wrong values", i);
    cpu_program_free(programs[0]);
    cpu_program_free(programs[1]);
    free(evaluators);
}
END_TEST

typedef struct {
    char folder[32];
    path_buffer prepared;
} stored_program;

/* Two functions that add the same folded constant, which is [1, 2] * factor. */
static void write_program(const stored_program *stored, int factor) {
    char *body =
        format_string("<ios18>(tensor<fp32, [2]> x) {"
                      "tensor<fp32, [2]> w = mul(x = tensor<fp32, [2]>([1, 2]), y = fp32(%d));"
                      "tensor<fp32, [2]> y = add(x = x, y = w); } -> (y);",
                      factor);
    char *text = format_string("program(1.3) { func one%s func two%s }", body, body);
    path_buffer path;
    error_info error = {0};
    ck_assert_msg(
        file_write(path_join(path, stored->folder, "model.mil"), text, strlen(text), &error), "%s",
        error.message);
    free(body);
    free(text);
}

static void store_program(stored_program *stored) {
    snprintf(stored->folder, sizeof stored->folder, "/tmp/aneb-cpu-XXXXXX");
    ck_assert_msg(mkdtemp(stored->folder) != NULL, "no folder");
    path_join(stored->prepared, stored->folder, "cpu/constants");
    write_program(stored, 10);
}

static void expect_unprepared(const stored_program *stored) {
    cpu_program *program = NULL;
    error_info error = {0};
    ck_assert_msg(!cpu_program_load(stored->folder, stored->prepared, &program, &error) &&
                      error.code == CODE_NOT_FOUND,
                  "it loaded, or failed otherwise: %s", error.message);
}

static void expect_prepares_and_adds(const stored_program *stored, float factor) {
    cpu_program *program = NULL;
    cpu_binding *binding = NULL;
    error_info error = {0};
    float x[2] = {100, 200};
    float y[2] = {0};
    ck_assert_msg(cpu_program_prepare(stored->folder, stored->prepared, &error) &&
                      cpu_program_load(stored->folder, stored->prepared, &program, &error) &&
                      cpu_bind(program, 1, (void *[]){x, y}, &binding, &error) &&
                      cpu_eval(binding, &error),
                  "%s", error.message);
    ck_assert_msg(y[0] == 100 + factor && y[1] == 200 + 2 * factor, "%g %g", y[0], y[1]);
    cpu_unbind(binding);
    cpu_program_free(program);
}

START_TEST(only_whole_and_matching_constants_are_mapped) {
    stored_program stored;
    store_program(&stored);
    expect_unprepared(&stored);
    expect_prepares_and_adds(&stored, 10);
    struct stat status;
    ck_assert_msg(stat(stored.prepared, &status) == 0 && status.st_size == 128,
                  "the file should be a header and one shared constant");
    ck_assert_msg(truncate(stored.prepared, 127) == 0, "cannot cut it");
    expect_unprepared(&stored);
    expect_prepares_and_adds(&stored, 10);
    write_program(&stored, 20);
    expect_unprepared(&stored);
    expect_prepares_and_adds(&stored, 20);
    remove_tree(stored.folder);
}
END_TEST

START_TEST(a_failed_write_leaves_nothing) {
    stored_program stored;
    store_program(&stored);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, before.rlim_max});
    error_info error = {0};
    bool is_prepared = cpu_program_prepare(stored.folder, stored.prepared, &error);
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert_msg(!is_prepared && strstr(error.message, "cannot write"), "%s", error.message);
    path_buffer folder;
    ck_assert_msg(rmdir(path_join(folder, stored.folder, "cpu")) == 0, "a file was left");
    expect_prepares_and_adds(&stored, 10);
    remove_tree(stored.folder);
}
END_TEST

void add_program_tests(TCase *tests) {
    ADD_LOOP(tests, check_infers_types_and_lists_refusals, checks);
    ADD_LOOP(tests, refuses_bad_programs, bad_cases);
    tcase_add_test(tests, lists_each_op_once);
    tcase_add_loop_test(tests, random_graphs_match_plain_evaluation, 0, 24);
    tcase_add_test(tests, a_deep_program_reuses_its_memory);
    tcase_add_test(tests, threads_evaluate_at_once);
    tcase_add_test(tests, only_whole_and_matching_constants_are_mapped);
    tcase_add_test(tests, a_failed_write_leaves_nothing);
}
