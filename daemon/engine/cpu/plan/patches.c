#include "daemon/engine/cpu/plan/patches.h"

#include <string.h>

#include "daemon/engine/cpu/plan/graph.h"

enum {
    MOST_PATCHES = 1024,          /* Each read looks at them all. */
    LEAST_UNREAD_ELEMENTS = 4096, /* For a slice of a port without patches to be read apart. */
    ELEMENTS_PER_NANOSECOND = 3
};

/* Boxes are all in the axes of the port. */
typedef struct patch {
    cpu_box box;
    const cpu_tensor *offset;
    const cpu_tensor *update;
    const struct patch *earlier;
} patch;

typedef struct port_part {
    const cpu_tensor *port;
    map_kernel *load;
    map_kernel *store;
    cpu_box window; /* What the tensor holds of it. */
    const patch *latest;
    size_t patch_count;
} port_part;

/* The step's inputs are the port, the window's offset, and each patch's update and offset. */
typedef struct {
    cpu_box whole;
    size_t element_size;
    map_kernel *convert;
    cpu_box window;
    size_t task_axis; /* Of the window. */
    size_t patch_count;
    const cpu_box *patches;
} patching;

/* Memory that holds the elements of a box, densely. */
typedef struct {
    char *data;
    size_t element_size;
    const cpu_box *box;
} held_box;

static cpu_view view_within(const cpu_box *part, const cpu_box *whole) {
    cpu_view view = view_dense(&whole->shape);
    view.shape = part->shape;
    for (size_t axis = 0; axis < part->shape.rank; axis++)
        view.offset += (ptrdiff_t)(part->starts[axis] - whole->starts[axis]) * view.strides[axis];
    return view;
}

static void copy_box(const cpu_box *part, held_box to, held_box from, map_kernel *convert) {
    size_t run = 1;
    for (size_t axis = part->shape.rank; axis-- > 0;) {
        size_t size = part->shape.dims[axis];
        run *= size;
        if (size != to.box->shape.dims[axis] || size != from.box->shape.dims[axis])
            break;
    }
    cpu_view target = view_within(part, to.box);
    cpu_view source = view_within(part, from.box);
    for (size_t done = 0, count = shape_count(&part->shape); done < count; done += run) {
        const void *in[MAP_MAX_INPUTS] = {from.data +
                                          (size_t)view_locate(&source, done) * from.element_size};
        convert(run, to.data + (size_t)view_locate(&target, done) * to.element_size, in);
    }
}

/* False if they have nothing in common. */
static bool intersect(const cpu_box *first, const cpu_box *second, cpu_box *out) {
    out->shape.rank = first->shape.rank;
    for (size_t axis = 0; axis < first->shape.rank; axis++) {
        size_t start = larger(first->starts[axis], second->starts[axis]);
        size_t end = smaller(first->starts[axis] + first->shape.dims[axis],
                             second->starts[axis] + second->shape.dims[axis]);
        if (end <= start)
            return false;
        out->starts[axis] = start;
        out->shape.dims[axis] = end - start;
    }
    return true;
}

static cpu_box moved(const patching *how, cpu_box box, const int32_t *offset) {
    size_t rest = offset ? (size_t)*offset : 0;
    for (size_t axis = box.shape.rank; rest && axis-- > 0;) {
        box.starts[axis] += rest % how->whole.shape.dims[axis];
        rest /= how->whole.shape.dims[axis];
    }
    return box;
}

static void apply_patches(const kernel_call *call, const cpu_box *part, held_box to,
                          map_kernel *convert) {
    const patching *how = call->parameters;
    for (size_t i = 0; i < how->patch_count; i++) {
        cpu_box box = moved(how, how->patches[i], call->inputs[2 * i + 3]);
        held_box update = {(char *)call->inputs[2 * i + 2], sizeof(cpu_word), &box};
        cpu_box common = {0};
        if (intersect(part, &box, &common))
            copy_box(&common, to, update, convert);
    }
}

static void read_window(const kernel_call *call) {
    const patching *how = call->parameters;
    cpu_box window = moved(how, how->window, call->inputs[1]);
    cpu_box share = window;
    share.starts[how->task_axis] += call->first;
    share.shape.dims[how->task_axis] = call->end - call->first;
    held_box out = {call->outputs[0], sizeof(cpu_word), &window};
    copy_box(&share, out, (held_box){(char *)call->inputs[0], how->element_size, &how->whole},
             how->convert);
    apply_patches(call, &share, out, map_of(MAP_MOVE));
}

static void store_patches(const kernel_call *call) {
    const patching *how = call->parameters;
    if (call->outputs[0] != call->inputs[0])
        memcpy(call->outputs[0], call->inputs[0],
               shape_count(&how->whole.shape) * how->element_size);
    apply_patches(call, &how->whole, (held_box){call->outputs[0], how->element_size, &how->whole},
                  how->convert);
}

static void note(op_context *op, const cpu_tensor *x, const port_part *part) {
    port_part *kept = arena_allocate(&op->graph->arena, 1, sizeof *kept);
    *kept = *part;
    x->storage->part = kept;
}

void op_note_port(op_context *op, const cpu_tensor *x, const cpu_tensor *port, map_kernel *load,
                  map_kernel *store) {
    /* A patch of narrower integers could hold what the port cannot. */
    if (op_will_run(op) && x->count > 1 && (tensor_is_float(x) || x->dtype == MIL_INT32))
        note(op, x, &(port_part){port, load, store, {port->shape}});
}

/* Puts a box of x into the port's axes. False unless x has its window's shape, but for axes of 1.
 */
static bool place_box(const cpu_tensor *x, const cpu_box *box, cpu_box *out) {
    const port_part *part = x->storage->part;
    if (!part || x->dtype != part->port->dtype)
        return false;
    *out = part->window;
    size_t own = 0;
    for (size_t axis = 0; axis < out->shape.rank; axis++) {
        if (out->shape.dims[axis] == 1)
            continue;
        while (x->shape.dims[own] == 1)
            own++;
        if (x->shape.dims[own] != out->shape.dims[axis])
            return false;
        out->starts[axis] += box->starts[own];
        out->shape.dims[axis] = box->shape.dims[own++];
    }
    return shape_count(&box->shape) > 0;
}

static bool is_whole(const cpu_tensor *x) {
    return x->count == x->storage->part->port->count;
}

void op_note_patch(op_context *op, const cpu_tensor *out, const cpu_tensor *x, const cpu_box *box,
                   const cpu_tensor *offset, const cpu_tensor *update) {
    patch added = {.offset = offset, .update = update};
    /* A variable may have changed by the time that the patch is read. */
    if (!place_box(x, box, &added.box) || !is_whole(x) ||
        x->storage->part->patch_count == MOST_PATCHES || update->storage->kind == STORAGE_VARIABLE)
        return;
    port_part part = *x->storage->part;
    added.earlier = part.latest;
    part.latest = memcpy(arena_allocate(&op->graph->arena, 1, sizeof added), &added, sizeof added);
    part.patch_count++;
    note(op, out, &part);
}

static bool may_touch(const patch *each, const cpu_box *window, const cpu_tensor *offset) {
    cpu_box common;
    return offset || each->offset || intersect(&each->box, window, &common);
}

/* Gives the step the port, and those patches that may touch its window, earliest first. */
static void add_patching(op_context *op, const port_part *part, const cpu_tensor *offset,
                         patching *how, op_step *step) {
    how->whole = (cpu_box){part->port->shape};
    how->element_size = part->port->storage->element_size;
    for (const patch *each = part->latest; each; each = each->earlier)
        how->patch_count += may_touch(each, &how->window, offset);
    size_t place = how->patch_count;
    cpu_box *boxes = op_allocate(op, place, sizeof *boxes);
    step->many_input_count = 2 * place + 2;
    const cpu_tensor **inputs =
        arena_allocate(&op->graph->arena, step->many_input_count, sizeof *inputs);
    for (const patch *each = part->latest; place > 0; each = each->earlier) {
        if (!may_touch(each, &how->window, offset))
            continue;
        boxes[--place] = each->box;
        inputs[2 * place + 2] = each->update;
        inputs[2 * place + 3] = each->offset;
    }
    inputs[0] = part->port;
    inputs[1] = offset;
    how->patches = boxes;
    step->many_inputs = inputs;
    op_add_step(op, step);
}

/* The last axis is cut only if there is no other, so that runs stay long. */
static size_t longest_axis(const cpu_shape *shape) {
    size_t longest = 0;
    for (size_t axis = 1; axis + 1 < shape->rank; axis++)
        longest = shape->dims[axis] > shape->dims[longest] ? axis : longest;
    return longest;
}

const cpu_tensor *op_read_patched(op_context *op, const cpu_tensor *x, const cpu_box *box,
                                  const cpu_tensor *offset) {
    patching how = {0};
    if (!place_box(x, box, &how.window) || (offset && !is_whole(x)))
        return NULL;
    port_part part = *x->storage->part;
    size_t count = shape_count(&box->shape);
    if (!part.latest && part.port->count < larger(4 * count, count + LEAST_UNREAD_ELEMENTS))
        return NULL;
    const cpu_tensor *out = op_tensor(op, x->dtype, &box->shape);
    how.convert = part.load;
    how.task_axis = longest_axis(&how.window.shape);
    add_patching(op, &part, offset, &how,
                 &(op_step){read_window, PARAMETERS(how), .outputs = {out},
                            .tasks = how.window.shape.dims[how.task_axis],
                            .cost = count / ELEMENTS_PER_NANOSECOND + 1});
    part.window = how.window;
    if (!offset)
        note(op, out, &part);
    return out;
}

const cpu_tensor *tensor_patched_port(const cpu_tensor *x) {
    const port_part *part = x->storage->part;
    return part && part->latest && is_whole(x) && x->dtype == part->port->dtype ? part->port : NULL;
}

void op_store_patched(op_context *op, const cpu_tensor *x, const cpu_tensor *port) {
    const port_part *part = x->storage->part;
    patching how = {.convert = part->store, .window = part->window};
    /* The input is about to change, so no map that loads it may join a later output's chain. */
    op->graph->region++;
    add_patching(op, part, NULL, &how,
                 &(op_step){store_patches, PARAMETERS(how), .outputs = {port}});
}
