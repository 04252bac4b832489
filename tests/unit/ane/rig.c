#include "tests/unit/ane/rig.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/mil/text/parse.h"
#include "daemon/os/files.h"
#include "daemon/os/memory.h"
#include "import.pb-c.h"

enum {
    MAX_VARIANTS = 64,
    MAX_FUNCTIONS = 2,
};

typedef struct {
    variant source;
    path_buffer folder;
    mil_program *parsed;
    variant_function functions[MAX_FUNCTIONS];
    variant_tensor tensors[MAX_FUNCTIONS][RIG_MAX_TENSORS];
} written_variant;

error_info rig_error;
engine_info rig_info;

static char folder[] = P_tmpdir "/aneb-test-XXXXXX";
static written_variant variants[MAX_VARIANTS];
static size_t variant_count;

void rig_set_up(void) {
    ck_assert_ptr_nonnull(mkdtemp(folder));
    setenv("ANEB_STANDIN_DIR", folder, true);
    unsetenv("ANEB_STANDIN");
}

void rig_tear_down(void) {
    for (size_t i = 0; i < variant_count; i++)
        mil_program_free(variants[i].parsed);
    int64_t held = rig_counter("loaded") + rig_counter("live_models") +
                   rig_counter("live_requests") + rig_counter("live_surfaces");
    remove_tree(folder);
    ck_assert_msg(held == 0, "the engine still holds slots or objects");
}

void rig_expect_error(error_code code, const char *fragment) {
    ck_assert_msg(rig_error.code == code && strstr(rig_error.message, fragment), "%s: %s",
                  error_code_name(rig_error.code), rig_error.message);
}

void rig_control(const char *controls) {
    path_buffer draft;
    path_buffer path;
    REQUIRE(file_write(path_join(draft, folder, "draft"), controls, strlen(controls), &rig_error));
    ck_assert_int_eq(rename(draft, path_join(path, folder, "control")), 0);
}

int64_t rig_counter(const char *name) {
    struct {
        char name[24];
        int64_t value;
    } record = {0};
    path_buffer path;
    FILE *file = fopen(path_join(path, folder, "counters"), "rb");
    if (!file)
        return 0;
    while (fread(&record, sizeof record, 1, file) == 1 && strcmp(record.name, name) != 0)
        continue;
    fclose(file);
    ck_assert_str_eq(record.name, name);
    return record.value;
}

void rig_remove(const char *name) {
    path_buffer path;
    remove_tree(path_join(path, folder, name));
}

bool rig_open(bool in_memory) {
    return ane_engine.open(&(engine_options){in_memory, folder}, &rig_info, &rig_error);
}

static const char *write_text(path_buffer path, const char *variant_folder, const char *text) {
    path_join(path, variant_folder, VARIANT_PROGRAM_FOLDER "/" VARIANT_TEXT_FILE);
    REQUIRE(folder_create_parent(path, &rig_error));
    FILE *file = require_memory(fopen(path, "w"));
    fputs("program(1.3) {\n", file);
    for (; *text; text++) {
        if ((*text == 'T' || *text == 'F') && !isalpha(text[1]))
            fprintf(file, "tensor<fp%d, [3, 21]>", *text == 'T' ? 16 : 32);
        else
            fputc(*text, file);
    }
    fputs("\n}\n", file);
    fclose(file);
    return path;
}

static void list_tensors(mil_variable *const *ports, size_t count, bool is_output,
                         variant_function *function) {
    for (size_t i = 0; i < count; i++) {
        const mil_type *type = &ports[i]->type;
        variant_tensor *tensor = &function->tensors[function->tensor_count++];
        *tensor = (variant_tensor){.symbol = ports[i]->name, .is_output = is_output};
        tensor->layout =
            (tensor_layout){.dtype = mil_dtype_at_port(type->dtype), .rank = type->rank};
        memcpy(tensor->layout.shape, type->shape, sizeof type->shape);
        tensor_pack(&tensor->layout);
    }
}

const variant *rig_variant(const char *name, const char *text) {
    static Aneb__VariantDescription description;
    written_variant *made = &variants[variant_count++];
    path_buffer path;
    path_join(made->folder, folder, name);
    REQUIRE(mil_parse_file(write_text(path, made->folder, text), 0, &made->parsed, &rig_error));
    for (size_t i = 0; i < made->parsed->function_count; i++) {
        const mil_function *function = made->parsed->functions[i];
        made->functions[i] =
            (variant_function){.name = function->name, .tensors = made->tensors[i]};
        list_tensors(function->body.inputs, function->body.input_count, false, &made->functions[i]);
        list_tensors(function->body.outputs, function->body.output_count, true,
                     &made->functions[i]);
    }
    made->source = (variant){made->folder,    name,         made->parsed->function_count,
                             made->functions, &description, 0};
    return &made->source;
}

bool rig_load(const variant *source, engine_program **out) {
    if (ane_engine.load(source, false, out, &rig_error))
        return true;
    return rig_error.code == CODE_NOT_FOUND && ane_engine.compile(source, &rig_error) &&
           ane_engine.load(source, true, out, &rig_error);
}

void rig_bind(engine_program *program, const variant *source, size_t function, rig_binding *out) {
    engine_buffer buffers[RIG_MAX_TENSORS];
    out->count = source->functions[function].tensor_count;
    for (size_t i = 0; i < out->count; i++) {
        iosurface *surface = &out->surfaces[i];
        out->wanted[i] = ane_engine.tensor(program, function, i);
        REQUIRE(iosurface_create(out->wanted[i].bytes, false, surface, &rig_error));
        buffers[i] = (engine_buffer){surface->base, surface->bytes, surface->reference};
    }
    REQUIRE(ane_engine.bind(program, function, buffers, &out->binding, &rig_error));
}

void rig_unbind(rig_binding *bound) {
    ane_engine.unbind(bound->binding);
    for (size_t i = 0; i < bound->count; i++)
        iosurface_release(&bound->surfaces[i]);
}

static tensor_layout as_floats(tensor_layout layout) {
    layout.dtype = DTYPE_FLOAT32;
    tensor_pack(&layout);
    return layout;
}

void rig_write(const rig_binding *bound, size_t tensor, float first, float step) {
    float values[RIG_ELEMENTS];
    for (int i = 0; i < RIG_ELEMENTS; i++)
        values[i] = first + step * (float)i;
    const tensor_layout *layout = &bound->wanted[tensor].layout;
    tensor_layout packed = as_floats(*layout);
    tensor_copy(layout, bound->surfaces[tensor].base, &packed, values);
}

void rig_expect(const rig_binding *bound, size_t tensor, float first, float step) {
    float values[RIG_ELEMENTS];
    const tensor_layout *layout = &bound->wanted[tensor].layout;
    tensor_layout packed = as_floats(*layout);
    tensor_copy(&packed, values, layout, bound->surfaces[tensor].base);
    for (int i = 0; i < RIG_ELEMENTS; i++)
        ck_assert_float_eq(values[i], first + step * (float)i);
}
