#include "tests/unit/import/trial.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/engine/cpu/program.h"
#include "daemon/os/memory.h"

static void write_expanded(FILE *file, const char *text) {
    while (*text) {
        size_t word = 0;
        while (isalnum((unsigned char)text[word]))
            word++;
        size_t shape = word > 0 && text[word] == '[' ? strcspn(text + word, "]") + 1 : 0;
        if (shape)
            fprintf(file, "tensor<%.*s, %.*s>", (int)word, text, (int)shape, text + word);
        else
            fwrite(text, 1, word ? word : 1, file);
        text += word ? word + shape : 1;
    }
}

void trial_start(trial *test, const char *functions) {
    *test = (trial){.folder = "/tmp/aneb test XXXXXX"};
    require_memory(mkdtemp(test->folder));
    path_join(test->variant, test->folder, "variant");
    path_buffer path;
    FILE *file = require_memory(fopen(path_join(path, test->folder, "model.mil"), "w"));
    fputs("program(1.3) {\n", file);
    write_expanded(file, functions);
    fputs("\n}\n", file);
    fclose(file);
}

void trial_add_file(trial *test, const char *name, const void *bytes, size_t size) {
    path_buffer path;
    ck_assert(file_write(path_join(path, test->folder, name), bytes, size, &test->error));
}

static void forget_variant(trial *test) {
    if (test->description)
        aneb__variant_description__free_unpacked(test->description, NULL);
    free(test->text);
    test->description = NULL;
    test->text = NULL;
    remove_tree(test->variant);
}

bool trial_import(trial *test) {
    forget_variant(test);
    ck_assert(folder_create(test->variant, &test->error));
    if (!import_variant(test->folder, test->variant,
                        &(import_options){test->options, test->split, 0}, &test->error))
        return false;
    path_buffer path;
    char *bytes;
    size_t size;
    ck_assert(
        file_read(path_join(path, test->variant, "description.pb"), &bytes, &size, &test->error));
    test->description = aneb__variant_description__unpack(NULL, size, (uint8_t *)bytes);
    free(bytes);
    if (test->split.target && test->description->n_programs == 0)
        return true;
    const char *text = test->split.target ? TRIAL_FIRST_PART "/model.mil" : "program/model.mil";
    return file_read(path_join(path, test->variant, text), &test->text, &size, &test->error);
}

void trial_must_import(trial *test) {
    ck_assert_msg(trial_import(test), "%s", test->error.message);
}

static mil_dtype dtype_of(const cpu_port *port) {
    mil_dtype dtype = 0;
    while (mil_dtype_at_port(dtype) != port->layout.dtype)
        dtype++;
    return dtype;
}

static void *make_buffer(const cpu_port *port, const double *values, size_t *count) {
    size_t bytes = tensor_extent(&port->layout);
    void *buffer = allocate(bytes);
    *count = bytes / dtype_size(port->layout.dtype);
    ck_assert_uint_le(*count, TRIAL_MAX_ELEMENTS);
    for (size_t i = 0; i < *count; i++) {
        if (mil_dtype_is_float(dtype_of(port)))
            mil_element_set_number(dtype_of(port), buffer, i, values[i]);
        else
            mil_element_set_integer(dtype_of(port), buffer, i, (uint64_t)(int64_t)values[i]);
    }
    return buffer;
}

void trial_eval(const trial *test, const char *form, trial_tensors *tensors) {
    path_buffer path;
    error_info error;
    cpu_program *program = NULL;
    ck_assert_msg(cpu_program_load(path_join(path, test->variant, form), NULL, &program, &error),
                  "%s", error.message);
    const cpu_function *function = cpu_program_function(program, 0);
    size_t count = function->input_count + function->output_count;
    void *buffers[TRIAL_MAX_PORTS];
    ck_assert_uint_le(count, TRIAL_MAX_PORTS);
    for (size_t i = 0; i < count; i++)
        buffers[i] = make_buffer(&function->ports[i], tensors->values[i], &tensors->counts[i]);
    cpu_binding *binding = NULL;
    ck_assert(cpu_bind(program, 0, buffers, &binding, &error) && cpu_eval(binding, &error));
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < tensors->counts[i]; j++)
            tensors->values[i][j] =
                mil_element_number(dtype_of(&function->ports[i]), buffers[i], j);
        free(buffers[i]);
    }
    cpu_unbind(binding);
    cpu_program_free(program);
}

void trial_end(trial *test) {
    forget_variant(test);
    remove_tree(test->folder);
}
