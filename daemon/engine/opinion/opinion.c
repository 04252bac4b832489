#include "daemon/engine/opinion/opinion.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/program.h"
#include "daemon/engine/opinion/distance.h"
#include "daemon/mil/text/parse.h"
#include "daemon/mil/weights.h"
#include "daemon/os/memory.h"
#include "proto/system/clock.h"

#define MOST_WORK (120 * SECOND)

enum {
    NUDGED_RUNS = 3
};

typedef struct {
    void *result;   /* The CPU's, whole. */
    void *expected; /* Its excerpt, from the true inputs. */
    distance device;
    bool is_suspect;
} output_notes;

/* One part on the CPU. */
typedef struct {
    sample_part *part;
    uint64_t most_bytes;
    void (*show_progress)(void);
    cpu_program *program;
    cpu_binding *binding;
    output_notes *notes; /* For each of the part's tensors. */
} repetition;

static size_t count_elements(const tensor_layout *layout) {
    tensor_layout packed = *layout;
    tensor_pack(&packed);
    return tensor_extent(&packed) / dtype_size(layout->dtype);
}

static size_t count_excerpt(const sample_tensor *tensor) {
    tensor_layout excerpt = sample_excerpt_of(&tensor->layout);
    return count_elements(&excerpt);
}

static void *take_excerpt(const sample_tensor *tensor, const void *whole) {
    tensor_layout spread = sample_excerpt_of(&tensor->layout);
    tensor_layout packed = spread;
    tensor_pack(&packed);
    void *excerpt = allocate(tensor_extent(&packed));
    tensor_copy(&packed, excerpt, &spread, whole);
    return excerpt;
}

static bool check_input(const sample_tensor *input, error_info *reason) {
    tensor_dtype dtype = input->layout.dtype;
    void *before = take_excerpt(input, input->whole);
    bool is_same = memcmp(before, input->excerpt, count_excerpt(input) * dtype_size(dtype)) == 0;
    free(before);
    if (!is_same)
        return FAIL(reason, CODE_AGAIN, "%s changed while the eval ran", input->symbol);
    /* The device is known to treat these in a way of its own. */
    return !has_nan(dtype, count_elements(&input->layout), input->whole) ||
           FAIL(reason, CODE_AGAIN, "%s holds a NaN", input->symbol);
}

static bool keep_only(mil_program *source, const char *name, error_info *reason) {
    for (size_t i = 0; i < source->function_count; i++) {
        if (strcmp(source->functions[i]->name, name) == 0) {
            source->functions[0] = source->functions[i];
            source->function_count = 1;
            return true;
        }
    }
    return FAIL(reason, CODE_IO, "the text has no function %s", name);
}

static bool create_program(repetition *job, error_info *reason) {
    cpu_limits limits = cpu_default_limits;
    limits.bytes = job->most_bytes;
    limits.work = MOST_WORK;
    limits.is_one_thread = true;
    path_buffer path;
    mil_program *source = NULL;
    bool is_created =
        mil_parse_file(path_join(path, job->part->folder, VARIANT_TEXT_FILE), 0, &source, reason) &&
        mil_weights_map(source, job->part->folder, reason) &&
        keep_only(source, job->part->function, reason) &&
        cpu_program_create(source, &limits, &job->program, reason);
    mil_program_free(source);
    return is_created;
}

static bool find_buffer(repetition *job, const cpu_port *port, bool is_output, void **out,
                        error_info *reason) {
    uint64_t bytes = tensor_extent(&port->layout);
    for (size_t i = 0; i < job->part->tensor_count; i++) {
        const sample_tensor *tensor = &job->part->tensors[i];
        if (tensor->is_output != is_output || job->notes[i].result ||
            strcmp(tensor->symbol, port->name) != 0 || tensor_extent(&tensor->layout) != bytes)
            continue;
        if (is_output)
            job->notes[i].result = malloc(bytes + 1);
        *out = is_output ? job->notes[i].result : tensor->whole;
        return *out || FAIL(reason, CODE_NO_MEMORY, "there is no memory for %s", port->name);
    }
    return FAIL(reason, CODE_IO, "the text and the description disagree on %s", port->name);
}

static bool bind_ports(repetition *job, error_info *reason) {
    const cpu_function *function = cpu_program_function(job->program, 0);
    size_t count = function->input_count + function->output_count;
    void **buffers = allocate_array(count, sizeof *buffers);
    bool is_bound = count == job->part->tensor_count ||
                    FAIL(reason, CODE_IO, "the text and the description have other ports");
    for (size_t i = 0; is_bound && i < count; i++)
        is_bound =
            find_buffer(job, &function->ports[i], i >= function->input_count, &buffers[i], reason);
    is_bound = is_bound && cpu_bind(job->program, 0, buffers, &job->binding, reason);
    free(buffers);
    return is_bound;
}

static bool never_pause(void *context) {
    ((const repetition *)context)->show_progress();
    return false;
}

static bool evaluate(repetition *job, error_info *reason) {
    bool is_done;
    return cpu_advance(job->binding, never_pause, job, &is_done, reason);
}

static void compare_outputs(repetition *job) {
    for (size_t i = 0; i < job->part->tensor_count; i++) {
        const sample_tensor *tensor = &job->part->tensors[i];
        output_notes *notes = &job->notes[i];
        if (!tensor->is_output)
            continue;
        notes->expected = take_excerpt(tensor, notes->result);
        notes->device = distance_between(tensor->layout.dtype, count_excerpt(tensor),
                                         tensor->excerpt, notes->expected);
        notes->is_suspect = distance_is_suspect(&notes->device);
    }
}

/* The part's count of tensors, if there is none. */
static size_t first_suspect(const repetition *job) {
    size_t index = 0;
    while (index < job->part->tensor_count && !job->notes[index].is_suspect)
        index++;
    return index;
}

static void excuse_what_a_nudge_explains(repetition *job, uint32_t *seed) {
    sample_tensor *tensors = job->part->tensors;
    for (size_t i = 0; i < job->part->tensor_count; i++) {
        if (!tensors[i].is_output)
            nudge_elements(tensors[i].layout.dtype, count_elements(&tensors[i].layout),
                           tensors[i].whole, seed);
    }
    error_info ignored;
    if (!evaluate(job, &ignored))
        return;
    for (size_t i = first_suspect(job); i < job->part->tensor_count; i++) {
        output_notes *notes = &job->notes[i];
        if (!notes->is_suspect)
            continue;
        void *moved = take_excerpt(&tensors[i], notes->result);
        distance nudged = distance_between(tensors[i].layout.dtype, count_excerpt(&tensors[i]),
                                           moved, notes->expected);
        notes->is_suspect = !distance_is_explained(&notes->device, &nudged);
        free(moved);
    }
}

static void describe(const sample_part *part, const char *symbol, const distance *found,
                     error_info *reason) {
    if (found->not_finite > 0)
        error_set(reason, CODE_DEVICE, "has NaN or infinity where the CPU has none");
    else if (!found->is_float)
        error_set(reason, CODE_DEVICE, "differs from the CPU's in most of its elements");
    else if (found->error > found->size)
        error_set(reason, CODE_DEVICE, "is off from the CPU's by more than its own size");
    else
        error_set(reason, CODE_DEVICE, "is off from the CPU's by %.0f%%",
                  100 * found->error / found->size);
    error_set(reason, CODE_DEVICE, "the output '%s' of part %zu %s", symbol, part->number,
              reason->message);
}

static opinion repeat(repetition *job, error_info *reason) {
    const sample_part *part = job->part;
    for (size_t i = 0; i < part->tensor_count; i++) {
        if (!part->tensors[i].is_output && !check_input(&part->tensors[i], reason))
            return OPINION_BAD_SAMPLE;
    }
    if (!create_program(job, reason) || !bind_ports(job, reason))
        return reason->code == CODE_NO_MEMORY ? OPINION_BAD_SAMPLE : OPINION_IMPOSSIBLE;
    if (!evaluate(job, reason))
        return OPINION_BAD_SAMPLE;
    compare_outputs(job);
    uint32_t seed = 1;
    for (int i = 0; i < NUDGED_RUNS && first_suspect(job) < part->tensor_count; i++)
        excuse_what_a_nudge_explains(job, &seed);
    size_t suspect = first_suspect(job);
    if (suspect == part->tensor_count)
        return OPINION_RIGHT;
    describe(part, part->tensors[suspect].symbol, &job->notes[suspect].device, reason);
    return OPINION_WRONG;
}

static opinion judge_part(repetition job, error_info *reason) {
    const sample_part *part = job.part;
    job.notes = allocate_array(part->tensor_count, sizeof *job.notes);
    opinion result = repeat(&job, reason);
    cpu_unbind(job.binding);
    cpu_program_free(job.program);
    for (size_t i = 0; i < part->tensor_count; i++) {
        free(job.notes[i].result);
        free(job.notes[i].expected);
    }
    free(job.notes);
    return result;
}

opinion opinion_form(engine_sample *sample, uint64_t most_bytes, void (*show_progress)(void),
                     error_info *reason) {
    if (sample->is_void) {
        error_set(reason, CODE_AGAIN, "the eval was not kept");
        return OPINION_BAD_SAMPLE;
    }
    repetition job = {.most_bytes = most_bytes, .show_progress = show_progress};
    opinion result = OPINION_RIGHT;
    for (size_t i = 0; i < sample->part_count && result == OPINION_RIGHT; i++) {
        job.part = &sample->parts[i];
        result = judge_part(job, reason);
    }
    return result;
}
