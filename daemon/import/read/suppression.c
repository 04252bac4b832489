#include "daemon/import/read/suppression.h"

#include <string.h>

#include "daemon/import/read/description.h"

enum {
    FIRST_OPSET_WITH_BOXES_LAST = 17,
    UNBOUNDED = -1
};

/* How many rows the outputs have. Fewer boxes than `low` are padded with zeros. */
typedef struct {
    int64_t low;
    int64_t high;
} row_bounds;

typedef struct {
    package_reader *reader;
    mil_block body;
    mil_variable *boxes;  /* [boxes, 4]: the centre's x and y, the width and the height. */
    mil_variable *scores; /* [boxes, classes] */
    mil_variable *overlap_threshold;
    mil_variable *confidence_threshold;
} suppression;

static mil_type any_shape(mil_dtype dtype, size_t rank) {
    mil_type type = {.dtype = dtype, .rank = rank};
    for (size_t axis = 0; axis < rank; axis++)
        type.shape[axis] = MIL_UNKNOWN;
    return type;
}

static mil_variable *scalar(package_reader *reader, mil_dtype dtype, double number) {
    void *data;
    mil_value *value = mil_tensor_new(reader->builder.program, &(mil_type){.dtype = dtype}, &data);
    if (mil_dtype_is_float(dtype))
        mil_element_set_number(dtype, data, 0, number);
    else
        mil_element_set_integer(dtype, data, 0, (uint64_t)number);
    return mil_inline_new(&reader->builder, value);
}

static mil_variable *vector(package_reader *reader, const int32_t *elements, size_t count) {
    void *data;
    mil_type type = {.dtype = MIL_INT32, .rank = 1, .shape = {(int64_t)count}};
    mil_value *value = mil_tensor_new(reader->builder.program, &type, &data);
    memcpy(data, elements, count * sizeof *elements);
    return mil_inline_new(&reader->builder, value);
}

#define INTEGERS(job, ...)                                                                         \
    vector((job)->reader, (int32_t[]){__VA_ARGS__},                                                \
           sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t))

static mil_variable *emit(suppression *job, const char *operation, mil_dtype dtype, size_t rank,
                          const stage_operand *operands) {
    return stage_emit(job->reader, &job->body, operation, "suppression", any_shape(dtype, rank),
                      operands);
}

static bool has_boxes_last(const suppression *job) {
    return job->reader->builder.function->opset_version >= FIRST_OPSET_WITH_BOXES_LAST;
}

/* MIL's op takes a batch of images, and from ios17 has the boxes along the last axis. */
static mil_variable *to_batch(suppression *job, mil_variable *rows) {
    if (has_boxes_last(job))
        rows =
            emit(job, "transpose", MIL_FP32, 2, GIVEN({"x", rows}, {"perm", INTEGERS(job, 1, 0)}));
    return emit(job, "expand_dims", MIL_FP32, 3, GIVEN({"x", rows}, {"axes", INTEGERS(job, 0)}));
}

static mil_variable *from_batch(suppression *job, mil_variable *batch) {
    mil_variable *rows =
        emit(job, "squeeze", MIL_FP32, 2, GIVEN({"x", batch}, {"axes", INTEGERS(job, 0)}));
    if (!has_boxes_last(job))
        return rows;
    return emit(job, "transpose", MIL_FP32, 2, GIVEN({"x", rows}, {"perm", INTEGERS(job, 1, 0)}));
}

/* With no upper bound, every box may stay. Their number becomes a constant with the shapes. */
static mil_variable *most_rows(suppression *job, row_bounds bounds) {
    if (bounds.high != UNBOUNDED)
        return scalar(job->reader, MIL_INT32, (double)bounds.high);
    mil_variable *shape = emit(job, "shape", MIL_INT32, 1, GIVEN({"x", job->boxes}));
    mil_variable *count =
        emit(job, "slice_by_size", MIL_INT32, 1,
             GIVEN({"x", shape}, {"begin", INTEGERS(job, 0)}, {"size", INTEGERS(job, 1)}));
    count = emit(job, "squeeze", MIL_INT32, 0, GIVEN({"x", count}));
    return emit(job, "maximum", MIL_INT32, 0,
                GIVEN({"x", count}, {"y", scalar(job->reader, MIL_INT32, (double)bounds.low)}));
}

/* Leaves the best boxes first in `boxes` and `scores`, and returns which rows hold one, as a column
 * of bools. MIL's op keeps the very best whatever its score, which this stage does not. */
static mil_variable *emit_suppression(suppression *job, row_bounds bounds, bool is_per_class) {
    package_reader *reader = job->reader;
    mil_variable *boxes = to_batch(job, job->boxes);
    mil_variable *scores = to_batch(job, job->scores);
    mil_variable *kept = emit(
        job, "non_maximum_suppression", MIL_FP32, 3,
        GIVEN({"boxes", boxes}, {"scores", scores}, {"iou_threshold", job->overlap_threshold},
              {"score_threshold", job->confidence_threshold}, {"max_boxes", most_rows(job, bounds)},
              {"per_class_suppression", scalar(reader, MIL_BOOL, is_per_class)}));
    mil_operation *operation = kept->producer;
    mil_type more[] = {any_shape(MIL_FP32, 3), any_shape(MIL_INT32, 2), any_shape(MIL_INT32, 1)};
    for (size_t i = 0; i < (has_boxes_last(job) ? 2 : 3); i++)
        mil_add_output(&reader->builder, operation,
                       mil_variable_new(&reader->builder, kept->name, &more[i]));
    job->boxes = from_batch(job, kept);
    job->scores = from_batch(job, operation->outputs[1]);
    mil_variable *places = emit(job, "transpose", MIL_INT32, 2,
                                GIVEN({"x", operation->outputs[2]}, {"perm", INTEGERS(job, 1, 0)}));
    mil_variable *is_used = emit(job, "greater_equal", MIL_BOOL, 2,
                                 GIVEN({"x", places}, {"y", scalar(reader, MIL_INT32, 0)}));
    mil_variable *best = emit(job, "reduce_max", MIL_FP32, 2,
                              GIVEN({"x", job->scores}, {"axes", INTEGERS(job, 1)},
                                    {"keep_dims", scalar(reader, MIL_BOOL, true)}));
    mil_variable *is_confident = emit(job, "greater_equal", MIL_BOOL, 2,
                                      GIVEN({"x", best}, {"y", job->confidence_threshold}));
    return emit(job, "logical_and", MIL_BOOL, 2, GIVEN({"x", is_used}, {"y", is_confident}));
}

/* The `size` of a slice that has the rows in use, at least `low` of them, and all columns. */
static mil_variable *emit_size(suppression *job, mil_variable *is_kept, int64_t low) {
    mil_variable *ones = stage_cast(job->reader, &job->body, is_kept, MIL_INT32);
    mil_variable *count =
        emit(job, "reduce_sum", MIL_INT32, 1, GIVEN({"x", ones}, {"axes", INTEGERS(job, 0)}));
    count = emit(job, "maximum", MIL_INT32, 1,
                 GIVEN({"x", count}, {"y", scalar(job->reader, MIL_INT32, (double)low)}));
    mil_variable *size =
        emit(job, "concat", MIL_INT32, 1,
             GIVEN({"values", count}, {"axis", scalar(job->reader, MIL_INT32, 0)}));
    mil_bind(&job->reader->builder, &size->producer->arguments[0], INTEGERS(job, -1));
    return size;
}

/* `size` is NULL if the number of rows is fixed. */
static bool give_output(suppression *job, const char *name, mil_variable *rows,
                        mil_variable *is_kept, mil_variable *size, name_table *values) {
    mil_variable *named;
    if (!package_new_variable(job->reader, name, &rows->type, &named))
        return false;
    rows = emit(job, "select", MIL_FP32, 2,
                GIVEN({"cond", is_kept}, {"a", rows}, {"b", scalar(job->reader, MIL_FP32, 0)}));
    if (size)
        rows = emit(job, "slice_by_size", MIL_FP32, 2,
                    GIVEN({"x", rows}, {"begin", INTEGERS(job, 0, 0)}, {"size", size}));
    rows->name = named->name;
    *names_slot(values, rows->name) = rows;
    return true;
}

static const Coreml__Array *find_array(Coreml__Feature *const *features, size_t count,
                                       const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(features[i]->name, name) == 0 && features[i]->type)
            return features[i]->type->array;
    }
    return NULL;
}

/* Either output may state the bounds. */
static bool read_bounds(package_reader *reader, const Coreml__Description *description,
                        row_bounds *out) {
    *out = (row_bounds){0, UNBOUNDED};
    for (size_t i = 0; i < description->n_outputs; i++) {
        const Coreml__FeatureType *type = description->outputs[i]->type;
        const Coreml__Array *array = type ? type->array : NULL;
        if (array && array->ranges && array->ranges->n_axes > 0) {
            const Coreml__Range *rows = array->ranges->axes[0];
            out->low = rows->low > out->low ? rows->low : out->low;
            out->high = rows->high < 0 ? out->high : rows->high;
        } else if (array && array->n_shape > 0 && array->shape[0] > 0) {
            *out = (row_bounds){array->shape[0], array->shape[0]};
        }
    }
    bool is_ordered = out->high == UNBOUNDED || (out->high > 0 && out->low <= out->high);
    return (is_ordered && out->low <= INT32_MAX && out->high <= INT32_MAX) ||
           PACKAGE_FAIL(reader, CODE_INVALID_MODEL,
                        "the suppression stage cannot give from %lld to %lld boxes; correct the "
                        "shapes of its outputs",
                        (long long)out->low, (long long)out->high);
}

/* The declared shape counts only where no earlier stage has given the rows a type. */
static bool take_rows(pipeline_reader *pipeline, const Coreml__Description *description,
                      const name_table *values, const char *name, mil_variable **out) {
    mil_type wanted = any_shape(MIL_FP32, 2);
    const Coreml__Array *array = find_array(description->inputs, description->n_inputs, name);
    if (!stage_find(pipeline->reader, values, name, out))
        return false;
    if (mil_type_equal(&(*out)->type, &UNTYPED) && array && array->n_shape == wanted.rank &&
        !array->ranges && !array->listed)
        memcpy(wanted.shape, array->shape, wanted.rank * sizeof *array->shape);
    if (!mil_type_is_bounded(&wanted))
        wanted = any_shape(MIL_FP32, 2);
    return stage_take(pipeline, values, name, &wanted, out);
}

/* An input may override a threshold. It is optional, whether or not the model says so. */
static bool take_threshold(pipeline_reader *pipeline, const name_table *values, const char *name,
                           double stated, mil_variable **out) {
    const mil_function *function = pipeline->reader->builder.function;
    const mil_variable *input = names_find(values, name, strlen(name));
    if (!input) {
        *out = scalar(pipeline->reader, MIL_FP32, stated);
        return true;
    }
    /* A function's inputs are its first variables, and a pipeline's are its declared ones. */
    if (input->index < function->interface.inputs.count) {
        function->interface.inputs.features[input->index].is_optional = true;
        function->interface.inputs.features[input->index].default_value = stated;
    }
    return stage_take(pipeline, values, name, &(mil_type){.dtype = MIL_FP32}, out);
}

static void read_labels(mil_builder *builder, const Coreml__Suppression *given) {
    mil_value *labels = labels_new(builder->program);
    for (size_t i = 0; given->text_labels && i < given->text_labels->n_values; i++) {
        const char *text = given->text_labels->values[i];
        labels_add_text(builder->program, labels, text, strlen(text));
    }
    for (size_t i = 0; given->number_labels && i < given->number_labels->n_values; i++)
        labels_add_number(builder->program, labels, given->number_labels->values[i]);
    builder->function->interface.labels = labels;
}

bool suppression_read(pipeline_reader *pipeline, const Coreml__Model *stage, name_table *values) {
    package_reader *reader = pipeline->reader;
    const Coreml__Suppression *given = stage->suppression;
    suppression job = {.reader = reader};
    row_bounds bounds;
    if (!read_bounds(reader, stage->description, &bounds) ||
        !take_rows(pipeline, stage->description, values, given->coordinates_input, &job.boxes) ||
        !take_rows(pipeline, stage->description, values, given->confidence_input, &job.scores) ||
        !take_threshold(pipeline, values, given->overlap_threshold_input, given->overlap_threshold,
                        &job.overlap_threshold) ||
        !take_threshold(pipeline, values, given->confidence_threshold_input,
                        given->confidence_threshold, &job.confidence_threshold))
        return false;
    read_labels(&reader->builder, given);
    mil_variable *is_kept =
        emit_suppression(&job, bounds, given->pick_top && given->pick_top->per_class);
    mil_variable *size = bounds.low == bounds.high ? NULL : emit_size(&job, is_kept, bounds.low);
    if (!give_output(&job, given->coordinates_output, job.boxes, is_kept, size, values) ||
        !give_output(&job, given->confidence_output, job.scores, is_kept, size, values))
        return false;
    stage_append(pipeline, &job.body, reader->builder.function->opset);
    return true;
}
