#include "daemon/engine/ane/trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/os/files.h"
#include "daemon/os/memory.h"
#include "import.pb-c.h"
#include "proto/base/half.h"
#include "proto/base/weight_file.h"
#include "proto/system/iosurface.h"

#define TOLERANCE 0.01F

uint64_t trial_add_weights(trial *program, const float *values, size_t count) {
    size_t start = program->weight_file ? program->weight_file_size : BLOB_ALIGNMENT;
    blob_record record = {
        .sentinel = BLOB_SENTINEL,
        .type = BLOB_FP16,
        .data_size = count * sizeof(uint16_t),
        .data_offset = start + sizeof record,
    };
    size_t blocks = (record.data_offset + record.data_size + BLOB_ALIGNMENT - 1) / BLOB_ALIGNMENT;
    char *file = allocate_array(blocks, BLOB_ALIGNMENT);
    if (program->weight_file)
        memcpy(file, program->weight_file, start);
    blob_header *header = (blob_header *)file;
    header->record_count++;
    header->version = BLOB_VERSION;
    memcpy(file + start, &record, sizeof record);
    uint16_t *halves = (uint16_t *)(file + record.data_offset);
    for (size_t i = 0; i < count; i++)
        halves[i] = half_from_double(values[i]);
    free(program->weight_file);
    program->weight_file = file;
    program->weight_file_size = blocks * BLOB_ALIGNMENT;
    return start;
}

variant_tensor trial_tensor(const char *symbol, bool is_output, size_t channels, size_t width) {
    variant_tensor tensor = {
        .symbol = symbol,
        .is_output = is_output,
        .layout = {.dtype = DTYPE_FLOAT16, .rank = 4, .shape = {1, channels, 1, width}},
    };
    tensor_pack(&tensor.layout);
    return tensor;
}

void trial_fill(float *values, size_t count, uint32_t seed) {
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525U + 1013904223U;
        values[i] = (float)((int)(seed >> 26) - 32) / 32;
    }
}

/* A file that is already right keeps its date, by which Apple's cache goes. */
static bool keep_file(const char *folder, const char *name, const void *bytes, size_t size,
                      error_info *error) {
    path_buffer path;
    char *old;
    size_t old_size;
    if (file_read(path_join(path, folder, name), &old, &old_size, error)) {
        bool is_right = old_size == size && memcmp(old, bytes, size) == 0;
        free(old);
        if (is_right)
            return true;
    }
    return folder_create_parent(path, error) && file_write(path, bytes, size, error);
}

static bool write_files(const char *variant_folder, const trial *program, error_info *error) {
    path_buffer folder;
    path_join(folder, variant_folder, VARIANT_PROGRAM_FOLDER);
    return (!program->weight_file || keep_file(folder, TRIAL_WEIGHT_FILE, program->weight_file,
                                               program->weight_file_size, error)) &&
           keep_file(folder, VARIANT_TEXT_FILE, program->text, strlen(program->text), error);
}

static void transfer(const trial *program, size_t index, const tensor_layout *layout,
                     const iosurface *surface) {
    tensor_layout packed = *layout;
    packed.dtype = DTYPE_FLOAT32;
    tensor_pack(&packed);
    bool is_output = program->tensors[index].is_output;
    iosurface_lock(surface, is_output);
    if (is_output)
        tensor_copy(&packed, program->values[index], layout, surface->base);
    else
        tensor_copy(layout, surface->base, &packed, program->values[index]);
    iosurface_unlock(surface, is_output);
}

/* The caller releases the surfaces, even after a failure. */
static bool evaluate(const engine *device, engine_program *loaded, const trial *program,
                     iosurface *surfaces, error_info *error) {
    engine_tensor wanted[TRIAL_MAX_TENSORS];
    engine_buffer buffers[TRIAL_MAX_TENSORS];
    size_t count = program->tensor_count;
    for (size_t i = 0; i < count; i++) {
        wanted[i] = device->tensor(loaded, 0, i);
        if (!iosurface_create(wanted[i].bytes, false, &surfaces[i], error))
            return false;
        buffers[i] = (engine_buffer){surfaces[i].base, surfaces[i].bytes, surfaces[i].reference};
        if (!program->tensors[i].is_output)
            transfer(program, i, &wanted[i].layout, &surfaces[i]);
    }
    engine_binding *binding;
    if (!device->bind(loaded, 0, buffers, &binding, error))
        return false;
    bool evaluated = device->eval(binding, error);
    device->unbind(binding);
    for (size_t i = 0; evaluated && i < count; i++) {
        if (program->tensors[i].is_output)
            transfer(program, i, &wanted[i].layout, &surfaces[i]);
    }
    return evaluated;
}

static bool load(const engine *device, const variant *source, engine_program **out,
                 error_info *error) {
    if (device->load(source, false, out, error))
        return true;
    return error->code == CODE_NOT_FOUND && device->compile(source, error) &&
           device->load(source, true, out, error);
}

bool trial_run(const engine *device, const char *parent, const trial *program, error_info *error) {
    path_buffer folder;
    path_join(folder, parent, program->name);
    Aneb__VariantDescription description = ANEB__VARIANT_DESCRIPTION__INIT;
    variant_function function = {
        .name = "main", .tensor_count = program->tensor_count, .tensors = program->tensors};
    variant source = {folder, program->name, 1, &function, &description, 0};
    engine_program *loaded;
    if (!write_files(folder, program, error) || !load(device, &source, &loaded, error))
        return false;
    iosurface surfaces[TRIAL_MAX_TENSORS] = {0};
    bool evaluated = evaluate(device, loaded, program, surfaces, error);
    device->unload(loaded);
    for (size_t i = 0; i < TRIAL_MAX_TENSORS; i++)
        iosurface_release(&surfaces[i]);
    return evaluated;
}

bool trial_compare(const char *name, const float *found, const float *expected, size_t count,
                   error_info *error) {
    for (size_t i = 0; i < count; i++) {
        /* Written so that a NaN fails. */
        if (!(fabsf(found[i] - expected[i]) <= TOLERANCE * (1 + fabsf(expected[i]))))
            return FAIL(error, CODE_DEVICE,
                        "element %zu of %s is %g and should be %g; please report this with the "
                        "output of `aneb doctor`",
                        i, name, found[i], expected[i]);
    }
    return true;
}
