/* Apple does not document coremldata.bin. Its numbers are little-endian, and a run of bytes has a
 * length of 8 bytes before it. For an ML program it holds:
 *
 *   502 in 4 bytes, 24 more, the run "generic", 32 more, and the description's protobuf as a run;
 *   then for a classifier: 403 in 8 bytes, the kind of label, their count, the labels, and the name
 *   of the probabilities' variable as a run. */
#include "daemon/import/read/compiled.h"

#include <string.h>

#include "daemon/import/read/decode.h"
#include "daemon/import/read/description.h"
#include "proto/base/model_files.h"

enum {
    KIND_PROGRAM = 502,
    KIND_CLASSIFIER = 403,
    LABELS_OF_TEXT = 100,
    LABELS_OF_NUMBERS = 101,
    BYTES_BEFORE_NAME = 24,
    BYTES_AFTER_NAME = 32
};

/* Bytes that are still to be read. A read past their end leaves it NULL. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
} span;

static span take(span *rest, uint64_t size) {
    if (!rest->bytes || size > rest->size)
        return *rest = (span){0};
    span taken = {rest->bytes, size};
    *rest = (span){rest->bytes + size, rest->size - size};
    return taken;
}

static uint64_t take_number(span *rest, size_t size) {
    uint64_t number = 0;
    span taken = take(rest, size);
    if (taken.bytes)
        memcpy(&number, taken.bytes, size);
    return number;
}

static span take_run(span *rest) {
    return take(rest, take_number(rest, sizeof(uint64_t)));
}

static void take_label(mil_program *program, span *rest, uint64_t kind, mil_value *labels) {
    if (kind == LABELS_OF_NUMBERS) {
        labels_add_number(program, labels, (int64_t)take_number(rest, sizeof(int64_t)));
        return;
    }
    span text = take_run(rest);
    if (text.bytes)
        labels_add_text(program, labels, (const char *)text.bytes, text.size);
}

static bool read_classifier(mil_program *program, span *rest) {
    if (take_number(rest, sizeof(uint64_t)) != KIND_CLASSIFIER)
        return true;
    uint64_t kind = take_number(rest, sizeof kind);
    uint64_t count = take_number(rest, sizeof count);
    if (kind != LABELS_OF_TEXT && kind != LABELS_OF_NUMBERS)
        return false;
    mil_value *labels = labels_new(program);
    for (uint64_t i = 0; i < count && rest->bytes; i++)
        take_label(program, rest, kind, labels);
    span name = take_run(rest);
    if (!name.bytes)
        return false;
    const char *probabilities = arena_string(&program->arena, (const char *)name.bytes, name.size);
    for (size_t i = 0; i < program->function_count; i++) {
        program->functions[i]->interface.labels = labels;
        program->functions[i]->interface.probabilities = probabilities;
    }
    return true;
}

static bool read_contents(mil_program *program, span rest) {
    bool is_program = take_number(&rest, sizeof(uint32_t)) == KIND_PROGRAM;
    take(&rest, BYTES_BEFORE_NAME);
    take_run(&rest);
    take(&rest, BYTES_AFTER_NAME);
    span encoded = take_run(&rest);
    if (!is_program || !encoded.bytes)
        return false;
    decode_failure failure;
    Coreml__Description *description = decode_message(&coreml__description__descriptor,
                                                      encoded.bytes, encoded.size, NULL, &failure);
    if (!description)
        return false;
    description_read_metadata(program, description);
    for (size_t i = 0; i < program->function_count; i++)
        description_read_features(program, program->functions[i], description);
    coreml__description__free_unpacked(description, NULL);
    return read_classifier(program, &rest);
}

void compiled_read_description(mil_program *program, const char *path) {
    const mil_mapping *file;
    error_info error;
    if (!mil_map_file(program, path, DESCRIPTION_FILE, &file, &error))
        program->description_fault = "cannot be read; check its permissions";
    else if (is_lfs_pointer(file->bytes, file->size))
        program->description_fault = LFS_POINTER_MESSAGE;
    else if (!read_contents(program, (span){file->bytes, file->size}))
        program->description_fault = "is damaged, or in a form that this release does not know; "
                                     "use the model's .mlpackage";
}
