/* non_maximum_suppression: keeps the best of each cluster of overlapping boxes. */
#include <math.h>

#include "daemon/engine/cpu/ops/compose.h"

typedef struct {
    size_t boxes;
    size_t most;
    float overlap_limit;
    float least_score;
    bool is_per_class;
} suppression;

/* One image's boxes, each a centre and a size, with its best score and the class of that. */
typedef struct {
    const float *boxes;
    const float *scores;
    const int32_t *classes;
} detections;

static float shared_length(const float *a, const float *b) {
    float low = fmaxf(a[0] - a[2] / 2, b[0] - b[2] / 2);
    return fmaxf(fminf(a[0] + a[2] / 2, b[0] + b[2] / 2) - low, 0);
}

static bool is_hidden(const suppression *how, const detections *found, size_t box,
                      const int32_t *kept, size_t count) {
    const float *a = found->boxes + 4 * box;
    for (size_t i = 0; i < count; i++) {
        const float *b = found->boxes + 4 * (size_t)kept[i];
        float shared = shared_length(a, b) * shared_length(a + 1, b + 1);
        bool competes = !how->is_per_class || found->classes[box] == found->classes[kept[i]];
        if (competes && shared / (a[2] * a[3] + b[2] * b[3] - shared) > how->overlap_limit)
            return true;
    }
    return false;
}

/* A task is one image. As in Core ML, its best box stays whatever its score. */
static void suppress(const kernel_call *call) {
    const suppression *how = call->parameters;
    for (size_t image = call->first; image < call->end; image++) {
        size_t first = image * how->boxes;
        detections found = {(const float *)call->inputs[0] + 4 * first,
                            (const float *)call->inputs[1] + first,
                            (const int32_t *)call->inputs[2] + first};
        const int32_t *order = (const int32_t *)call->inputs[3] + first;
        int32_t *kept = (int32_t *)call->outputs[0] + image * how->most;
        size_t count = 0;
        for (size_t i = 0; i < how->boxes && count < how->most; i++) {
            size_t box = (size_t)order[i];
            if (i == 0 || (!(found.scores[box] < how->least_score) &&
                           !is_hidden(how, &found, box, kept, count)))
                kept[count++] = order[i];
        }
        ((int32_t *)call->outputs[1])[image] = (int32_t)count;
        while (count < how->most)
            kept[count++] = -1;
    }
}

/* From ios17 the boxes run along the last axis. This turns such a tensor either way. */
static const cpu_tensor *turned(op_context *op, const char *name, const cpu_tensor *x) {
    op_require_rank(op, name, x, 3, 3);
    return op_opset(op) >= 17 ? op_swap_axes(op, x, 1, 2) : x;
}

static void give_kept(op_context *op, const cpu_tensor *x, const cpu_tensor *kept) {
    cpu_shape shape = SHAPE(op, kept->shape.dims[0], kept->shape.dims[1], x->shape.dims[2]);
    kept = op_reshape(op, op_stretch(op, kept, 1, shape.dims[2]), &shape);
    op_result(op, turned(op, "boxes", op_gather_along(op, x, kept, 1)));
}

static void plan_suppression(op_context *op) {
    const cpu_tensor *boxes = turned(op, "boxes", op_floats(op, "boxes"));
    const cpu_tensor *scores = turned(op, "scores", op_floats(op, "scores"));
    size_t images = scores->shape.dims[0];
    op_input(op, "iou_threshold");
    suppression how = {scores->shape.dims[1], op_positive(op, "max_boxes"),
                       op_number(op, "iou_threshold"), op_number(op, "score_threshold"),
                       op_flag(op, "per_class_suppression")};
    cpu_shape shape = SHAPE(op, images, how.boxes, 4);
    op_require_shape(op, "boxes", boxes, &shape);
    const cpu_tensor *classes = op_rank(op, scores, 2, 1, false);
    const cpu_tensor *best = op_gather_along(op, scores, classes, 2);
    const cpu_tensor *order = op_rank(op, best, 1, how.boxes, false);
    shape = SHAPE(op, images, how.most);
    const cpu_tensor *kept = op_tensor(op, MIL_INT32, &shape);
    const cpu_tensor *counts = op_tensor(op, MIL_INT32, &(cpu_shape){1, {images}});
    op_add_step(op, &(op_step){suppress, PARAMETERS(how), .inputs = {boxes, best, classes, order},
                               .outputs = {kept, counts}, .tasks = images,
                               .cost = kept->count * (how.boxes + 1)});
    give_kept(op, boxes, kept);
    give_kept(op, scores, kept);
    op_result(op, kept);
    if (op_opset(op) < 17)
        op_result(op, counts);
}

const op_row suppression_ops[] = {
    {"non_maximum_suppression", plan_suppression, .only_moves = true},
    {0},
};
