#include "client/cli/machine/synthetic.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/cli/support/element.h"
#include "client/cli/support/memory.h"
#include "client/cli/support/observer.h"
#include "proto/base/half.h"

#define WEIGHTS_PATH "@model_path/weights/weight.bin"

enum {
    MOST_BLOBS = 16 /* The ANE's compiler is reported to refuse more, so deep chains reuse them. */
};

static const char preamble[] =
    "program(1.3)\n"
    "[buildInfo = dict<string, string>({{\"coremlc-component-MIL\", \"3510.2.1\"}, "
    "{\"coremlc-version\", \"3505.4.1\"}, {\"coremltools-version\", \"9.0\"}})]\n{\n";

/* The largest weight for which a layer keeps its input's variance. */
static double weight_range(synthetic_shape shape) {
    return sqrt(3.0 / shape.channels);
}

static aneb_status add_blob(aneb_weights *weights, synthetic_shape shape, uint64_t *seed,
                            uint64_t *offset) {
    aneb_dtype dtype = shape.kind == LAYER_CONV_INT8 ? ANEB_INT8 : ANEB_FLOAT16;
    size_t count = (size_t)shape.channels * (size_t)shape.channels;
    double range = weight_range(shape);
    void *data = allocate_array(count, aneb_dtype_size(dtype));
    for (size_t i = 0; i < count; i++) {
        if (dtype == ANEB_INT8)
            ((int8_t *)data)[i] = (int8_t)(INT8_MAX * random_signed(seed));
        else
            ((uint16_t *)data)[i] = half_from_double(range * random_signed(seed));
    }
    aneb_status status =
        aneb_weights_add(weights, dtype, data, count * aneb_dtype_size(dtype), offset);
    free(data);
    return status;
}

static void write_constant(FILE *out, const char *name, const char *type, const char *value) {
    fprintf(out, "    %s %s = const()[name = string(\"%s\"), val = %s(%s)];\n", type, name, name,
            type, value);
}

/* Only those that the layers use: the compiler is reported to refuse dead code. */
static void write_settings(FILE *out, synthetic_shape shape) {
    if (shape.kind == LAYER_MATMUL) {
        write_constant(out, "no", "bool", "false");
        return;
    }
    write_constant(out, "unit", "tensor<int32, [2]>", "[1, 1]");
    write_constant(out, "none", "tensor<int32, [4]>", "[0, 0, 0, 0]");
    write_constant(out, "valid", "string", "\"valid\"");
    write_constant(out, "one", "int32", "1");
    if (shape.kind == LAYER_CONV_INT8 && shape.layers > 1) {
        write_constant(out, "step", "fp16", "0x1p-5");
        write_constant(out, "narrow", "string", "\"int8\"");
    }
}

static void write_weight(FILE *out, synthetic_shape shape, int index, uint64_t offset) {
    char sizes[48];
    snprintf(sizes, sizeof sizes, shape.kind == LAYER_MATMUL ? "[1, 1, %d, %d]" : "[%d, %d, 1, 1]",
             shape.channels, shape.channels);
    char blob[128];
    snprintf(blob, sizeof blob,
             "BLOBFILE(path = string(\"" WEIGHTS_PATH "\"), offset = uint64(%" PRIu64 "))", offset);
    fprintf(out, "    tensor<fp16, %s> w%d = ", sizes, index);
    if (shape.kind != LAYER_CONV_INT8) {
        fprintf(out, "const()[name = string(\"w%d\"), val = tensor<fp16, %s>(%s)];\n", index, sizes,
                blob);
        return;
    }
    fprintf(out,
            "constexpr_affine_dequantize()[axis = int32(0), name = string(\"w%d\"), quantized_data "
            "= tensor<int8, %s>(%s), scale = fp16(%a), zero_point = int8(0)];\n",
            index, sizes, blob, half_to_float(half_from_double(weight_range(shape) / INT8_MAX)));
}

/* Takes x<layer>, and gives x<layer + 1>. */
static void write_layer(FILE *out, synthetic_shape shape, const char *sizes, int layer) {
    bool requantizes = shape.kind == LAYER_CONV_INT8 && layer > 0;
    if (requantizes) {
        fprintf(out,
                "    tensor<int8, %s> q%d = quantize(input = x%d, output_dtype = narrow, "
                "scale = step)[name = string(\"q%d\")];\n"
                "    tensor<fp16, %s> d%d = dequantize(input = q%d, scale = step)"
                "[name = string(\"d%d\")];\n",
                sizes, layer, layer, layer, sizes, layer, layer, layer);
    }
    fprintf(out, "    tensor<fp16, %s> x%d = ", sizes, layer + 1);
    if (shape.kind == LAYER_MATMUL) {
        fprintf(out, "matmul(transpose_x = no, transpose_y = no, x = w%d, y = x%d)",
                layer % MOST_BLOBS, layer);
    } else {
        fprintf(out,
                "conv(dilations = unit, groups = one, pad = none, pad_type = valid, "
                "strides = unit, weight = w%d, x = %c%d)",
                layer % MOST_BLOBS, requantizes ? 'd' : 'x', layer);
    }
    fprintf(out, "[name = string(\"x%d\")];\n", layer + 1);
}

static aneb_status write_program(FILE *out, aneb_weights *weights, synthetic_shape shape,
                                 uint64_t seed) {
    char sizes[48];
    snprintf(sizes, sizeof sizes, shape.kind == LAYER_MATMUL ? "[1, 1, %d, %d]" : "[1, %d, 1, %d]",
             shape.channels, shape.columns);
    fprintf(out, "%s  func main<ios18>(tensor<fp16, %s> x0) {\n", preamble, sizes);
    write_settings(out, shape);
    for (int i = 0; i < shape.layers && i < MOST_BLOBS; i++) {
        uint64_t offset;
        aneb_status status = add_blob(weights, shape, &seed, &offset);
        if (status != ANEB_OK)
            return status;
        write_weight(out, shape, i, offset);
    }
    for (int layer = 0; layer < shape.layers; layer++)
        write_layer(out, shape, sizes, layer);
    fprintf(out, "  } -> (x%d);\n}\n", shape.layers);
    return ANEB_OK;
}

bool synthetic_create(synthetic_program *program, synthetic_shape shape, uint64_t seed,
                      error_info *error) {
    *program = (synthetic_program){0};
    if (!library_ok(aneb_weights_create(&program->weights), error))
        return false;
    size_t bytes = 0;
    FILE *out = require_memory(open_memstream(&program->text, &bytes));
    aneb_status status = write_program(out, program->weights, shape, seed);
    fclose(out);
    if (status == ANEB_OK) {
        status = aneb_source_from_memory(ANEB_FORMAT_MIL, program->text, bytes, "aneb-profile",
                                         &program->source);
    }
    const void *data = aneb_weights_data(program->weights, &bytes);
    if (status == ANEB_OK)
        status = aneb_source_add_file(program->source, WEIGHTS_PATH, data, bytes);
    return library_ok(status, error);
}

void synthetic_free(synthetic_program *program) {
    aneb_source_free(program->source);
    aneb_weights_free(program->weights);
    free(program->text);
}

double synthetic_operations(synthetic_shape shape) {
    return 2.0 * shape.channels * shape.channels * shape.columns * shape.layers;
}
