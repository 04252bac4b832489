/* Weight files. The input's first bytes choose the types and offsets of two values. Whatever is
 * accepted must come out of the importer on spec, with the same elements. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "daemon/import/import.h"
#include "daemon/mil/text/parse.h"
#include "daemon/mil/weights.h"
#include "daemon/os/files.h"
#include "tests/fuzz/model_file.h"

typedef struct {
    uint8_t dtype;
    uint8_t count;
    uint16_t offset;
} choice;

enum {
    VALUE_COUNT = 2,
    TEXT_SIZE = 1024
};

/* An op that no engine knows takes constants of any type, and keeps them alive. */
static void write_program(const choice *choices) {
    char text[TEXT_SIZE];
    int used = snprintf(text, sizeof text, "program(1.3) { func main<ios18>() { fp16 y = unknown(");
    for (size_t i = 0; i < VALUE_COUNT; i++)
        used += snprintf(text + used, sizeof text - (size_t)used,
                         "%sa%zu = tensor<%s, [%d]>(BLOBFILE(path = string(\"@model_path/w\"), "
                         "offset = uint64(%d)))",
                         i ? ", " : "", i, mil_dtype_name(choices[i].dtype % MIL_DTYPE_COUNT),
                         choices[i].count, choices[i].offset);
    snprintf(text + used, sizeof text - (size_t)used, "); } -> (y); }");
    scratch_write("model.mil", text, strlen(text));
}

static mil_program *read_program(const char *folder) {
    path_buffer path;
    mil_program *program = NULL;
    error_info error;
    bool was_read = mil_parse_file(path_join(path, folder, "model.mil"), 0, &program, &error) &&
                    mil_weights_map(program, folder, &error);
    assert(was_read);
    return program;
}

static void compare(const char *written_folder) {
    mil_program *given = read_program(scratch_folder());
    mil_program *written = read_program(written_folder);
    assert(written->blob_count == VALUE_COUNT && !written->weight_files[0]->fault);
    for (size_t i = 0; i < VALUE_COUNT; i++) {
        const mil_value *value = given->blobs[i];
        assert(memcmp(value->data, written->blobs[i]->data, mil_type_bytes(&value->type)) == 0);
    }
    mil_program_free(given);
    mil_program_free(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    choice choices[VALUE_COUNT];
    if (size < sizeof choices)
        return 0;
    memcpy(choices, bytes, sizeof choices);
    write_program(choices);
    scratch_write("w", bytes + sizeof choices, size - sizeof choices);
    path_buffer variant;
    path_buffer written;
    path_join(variant, scratch_folder(), "variant");
    error_info error;
    if (import_variant(scratch_folder(), variant, &(import_options){0}, &error))
        compare(path_join(written, variant, "program"));
    else
        assert(error.code == CODE_INVALID_MODEL);
    remove_tree(variant);
    return 0;
}
