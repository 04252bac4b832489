#include "daemon/engine/split/binding.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/engine/buffer.h"
#include "daemon/engine/opinion/sample.h"
#include "daemon/os/memory.h"

/* It repeats what a plain eval needs of its part: after each wait for the device, every pointer
 * that is followed is a cache miss. */
typedef struct {
    const split_part *part;
    const engine *runner;
    bool is_last;
    bool writes_model_output;
    engine_buffer *buffers; /* For each use: its home, or else a buffer of the part's own. */
    engine_binding *binding;
    bool has_copies;
    bool has_locks; /* The CPU works in IOSurfaces. */
} bound_part;

struct engine_binding {
    const split_function *function;
    engine_buffer *homes;
    bound_part parts[];
};

static bool bind_part(const engine_buffer *homes, bound_part *bound, error_info *error) {
    const split_part *part = bound->part;
    bound->buffers = allocate_array(part->use_count, sizeof *bound->buffers);
    for (size_t i = 0; i < part->use_count; i++) {
        const split_use *use = &part->uses[i];
        if (use->is_in_place)
            bound->buffers[i] = homes[use->home];
        else if (!buffer_create(use->wanted.bytes, part->needs_iosurface, &bound->buffers[i],
                                error))
            return false;
        bound->has_copies |= !use->is_in_place;
        bound->has_locks |= bound->buffers[i].iosurface && !part->needs_iosurface;
    }
    const split_member *member = part->member;
    return member->engine->bind(member->loaded, part->function, bound->buffers, &bound->binding,
                                error);
}

static void unbind_part(bound_part *bound) {
    if (bound->binding)
        bound->runner->unbind(bound->binding);
    for (size_t i = 0; bound->buffers && i < bound->part->use_count; i++) {
        if (!bound->part->uses[i].is_in_place)
            buffer_free(&bound->buffers[i]);
    }
    free(bound->buffers);
}

static bool bind_parts(engine_binding *binding, error_info *error) {
    const split_function *function = binding->function;
    for (size_t i = function->model->tensor_count; i < function->home_count; i++) {
        const split_home *home = &function->homes[i];
        if (!buffer_create(home->held.bytes, home->needs_iosurface, &binding->homes[i], error))
            return false;
    }
    for (size_t i = 0; i < function->part_count; i++) {
        const split_part *part = &function->parts[i];
        binding->parts[i] = (bound_part){
            .part = part,
            .runner = part->member->engine,
            .is_last = i + 1 == function->part_count,
            .writes_model_output = part->writes_model_output,
        };
        if (!bind_part(binding->homes, &binding->parts[i], error))
            return false;
    }
    return true;
}

bool split_bind(const split_function *function, const engine_buffer *buffers, engine_binding **out,
                error_info *error) {
    engine_binding *binding = allocate(sizeof *binding + function->part_count * sizeof(bound_part));
    binding->function = function;
    binding->homes = allocate_array(function->home_count, sizeof *binding->homes);
    memcpy(binding->homes, buffers, function->model->tensor_count * sizeof *buffers);
    if (!bind_parts(binding, error)) {
        split_unbind(binding);
        return false;
    }
    *out = binding;
    return true;
}

void split_unbind(engine_binding *binding) {
    const split_function *function = binding->function;
    for (size_t i = 0; i < function->part_count; i++)
        unbind_part(&binding->parts[i]);
    for (size_t i = function->model->tensor_count; i < function->home_count; i++)
        buffer_free(&binding->homes[i]);
    free(binding->homes);
    free(binding);
}

static void copy_side(const engine_binding *binding, const bound_part *bound, bool outputs) {
    for (size_t i = 0; bound->has_copies && i < bound->part->use_count; i++) {
        const split_use *use = &bound->part->uses[i];
        if (use->is_in_place || use->is_output != outputs)
            continue;
        const engine_buffer *home = &binding->homes[use->home];
        const tensor_layout *held = &binding->function->homes[use->home].held.layout;
        if (outputs)
            buffer_copy(home, held, &bound->buffers[i], &use->wanted.layout);
        else
            buffer_copy(&bound->buffers[i], &use->wanted.layout, home, held);
    }
}

static void bracket(const bound_part *bound, void (*apply)(const engine_buffer *, bool read_only)) {
    for (size_t i = 0; bound->has_locks && i < bound->part->use_count; i++)
        apply(&bound->buffers[i], !bound->part->uses[i].is_output);
}

static bool run_part(const bound_part *bound, engine_run *run, error_info *error) {
    const engine *runner = bound->runner;
    engine_run own = {.should_pause = run->should_pause, .context = run->context};
    bracket(bound, buffer_lock);
    bool succeeded = runner->advance ? runner->advance(bound->binding, &own, error)
                                     : runner->eval(bound->binding, error);
    bracket(bound, buffer_unlock);
    run->is_paused = own.is_paused;
    return succeeded;
}

static bool run_sampled(const engine_binding *binding, engine_run *run, error_info *error) {
    const variant_function *model = binding->function->model;
    const bound_part *bound = &binding->parts[run->part];
    if (run->part == 0 && !run->is_paused)
        sample_skip_if_blank(run->sample, model, binding->homes);
    if (model->parts[run->part].is_on_cpu)
        return run_part(bound, run, error);
    const split_member *member = bound->part->member;
    sampled_binding sampled = {member->source, bound->part->function, bound->buffers,
                               member->engine, member->loaded};
    sample_before_part(run->sample, run->part + 1, &sampled);
    if (!run_part(bound, run, error))
        return false;
    sample_after_part(run->sample, &sampled);
    return true;
}

bool split_advance(engine_binding *binding, engine_run *run, error_info *error) {
    const bound_part *bound = &binding->parts[run->part];
    if (!run->is_paused)
        copy_side(binding, bound, false);
    if (!(run->sample ? run_sampled(binding, run, error) : run_part(bound, run, error)))
        return false;
    if (run->is_paused)
        return true;
    copy_side(binding, bound, true);
    run->has_written |= bound->writes_model_output;
    run->is_done = bound->is_last;
    run->part++;
    return true;
}

void split_abandon(engine_binding *binding) {
    for (size_t i = 0; i < binding->function->part_count; i++) {
        const engine *runner = binding->parts[i].runner;
        if (runner->abandon)
            runner->abandon(binding->parts[i].binding);
    }
}
