/* The shapes that a package's flexible inputs take, which only its description holds. Shapes of
 * another rank than the program's input are passed over. */
#include <string.h>

#include "daemon/import/read/description.h"
#include "daemon/import/read/package_reader.h"

/* The program sees an image as [1, channels, height, width]. */
enum {
    IMAGE_RANK = 4
};

static int64_t *add_listed(mil_arena *arena, mil_flexibility *out, size_t rank) {
    int64_t *shape = arena_allocate(arena, rank, sizeof *shape);
    ARENA_APPEND(arena, out->listed, out->listed_count, shape);
    return shape;
}

static void read_array(mil_arena *arena, const Coreml__Array *array, size_t rank,
                       mil_flexibility *out) {
    out->has_default = array->n_shape == rank;
    if (out->has_default)
        memcpy(out->default_shape, array->shape, rank * sizeof *array->shape);
    out->has_range = array->ranges && array->ranges->n_axes == rank;
    for (size_t axis = 0; out->has_range && axis < rank; axis++) {
        out->low[axis] = array->ranges->axes[axis]->low;
        out->high[axis] = array->ranges->axes[axis]->high;
    }
    for (size_t i = 0; array->listed && i < array->listed->n_shapes; i++) {
        const Coreml__Array__Shape *shape = array->listed->shapes[i];
        if (shape->n_sizes == rank)
            memcpy(add_listed(arena, out, rank), shape->sizes, rank * sizeof *shape->sizes);
    }
}

static void set_image_shape(int64_t *out, const Coreml__Image *image, int64_t height,
                            int64_t width) {
    out[0] = 1;
    out[1] = image->color_space == COLOR_RGB || image->color_space == COLOR_BGR ? 3 : 1;
    out[2] = height;
    out[3] = width;
}

static void read_image(mil_arena *arena, const Coreml__Image *image, mil_flexibility *out) {
    out->has_default = true;
    set_image_shape(out->default_shape, image, image->height, image->width);
    const Coreml__Image__Ranges *ranges = image->ranges;
    if (ranges && ranges->height && ranges->width) {
        out->has_range = true;
        set_image_shape(out->low, image, ranges->height->low, ranges->width->low);
        set_image_shape(out->high, image, ranges->height->high, ranges->width->high);
    }
    for (size_t i = 0; image->listed && i < image->listed->n_sizes; i++) {
        const Coreml__Image__Size *size = image->listed->sizes[i];
        set_image_shape(add_listed(arena, out, IMAGE_RANK), image, size->height, size->width);
    }
}

static void read_features(package_reader *reader, Coreml__Feature *const *features, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *name = features[i]->name;
        const Coreml__FeatureType *type = features[i]->type;
        const mil_variable *input = scope_find(&reader->scope, name, strlen(name));
        if (!input || !type || mil_type_is_fixed(&input->type))
            continue;
        /* A function's inputs are its first variables, so the index is the input's place. */
        mil_flexibility *flexibility = mil_flexibility_of(&reader->builder, input->index);
        if (type->array)
            read_array(reader->arena, type->array, input->type.rank, flexibility);
        else if (type->image && input->type.rank == IMAGE_RANK)
            read_image(reader->arena, type->image, flexibility);
    }
}

void package_read_flexibility(package_reader *reader, const Coreml__Description *description) {
    Coreml__FunctionDescription own = description_of(description, reader->builder.function->name);
    read_features(reader, own.inputs, own.n_inputs);
}
