/* Branches, loops and lists, and the guards that fail an eval. */
#include <string.h>

#include "tests/unit/cpu/snippet.h"

#define BRANCHES "fp32[2] y = cond(pred = p) { fp32[2] a = add(x = x, y = x); } -> (a) {} -> (x);"
#define FIBONACCI                                                                                  \
    "int32 i, int32 a, int32 b = while_loop(loop_vars = (int32(0), int32(0), int32(1)))"           \
    "(int32 k, int32 u, int32 v) { bool more = less(x = k, y = n); } -> (more)"                    \
    "(int32 k, int32 u, int32 v) { int32 j = add(x = k, y = int32(1)); int32 w = add(x = u, y = "  \
    "v); }"                                                                                        \
    "-> (j, v, w);"
#define NEW_LIST(length, size)                                                                     \
    "list<fp32[?], ?> l = make_list(init_length = int32(" length "), elem_shape = " size ");"

static const snippet cases[] = {
    {"bool p = 1; fp32[2] x = 1 2", BRANCHES, "y = 2 4"},
    {"bool p = 0; fp32[2] x = 1 2", BRANCHES, "y = 1 2"},
    {"int32 n = 10", FIBONACCI, "i = 10; a = 55; b = 89"},
    {"int32 n = 0", FIBONACCI, "i = 0; a = 0; b = 1"},
    {"fp32 x = 1; fp32 z = 2",
     "fp32 a, fp32 b = while_loop(loop_vars = (x, z))"
     "(fp32 u, fp32 v) { bool more = less(x = u, y = v); } -> (more)"
     "(fp32 u, fp32 v) {} -> (v, u);",
     "a = 2; b = 1"},
    /* Made before the loops and last read inside them, `step` must outlive both. */
    {"fp32 x = 1",
     "fp32 step = add(x = x, y = x);"
     "fp32 y = while_loop(loop_vars = x) (fp32 u) { bool more = less(x = u, y = fp32(20)); } -> "
     "(more)"
     "(fp32 u) { fp32 goal = mul(x = u, y = fp32(2));"
     "fp32 w = while_loop(loop_vars = u) (fp32 v) { bool low = less(x = v, y = goal); } -> (low)"
     "(fp32 v) { fp32 t = add(x = v, y = step); } -> (t); } -> (w);",
     "y = 31"},
    {"fp32[2,2] x = 1 2 3 4; int32[2] i = 2 0; fp32[2] v = 8 9",
     NEW_LIST(
         "3",
         "string(\"batch\")") "list<fp32[?], ?> m = list_scatter(ls = l, indices = i, value = x);"
                              "list<fp32[?], ?> k = list_write(ls = m, index = int32(4), value = "
                              "v);"
                              "int32 n = list_length(ls = k); fp32[2] y = list_read(ls = m, index "
                              "= int32(2));"
                              "fp32[3,2] z = list_gather(ls = k, indices = int32[3]([4, 1, 0]));",
     "n = 5; y = 1 2; z = 8 9 0 0 3 4"},
    {"fp32[2] x = 1 2",
     NEW_LIST(
         "2",
         "int32(2)") "int32 i, list<fp32[2], ?> m, fp32[2] z = while_loop(loop_vars = (int32(0), "
                     "l, x))"
                     "(int32 k, list<fp32[2], ?> s, fp32[2] v) { bool more = less(x = k, y = "
                     "int32(2)); } -> (more)"
                     "(int32 k, list<fp32[2], ?> s, fp32[2] v) { int32 j = add(x = k, y = "
                     "int32(1));"
                     "fp32[2] w = add(x = v, y = v); list<fp32[2], ?> t = list_write(ls = s, index "
                     "= k, value = w); }"
                     "-> (j, t, w); fp32[2,2] y = list_gather(ls = m, indices = int32[2]([0, 1]));",
     "y = 2 4 4 8"},
};

static const bad_snippet bad_cases[] = {
    {"bool[2] p; fp32[2] x", BRANCHES, CODE_INVALID_MODEL, "one bool"},
    {"bool p; fp32[2] x; fp32[3] z", "fp32[?] y = cond(pred = p) {} -> (x) {} -> (z);",
     CODE_REFUSED, "from shape [2] to [3]"},
    {"bool p; fp32[2] x", "fp32[2] y = cond(pred = p) {} -> (x) {} -> (x, x);", CODE_INVALID_MODEL,
     "has 2 outputs"},
    {"fp32[2] x", "int32 y = list_length(ls = x);", CODE_INVALID_MODEL, "must be a list"},
};

/* Each takes x, of four floats, and the index i, and gives y, of up to four. */
#define TWO_FROM_I "fp32[2] y = slice_by_size(x = x, begin = i, size = int32[1]([2]));"
#define CHECKED_GATHER "fp32[1] y = gather(x = x, indices = i, validate_indices = bool(true));"

static const struct {
    const char *body;
    int32_t good;
    int32_t bad;
    const char *message_part;
} guarded[] = {
    {TWO_FROM_I, 2, 3, "at y = slice_by_size(...): `begin` puts the slice outside"},
    {TWO_FROM_I, -4, INT32_MIN, "outside"},
    {"fp32[4] y = slice_update(x = x, update = fp32[1]([7]), begin = i, end = int32[1]([4]));", 3,
     4, "slice_update"},
    {CHECKED_GATHER, 3, 4, "past the end"},
    {CHECKED_GATHER, 0, -1, "negative"},
    {NEW_LIST("2", "int32(4)") "list<fp32[4], ?> m = list_write(ls = l, index = i, value = x);"
                               "fp32[4] y = list_read(ls = m, index = int32(1));",
     1, 2, "`init_length`"},
    {"fp32[1] y = constexpr_sparse_to_dense(nonzero_data = fp32[1]([5]), mask = i);", 1, 0,
     "damaged"},
};

START_TEST(fails_an_eval_that_leaves_its_tensor) {
    mil_program *source = snippet_parse(&(snippet){"fp32[4] x; int32[1] i", guarded[_i].body, "y"});
    float x[] = {1, 2, 3, 4};
    float y[4] = {0};
    int32_t index = guarded[_i].bad;
    cpu_program *program = NULL;
    cpu_binding *binding = NULL;
    error_info error = {0};
    ck_assert_msg(cpu_program_create(source, &cpu_default_limits, &program, &error) &&
                      cpu_bind(program, 0, (void *[]){x, &index, y}, &binding, &error),
                  "%s", error.message);
    ck_assert_msg(!cpu_eval(binding, &error) && y[0] == 0, "the eval went on");
    ck_assert_msg(error.code == CODE_INVALID_ARGUMENT &&
                      strstr(error.message, guarded[_i].message_part),
                  "%s", error.message);
    index = guarded[_i].good;
    ck_assert_msg(cpu_eval(binding, &error) && y[0] != 0, "the next eval failed too");
    cpu_unbind(binding);
    cpu_program_free(program);
    mil_program_free(source);
}
END_TEST

START_TEST(gives_worked_values) {
    snippet_expect(&cases[_i]);
}
END_TEST

START_TEST(refuses_bad_arguments) {
    snippet_expect_failure(&bad_cases[_i]);
}
END_TEST

void add_control_tests(TCase *tests) {
    ADD_LOOP(tests, gives_worked_values, cases);
    ADD_LOOP(tests, refuses_bad_arguments, bad_cases);
    ADD_LOOP(tests, fails_an_eval_that_leaves_its_tensor, guarded);
}
