#include "tests/unit/cpu/snippet.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/mil/text/parse.h"
#include "daemon/os/memory.h"
#include "proto/base/half.h"

/* One of the parts between semicolons. */
typedef struct {
    const char *head;
    int head_length;
    const char *values; /* What follows its "=", or NULL. */
} entry;

static size_t split(const char *text, entry *entries) {
    size_t count = 0;
    while (text && *(text += strspn(text, "; "))) {
        ck_assert_msg(count < SNIPPET_MAX_PORTS, "too many ports");
        size_t length = strcspn(text, "=;");
        entries[count++] =
            (entry){text, (int)length, text[length] == '=' ? text + length + 1 : NULL};
        text += strcspn(text, ";");
    }
    return count;
}

static void write_expanded(FILE *out, const char *text, size_t length) {
    for (const char *end = text + length; text < end;) {
        size_t word = 0;
        while (text + word < end && isalnum((unsigned char)text[word]))
            word++;
        mil_dtype dtype;
        if (text[word] == '[' && mil_dtype_from_name(text, word, &dtype)) {
            size_t dims = strcspn(text + word, "]") + 1;
            fprintf(out, "tensor<%.*s, %.*s>", (int)word, text, (int)dims, text + word);
            text += word + dims;
        } else {
            text += fwrite(text, 1, word ? word : 1, out);
        }
    }
}

static void write_list(FILE *out, const char *text) {
    entry entries[SNIPPET_MAX_PORTS];
    for (size_t i = 0, count = split(text, entries); i < count; i++) {
        fputs(i ? ", " : "", out);
        write_expanded(out, entries[i].head, (size_t)entries[i].head_length);
    }
}

mil_program *snippet_parse(const snippet *test) {
    static char *text;
    size_t size;
    free(text);
    FILE *out = open_memstream(&text, &size);
    fprintf(out, "program(1.3) {\nfunc main<ios%d>(", test->opset ? test->opset : 18);
    write_list(out, test->inputs);
    fputs(") {\n", out);
    write_expanded(out, test->body, strlen(test->body));
    fputs("\n} -> (", out);
    write_list(out, test->outputs);
    fputs(");\n}\n", out);
    fclose(out);
    mil_program *program = NULL;
    error_info error = {0};
    ck_assert_msg(mil_parse_text(text, size, 0, &program, &error), "%s", error.message);
    return program;
}

static void store(mil_dtype dtype, char *data, size_t index, double value) {
    if (dtype == MIL_FP16)
        ((uint16_t *)data)[index] = half_from_double(value);
    else if (dtype == MIL_FP32)
        ((float *)data)[index] = (float)value;
    else
        mil_element_set_integer(dtype, data, index, (uint64_t)(int64_t)value);
}

static snippet_tensor parse_values(const char *text, size_t count, uint64_t *seed) {
    snippet_tensor tensor = {count, allocate_array(count, sizeof(double))};
    size_t found = 0;
    for (char *end; found < count; found++) {
        tensor.values[found] = text ? strtod(text, &end) : unit_random(seed) / 0x1p31 - 1;
        if (text && end == text)
            break;
        text = text ? end : NULL;
    }
    ck_assert_msg(found == count && (!text || strchr(";", text[strspn(text, " ")])),
                  "a tensor of the test needs %zu values", count);
    return tensor;
}

static snippet_tensor read_buffer(const mil_type *type, const void *data) {
    size_t count = mil_type_count(type);
    snippet_tensor tensor = {count, allocate_array(count, sizeof(double))};
    for (size_t i = 0; i < count; i++)
        tensor.values[i] = mil_element_number(type->dtype, data, i);
    return tensor;
}

static void fill_inputs(const snippet *test, const mil_block *body, void **buffers,
                        snippet_result *result) {
    entry entries[SNIPPET_MAX_PORTS];
    uint64_t seed = 1;
    for (size_t i = 0, count = split(test->inputs, entries); i < count; i++) {
        const mil_type *type = &body->inputs[i]->type;
        snippet_tensor given = parse_values(entries[i].values, mil_type_count(type), &seed);
        buffers[i] = allocate(mil_type_bytes(type));
        for (size_t j = 0; j < given.count; j++)
            store(type->dtype, buffers[i], j, given.values[j]);
        free(given.values);
        result->inputs[i] = read_buffer(type, buffers[i]);
    }
}

static void make_inputs_constant(mil_program *source, void **buffers, size_t first) {
    mil_block *body = &source->functions[0]->body;
    for (size_t i = first; i < body->input_count; i++) {
        body->inputs[i]->value = arena_allocate(&source->arena, 1, sizeof(mil_value));
        *body->inputs[i]->value = (mil_value){.type = body->inputs[i]->type, .data = buffers[i]};
    }
    body->input_count = first;
}

static snippet_result run(const snippet *test, size_t evals, bool folds) {
    mil_program *source = snippet_parse(test);
    const mil_block *body = &source->functions[0]->body;
    void *buffers[2 * SNIPPET_MAX_PORTS] = {0};
    void **outputs = buffers + body->input_count;
    snippet_result result = {0};
    fill_inputs(test, body, buffers, &result);
    make_inputs_constant(source, buffers, folds ? 0 : body->input_count - test->constant_inputs);
    void *ports[2 * SNIPPET_MAX_PORTS];
    memcpy(ports, buffers, sizeof ports);
    cpu_program *program = NULL;
    cpu_binding *binding = NULL;
    error_info error = {0};
    ck_assert_msg(cpu_program_create(source, &cpu_default_limits, &program, &error), "%s",
                  error.message);
    for (size_t i = 0; i < body->output_count; i++) {
        size_t bytes = mil_type_bytes(&body->outputs[i]->type);
        outputs[i] = memset(allocate(bytes), 0x7b, bytes);
        ports[body->input_count + i] = outputs[i];
    }
    ck_assert_msg(cpu_bind(program, 0, ports, &binding, &error), "%s", error.message);
    for (size_t i = 0; i < evals; i++)
        ck_assert_msg(cpu_eval(binding, &error), "%s", error.message);
    for (size_t i = 0; i < body->output_count; i++)
        result.outputs[i] = read_buffer(&body->outputs[i]->type, outputs[i]);
    cpu_unbind(binding);
    cpu_program_free(program);
    mil_program_free(source);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        free(buffers[i]);
    return result;
}

snippet_result snippet_run(const snippet *test) {
    return run(test, 2, false);
}

void snippet_result_free(snippet_result *result) {
    for (size_t i = 0; i < SNIPPET_MAX_PORTS; i++) {
        free(result->inputs[i].values);
        free(result->outputs[i].values);
    }
}

static bool is_close(double found, double expected, double tolerance) {
    if (!isfinite(expected))
        return isnan(expected) ? isnan(found) : found == expected;
    return fabs(found - expected) <= tolerance * fmax(1, fabs(expected));
}

void snippet_compare(const snippet_tensor *found, const double *expected, size_t count,
                     double tolerance, const char *context) {
    ck_assert_msg(found->count == count, "%zu elements, not %zu, from %s", found->count, count,
                  context);
    for (size_t i = 0; i < count; i++) {
        /* Check writes to a file for each assertion that passes, so only a failure makes one. */
        if (!is_close(found->values[i], expected[i], tolerance))
            ck_abort_msg("element %zu is %.9g, not %.9g, from %.900s", i, found->values[i],
                         expected[i], context);
    }
}

static void expect_outputs(const snippet *test, snippet_result result) {
    entry entries[SNIPPET_MAX_PORTS];
    for (size_t i = 0, count = split(test->outputs, entries); i < count; i++) {
        ck_assert_msg(entries[i].values != NULL, "an output has no expected values");
        uint64_t seed = 0;
        snippet_tensor expected = parse_values(entries[i].values, result.outputs[i].count, &seed);
        snippet_compare(&result.outputs[i], expected.values, expected.count,
                        test->tolerance ? test->tolerance : 1e-5, test->body);
        free(expected.values);
    }
    snippet_result_free(&result);
}

void snippet_expect(const snippet *test) {
    expect_outputs(test, run(test, 1, false));
    expect_outputs(test, run(test, 2, false));
    expect_outputs(test, run(test, 1, true));
}

void snippet_expect_failure(const bad_snippet *test) {
    mil_program *source =
        snippet_parse(&(snippet){.inputs = test->inputs, .body = test->body, .outputs = "y"});
    cpu_program *program = NULL;
    error_info error = {0};
    ck_assert_msg(!cpu_program_create(source, &cpu_default_limits, &program, &error),
                  "this loaded: %s", test->body);
    ck_assert_msg(error.code == test->code && strstr(error.message, test->message_part),
                  "expected %s with \"%s\", but got %s: %s", error_code_name(test->code),
                  test->message_part, error_code_name(error.code), error.message);
    mil_program_free(source);
}
