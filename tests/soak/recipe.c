#include "tests/soak/recipe.h"

#include <stdio.h>
#include <string.h>

#define TENSOR "tensor<fp16, [1, 8, 1, 32]>"
#define KERNEL "tensor<fp16, [8, 8, 1, 1]>"
#define WEIGHT_FILE "weights/turn.bin"

/* None of this changes a whole number. Adding zeros is enough work to be worth a part on the ANE,
 * and the ANE cannot do the rest. */
static const char idle_work[] =
    "    tensor<fp16, [1024, 8, 1, 1]> up = fill(shape = tensor<int32, [4]>([1024, 8, 1, 1]), "
    "value = fp16(0));\n"
    "    tensor<fp16, [8, 1024, 1, 1]> down = fill(shape = tensor<int32, [4]>([8, 1024, 1, 1]), "
    "value = fp16(0));\n"
    "    tensor<fp16, [1, 1024, 1, 32]> wide = conv(x = x, weight = up);\n"
    "    tensor<fp16, [1, 8, 1, 32]> zero = conv(x = wide, weight = down);\n"
    "    tensor<fp16, [1, 8, 1, 32]> total = add(x = sum, y = zero);\n"
    "    tensor<int32, [1, 8, 1, 32]> whole = cast(x = total, dtype = string(\"int32\"));\n"
    "    tensor<int32, [1, 8, 1, 32]> same = floor_div(x = whole, y = int32(1));\n"
    "    tensor<fp16, [1, 8, 1, 32]> y = cast(x = same, dtype = string(\"fp16\"));\n";

enum {
    FLOAT16_ONE = 0x3c00,
    SPLIT_AMOUNT = 4, /* Programs that add this are split between the devices, if they may be. */
};

static aneb_status write_weights(recipe *out, unsigned turn, uint64_t *offset) {
    uint16_t kernel[RECIPE_CHANNELS][RECIPE_CHANNELS] = {0};
    for (unsigned channel = 0; channel < RECIPE_CHANNELS; channel++)
        kernel[channel][(channel + turn) % RECIPE_CHANNELS] = FLOAT16_ONE;
    aneb_status status = aneb_weights_create(&out->weights);
    return status ? status
                  : aneb_weights_add(out->weights, ANEB_FLOAT16, kernel, sizeof kernel, offset);
}

aneb_status recipe_write(recipe *out, effect change, unsigned edition) {
    *out = (recipe){0};
    uint64_t offset;
    aneb_status status = write_weights(out, change.turn, &offset);
    if (status != ANEB_OK)
        return status;
    bool is_split = change.amount == SPLIT_AMOUNT;
    snprintf(out->text, sizeof out->text,
             "program(1.3)\n{\n  func main<ios18>(" TENSOR " x) {\n"
             "    " KERNEL " w = const()[val = " KERNEL "(BLOBFILE(path = "
             "string(\"@model_path/" WEIGHT_FILE "\"), offset = uint64(%u)))];\n"
             "    " TENSOR " turned_%u = conv(x = x, weight = w);\n"
             "    " TENSOR " %s = add(x = turned_%u, y = fp16(%u));\n%s  } -> (y);\n}\n",
             (unsigned)offset, edition, is_split ? "sum" : "y", edition, change.amount,
             is_split ? idle_work : "");
    size_t bytes;
    const void *weights = aneb_weights_data(out->weights, &bytes);
    status = aneb_source_from_memory(ANEB_FORMAT_MIL, out->text, strlen(out->text), "recipe",
                                     &out->source);
    return status ? status : aneb_source_add_file(out->source, WEIGHT_FILE, weights, bytes);
}

void recipe_free(recipe *written) {
    aneb_source_free(written->source);
    aneb_weights_free(written->weights);
}

int effect_mismatch(effect change, const float *before, const float *after) {
    for (int i = 0; i < RECIPE_ELEMENTS; i++) {
        float turned = before[(i + change.turn * RECIPE_WIDTH) % RECIPE_ELEMENTS];
        if (after[i] != turned + (float)change.amount)
            return i;
    }
    return -1;
}
