/* aneb profile: measures a device through the broker, with programs made up for the purpose. */

#include <time.h>
#include <unistd.h>

#include "client/cli/machine/synthetic.h"
#include "client/cli/models/measure.h"
#include "client/cli/models/model.h"
#include "client/cli/models/workload.h"
#include "client/cli/support/interrupt.h"
#include "client/cli/support/observer.h"
#include "client/cli/support/terminal.h"
#include "proto/system/clock.h"

#define DEFAULT_SECONDS 0.5
#define ROW_FORMAT "%-9s %-34s %9s %9s %8s\n"

enum {
    SMALLEST_SIDE = 256,
    LARGEST_SIDE = 4096,
    CHAIN_CHANNELS = 512,
    SHORTEST_CHAIN = 16,
    LONGEST_CHAIN = 64,
    DEEPEST_QUEUE = 127
};

/* The least work that the ANE is sure to take: it may refuse a program without a convolution. */
static const synthetic_shape tiny = {LAYER_CONV, .channels = 64, .columns = 32, .layers = 1};

static const command_option seconds_option = {.name = "seconds",
                                              .value = "S",
                                              .help =
                                                  "How long to evaluate for a row (default: 0.5)",
                                              .least = 0.001,
                                              .most = 3600};
static const command_option largest_option = {.name = "largest",
                                              .value = "N",
                                              .help = "The largest matrix side (default: 4096)",
                                              .least = 32,
                                              .most = 16384,
                                              .whole = true};

typedef struct {
    const command_line *line;
    aneb_client *client;
    aneb_load_options options;
    device_facts device;
    uint64_t seed; /* New each run, so that a first compile is one. */
    json_t *rows;
    size_t failures;
} profiler;

/* One program on the device. */
typedef struct {
    synthetic_shape shape;
    synthetic_program program;
    workload work;
    double load_seconds;
} subject;

static bool load(profiler *state, subject *tried, error_info *error) {
    int64_t start = clock_now();
    aneb_status status =
        aneb_load_source(state->client, tried->program.source, &state->options, &tried->work.model);
    tried->load_seconds = (double)(clock_now() - start) / SECOND;
    return library_ok(status, error) &&
           workload_bind(&tried->work, state->client, WORKLOAD_FOR_SPEED, error);
}

static bool start_subject(profiler *state, subject *tried, error_info *error) {
    return synthetic_create(&tried->program, tried->shape, state->seed++, error) &&
           load(state, tried, error);
}

static void remove_from_cache(aneb_client *client, const char *id) {
    Aneb__CacheCommand order = ANEB__CACHE_COMMAND__INIT;
    order.action = ANEB__CACHE_ACTION__CACHE_ACTION_REMOVE;
    order.program_id = (char *)id;
    Aneb__Request request = ANEB__REQUEST__INIT;
    request.body_case = ANEB__REQUEST__BODY_CACHE;
    request.cache = &order;
    error_info ignored;
    json_decref(observer_ask(client, &request, &ignored));
}

/* The program will never be used again, so it leaves the cache, even if the device refused it. */
static void end_subject(profiler *state, subject *tried) {
    workload_free(&tried->work);
    const aneb_source *source = tried->program.source;
    aneb_signature *signature = NULL;
    if (source && aneb_describe(state->client, source, &signature) == ANEB_OK)
        remove_from_cache(state->client, signature->program_id);
    aneb_free(signature);
    synthetic_free(&tried->program);
}

/* Rows are printed as they come, since the whole takes a while. */
static void print_row(const json_t *row) {
    const char *test = member_text(row, "test");
    if (json_object_get(row, "error")) {
        printf("%-9s %-34s failed\n", test, member_text(row, "case"));
        print_notice(STYLE_WARNING, "warning", "%s", member_text(row, "error"));
        return;
    }
    short_text rate = {"-"};
    short_text speed = {"-"};
    if (json_object_get(row, "evals_per_second")) {
        double evals = member_number(row, "evals_per_second");
        rate = format_count(evals);
        if (evals < 100)
            snprintf(rate.text, sizeof rate.text, "%.3g", evals);
        snprintf(speed.text, sizeof speed.text, "%.3f", member_number(row, "tflops"));
    }
    printf(ROW_FORMAT, test, member_text(row, "case"),
           format_seconds(member_number(row, "seconds")).text, rate.text, speed.text);
    fflush(stdout);
}

static void add_row(profiler *state, const char *test, const char *name, synthetic_shape shape,
                    json_t *figures) {
    json_t *row = json_pack("{ss ss si si si}", "test", test, "case", name, "channels",
                            shape.channels, "columns", shape.columns, "layers", shape.layers);
    json_object_update_new(row, figures);
    if (!state->line->json)
        print_row(row);
    json_array_append_new(state->rows, row);
}

static json_t *failure(profiler *state, const error_info *error) {
    state->failures += error->code != CODE_REFUSED; /* A refusal is a finding. */
    return json_pack("{so}", "error", json_text(error->message));
}

static json_t *evaluate(profiler *state, subject *tried, uint32_t depth) {
    workload_make_up_inputs(&tried->work);
    double seconds = option_number(state->line, &seconds_option, DEFAULT_SECONDS);
    measurement figures;
    error_info error;
    if (!library_ok(aneb_eval(tried->work.plan, NULL), &error) || /* To warm up. */
        !measure(state->client, tried->work.plan, depth, seconds, &figures, &error))
        return failure(state, &error);
    double rate = (double)figures.evals / figures.seconds;
    return json_pack("{si sf sf sf}", "depth", (int)depth, "seconds", figures.p50_us / 1e6,
                     "evals_per_second", rate, "tflops",
                     rate * synthetic_operations(tried->shape) / 1e12);
}

static void profile_shape(profiler *state, const char *test, synthetic_shape shape) {
    if (interrupted())
        return;
    char name[64];
    int used =
        snprintf(name, sizeof name, "%d x %d x %d", shape.channels, shape.channels, shape.columns);
    if (shape.layers > 1)
        snprintf(name + used, sizeof name - used, ", %d layers", shape.layers);
    subject tried = {.shape = shape};
    error_info error;
    bool loaded = start_subject(state, &tried, &error);
    add_row(state, test, name, shape, loaded ? evaluate(state, &tried, 1) : failure(state, &error));
    end_subject(state, &tried);
}

static void profile_arithmetic(profiler *state) {
    int largest = (int)option_number(state->line, &largest_option, LARGEST_SIDE);
    int smallest = largest < SMALLEST_SIDE ? largest : SMALLEST_SIDE;
    for (int side = smallest; side <= largest; side *= 2)
        profile_shape(state, "matmul", (synthetic_shape){LAYER_MATMUL, side, side, 1});
    for (int side = smallest; side <= largest; side *= 2)
        profile_shape(state, "conv", (synthetic_shape){LAYER_CONV, side, side, 1});
    int channels = largest < CHAIN_CHANNELS ? largest : CHAIN_CHANNELS;
    for (int layers = SHORTEST_CHAIN; layers <= LONGEST_CHAIN; layers *= 2)
        profile_shape(state, "chain",
                      (synthetic_shape){LAYER_CONV, channels, 2 * channels, layers});
    profile_shape(state, "int8",
                  (synthetic_shape){LAYER_CONV_INT8, channels, 2 * channels, LONGEST_CHAIN});
}

static void profile_compiles(profiler *state) {
    subject tried = {.shape = tiny};
    error_info error;
    bool loaded = start_subject(state, &tried, &error);
    add_row(state, "compile", "first", tiny,
            loaded ? json_pack("{sf}", "seconds", tried.load_seconds) : failure(state, &error));
    if (loaded) {
        workload_free(&tried.work);
        loaded = load(state, &tried, &error);
        add_row(state, "compile", "cached", tiny,
                loaded ? json_pack("{sf}", "seconds", tried.load_seconds) : failure(state, &error));
    }
    end_subject(state, &tried);
}

static void profile_depths(profiler *state, subject *tried) {
    for (uint32_t step = 1; step <= DEEPEST_QUEUE + 1 && !interrupted(); step *= 2) {
        uint32_t depth = step < DEEPEST_QUEUE ? step : DEEPEST_QUEUE;
        char name[32];
        snprintf(name, sizeof name, "%u in flight", depth);
        add_row(state, "depth", name, tiny, evaluate(state, tried, depth));
    }
}

/* The first program settles what `auto` means, and pays for starting the worker. */
static void profile_device(profiler *state, subject *first) {
    model_warn(state->client, first->work.model);
    state->options.device = first->work.info->device;
    state->device = model_device(state->client, first->work.model);
    if (!state->line->json) {
        printf("Device: %s\n\n%s" ROW_FORMAT "%s", escape(state->device.label).text,
               style(stdout, STYLE_HEADING), "TEST", "CASE", "TIME", "EVAL/S", "TFLOPS",
               style(stdout, STYLE_PLAIN));
    }
    interrupt_catch();
    add_row(state, "dispatch", "floor", tiny, evaluate(state, first, 1));
    profile_compiles(state);
    profile_arithmetic(state);
    profile_depths(state, first);
    if (state->line->json) {
        print_json(json_pack("{ss so sb sO}", "device", state->device.name, "chip",
                             json_text(state->device.chip), "standin", state->device.standin,
                             "rows", state->rows));
    }
}

static int profile(const command_line *line) {
    profiler state = {.line = line,
                      .options = {.size = sizeof state.options,
                                  .device = (aneb_device)option_choice(line, &device_option)},
                      .seed = (uint64_t)time(NULL) << 32 ^ (uint64_t)getpid() << 8,
                      .rows = json_array()};
    subject first = {.shape = tiny};
    error_info error;
    bool done = library_ok(aneb_connect(NULL, &state.client), &error) &&
                start_subject(&state, &first, &error);
    if (done)
        profile_device(&state, &first);
    end_subject(&state, &first);
    aneb_disconnect(state.client);
    json_decref(state.rows);
    if (done && state.failures > 0)
        done = FAIL(&error, CODE_DEVICE, "%zu of the rows could not be measured", state.failures);
    return done ? EXIT_DONE : report_error(&error);
}

const command profile_command = {
    .name = "profile",
    .summary = "Measure a device with generated programs",
    .details = "Measures the dispatch floor, first and cached compiles, matmul and conv by size,\n"
               "deep chains in float16 and int8, and queue depths from 1 to 127. TIME is the\n"
               "median round trip. Other apps' work slows it, and it slows theirs.\n",
    .options = {&device_option, &seconds_option, &largest_option},
    .run = profile,
};
