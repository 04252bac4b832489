#include "daemon/engine/split/engine.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/engine/split/binding.h"
#include "daemon/os/log.h"
#include "daemon/os/memory.h"
#include "daemon/os/seal.h"
#include "import.pb-c.h"

struct engine_program {
    size_t member_count;
    split_member *members;
    size_t function_count;
    split_function *functions;
};

static const engine *device_engine;
static const engine *cpu_part_engine;
static bool device_needs_iosurface;

/* The CPU's goes first: it sets the environment, which is safe only while there is one thread. */
static bool open_engines(const engine_options *options, engine_info *info, error_info *error) {
    if (cpu_part_engine != device_engine && !cpu_part_engine->open(options, info, error))
        log_write(LOG_LEVEL_WARNING, "the CPU parts of models will be slow: %s", error->message);
    if (!device_engine->open(options, info, error))
        return false;
    device_needs_iosurface = info->needs_iosurface;
    info->has_cpu_parts = cpu_part_engine != device_engine;
    return true;
}

static bool is_split(const variant *source) {
    return source->description->n_programs > 0;
}

static size_t count_members(const variant *source) {
    return is_split(source) ? source->description->n_programs : 1;
}

static const engine *engine_of(const variant *source, size_t member) {
    bool is_on_cpu =
        is_split(source) && source->description->programs[member] == ANEB__DEVICE__DEVICE_CPU;
    return is_on_cpu ? cpu_part_engine : device_engine;
}

static void unload(engine_program *program) {
    for (size_t i = 0; i < program->function_count; i++)
        split_function_free(&program->functions[i]);
    for (size_t i = 0; i < program->member_count; i++) {
        split_member *member = &program->members[i];
        if (member->loaded)
            member->engine->unload(member->loaded);
        variant_close(&member->opened);
    }
    free(program->functions);
    free(program->members);
    free(program);
}

static bool open_member(const variant *source, size_t index, split_member *out, error_info *error) {
    out->engine = engine_of(source, index);
    out->source = is_split(source) ? &out->opened : source;
    path_buffer folder;
    return out->source == source ||
           variant_open(variant_program_folder(folder, source->folder, index), &out->opened, error);
}

/* The program is made even after a failure. */
static bool open_members(const variant *source, engine_program **out, error_info *error) {
    engine_program *program = *out = allocate(sizeof *program);
    program->member_count = count_members(source);
    program->members = allocate_array(program->member_count, sizeof *program->members);
    for (size_t i = 0; i < program->member_count; i++) {
        if (!open_member(source, i, &program->members[i], error))
            return false;
    }
    return true;
}

typedef bool member_task(split_member *member, bool just_compiled, error_info *error);

/* The device's go first: they are the ones that fail, and the CPU's can take long. */
static bool for_each_member(engine_program *program, member_task *task, bool just_compiled,
                            error_info *error) {
    for (int on_device = 1; on_device >= 0; on_device--) {
        for (size_t i = 0; i < program->member_count; i++) {
            split_member *member = &program->members[i];
            if ((member->engine == device_engine) == on_device &&
                !task(member, just_compiled, error))
                return false;
        }
    }
    return true;
}

static const char *compiled_folder(path_buffer out, const split_member *member) {
    return path_join(out, member->source->folder, member->engine->name);
}

static bool compile_member(split_member *member, bool just_compiled, error_info *error) {
    (void)just_compiled;
    path_buffer folder;
    return folder_create(compiled_folder(folder, member), error) &&
           member->engine->compile(member->source, error) && seal_create(folder, error);
}

static bool compile(const variant *source, error_info *error) {
    engine_program *program;
    bool is_compiled = open_members(source, &program, error) &&
                       for_each_member(program, compile_member, false, error);
    unload(program);
    return is_compiled;
}

void split_discard_compiled(const variant *source, void (*purge)(const char *folder)) {
    path_buffer folder;
    for (size_t i = 0; i < count_members(source); i++) {
        const char *own =
            is_split(source) ? variant_program_folder(folder, source->folder, i) : source->folder;
        path_buffer compiled;
        seal_remove_folder(path_join(compiled, own, engine_of(source, i)->name));
        rmdir(own);
        if (engine_of(source, i) == device_engine)
            purge(own);
    }
    rmdir(path_join(folder, source->folder, VARIANT_PARTS_FOLDER));
    rmdir(source->folder);
}

static bool load_member(split_member *member, bool just_compiled, error_info *error) {
    path_buffer folder;
    if (seal_check(compiled_folder(folder, member), SEAL_BY_DATE, NULL, error))
        return member->engine->load(member->source, just_compiled, &member->loaded, error);
    if (!seal_went_unchecked(error)) {
        seal_remove_folder(folder);
        error->code = CODE_NOT_FOUND;
    }
    return false;
}

static bool wire_functions(const variant *source, engine_program *program, error_info *error) {
    program->function_count = source->function_count;
    program->functions = allocate_array(source->function_count, sizeof *program->functions);
    for (size_t i = 0; i < source->function_count; i++) {
        if (!split_function_wire(&source->functions[i], program->members, device_needs_iosurface,
                                 &program->functions[i], error))
            return FAIL(error, CODE_IO, "%s is damaged, as %s; run `aneb cache verify`",
                        source->folder, error->message);
    }
    return true;
}

static bool load(const variant *source, bool just_compiled, engine_program **out,
                 error_info *error) {
    engine_program *program;
    if (!open_members(source, &program, error) ||
        !for_each_member(program, load_member, just_compiled, error) ||
        !wire_functions(source, program, error)) {
        unload(program);
        return false;
    }
    *out = program;
    return true;
}

static bool load_fit(variant *fit, bool may_be_slow, engine_program **out, error_info *error) {
    engine_program *program;
    if (!open_members(fit, &program, error) ||
        !device_engine->load_fit(fit, may_be_slow, &program->members->loaded, error) ||
        !wire_functions(fit, program, error)) {
        unload(program);
        return false;
    }
    *out = program;
    return true;
}

static uint64_t resident_bytes(const engine_program *program) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < program->member_count; i++)
        bytes += program->members[i].engine->resident_bytes(program->members[i].loaded);
    return bytes;
}

static engine_tensor describe_tensor(const engine_program *program, size_t function, size_t index) {
    return program->functions[function].homes[index].held;
}

static uint64_t binding_bytes(const engine_program *program, size_t function) {
    return split_function_binding_bytes(&program->functions[function]);
}

static bool bind_function(engine_program *program, size_t function, const engine_buffer *buffers,
                          engine_binding **out, error_info *error) {
    return split_bind(&program->functions[function], buffers, out, error);
}

const engine *split_engine_over(const engine *device, const engine *cpu) {
    static engine split = {
        .open = open_engines,
        .compile = compile,
        .load = load,
        .resident_bytes = resident_bytes,
        .tensor = describe_tensor,
        .binding_bytes = binding_bytes,
        .bind = bind_function,
        .advance = split_advance,
        .abandon = split_abandon,
        .unbind = split_unbind,
        .unload = unload,
    };
    split.name = device->name;
    split.purge = device->purge;
    split.load_fit = device->load_fit ? load_fit : NULL;
    split.shared_bytes = device->shared_bytes;
    device_engine = device;
    cpu_part_engine = cpu;
    return &split;
}
