/* One app of `make demo`: builds a small layer in memory, runs it for two seconds, and checks every
 * answer against plain C. Usage: example_demo APP PRIORITY WEIGHT, with PRIORITY from aneb.h. */
#include <aneb.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    CHANNELS = 256,
    COLUMNS = 256,
    SECONDS = 2
};

static const char program[] =
    "program(1.3) { func main<ios18>(tensor<fp16, [1, 256, 1, 256]> x) {\n"
    "  tensor<fp16, [256, 256, 1, 1]> w = const()[val = tensor<fp16, [256, 256, 1, 1]>(\n"
    "    BLOBFILE(path = string(\"@model_path/w.bin\"), offset = uint64(64)))];\n"
    "  tensor<fp16, [1, 256, 1, 256]> mixed = conv(x = x, weight = w);\n"
    "  tensor<fp16, [1, 256, 1, 256]> y = relu(x = mixed);\n"
    "} -> (y); }\n";

/* Small whole numbers, so that the sums are exact in float16. */
static float w[CHANNELS][CHANNELS];
static float x[CHANNELS][COLUMNS];
static float y[CHANNELS][COLUMNS];

static void check(aneb_status status) {
    if (status == ANEB_OK)
        return;
    fprintf(stderr, "%s\n", aneb_last_error());
    exit(EXIT_FAILURE);
}

/* Every app makes the same bytes, so the daemon compiles them once for all. */
static aneb_model *load_layer(aneb_client *client) {
    static uint16_t halves[CHANNELS * CHANNELS];
    for (int i = 0; i < CHANNELS * CHANNELS; i++)
        w[i / CHANNELS][i % CHANNELS] = (float)(i % 251 % 3 - 1);
    aneb_float16_from_float32(halves, w[0], sizeof halves / sizeof *halves);
    aneb_weights *weights;
    aneb_source *source;
    aneb_model *model;
    uint64_t offset;
    size_t bytes;
    check(aneb_weights_create(&weights));
    check(aneb_weights_add(weights, ANEB_FLOAT16, halves, sizeof halves, &offset));
    const void *file = aneb_weights_data(weights, &bytes);
    check(aneb_source_from_memory(ANEB_FORMAT_MIL, program, sizeof program - 1, "layer", &source));
    check(aneb_source_add_file(source, "w.bin", file, bytes));
    check(aneb_load_source(client, source, NULL, &model));
    aneb_source_free(source);
    aneb_weights_free(weights);
    return model;
}

static bool is_right(int column) {
    for (int row = 0; row < CHANNELS; row++) {
        float sum = 0;
        for (int i = 0; i < CHANNELS; i++)
            sum += w[row][i] * x[i][column];
        if (y[row][column] != (sum > 0 ? sum : 0))
            return false;
    }
    return true;
}

/* Changes one column of the input, and checks that column of the output. */
static bool run_once(aneb_model *model, int column) {
    for (int i = 0; i < CHANNELS; i++)
        x[i][column] = (float)(random() % 7 - 3);
    aneb_input input = {"x", ANEB_FLOAT32, x, sizeof x};
    aneb_output output = {"y", ANEB_FLOAT32, y, sizeof y};
    check(aneb_run(model, &input, 1, &output, 1));
    return is_right(column);
}

int main(int argc, char **argv) {
    if (argc != 4)
        return EXIT_FAILURE;
    aneb_connect_options options = {
        .size = sizeof options,
        .app = argv[1],
        .priority = (aneb_priority)strtol(argv[2], NULL, 10),
        .weight = (uint32_t)strtol(argv[3], NULL, 10),
    };
    aneb_client *client;
    check(aneb_connect(&options, &client));
    aneb_model *model = load_layer(client);
    srandom((unsigned char)argv[1][0]);
    int runs = 0;
    bool right = true;
    for (time_t end = time(NULL) + SECONDS; right && time(NULL) <= end; runs++)
        right = run_once(model, runs % COLUMNS);
    const aneb_model_info *info = aneb_model_get_info(model);
    printf("%-10s %5d evals on %s, %s, %s\n", argv[1], runs,
           info->device == ANEB_DEVICE_ANE ? "ane" : "cpu", right ? "all right" : "the last WRONG",
           info->cached ? "from the cache" : "after compiling for all");
    aneb_model_free(model);
    aneb_disconnect(client);
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
