/* A level meter in an event loop. It reads raw float32 audio from stdin, and prints the smoothed
 * power of each frame. One surface is both the model's `before` and its `after`, so the state is
 * fed back without the program touching it.
 *
 *     sox speech.wav -t f32 -c 1 - | example_stream */
#include <aneb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FRAME_SAMPLES = 512
};

/* after = 1/4 of the mean square + 3/4 of before */
static const char meter[] =
    "program(1.3) {\n"
    "  func main<ios18>(tensor<fp16, [1, 512]> audio, tensor<fp16, [1, 1]> before) {\n"
    "    tensor<fp16, [1, 1]> sum = matmul(x = audio, y = audio, transpose_x = bool(false),\n"
    "                                      transpose_y = bool(true));\n"
    "    tensor<fp16, [1, 1]> fresh = mul(x = sum, y = fp16(0x1p-11));\n"
    "    tensor<fp16, [1, 1]> kept = mul(x = before, y = fp16(0.75));\n"
    "    tensor<fp16, [1, 1]> after = add(x = fresh, y = kept);\n"
    "  } -> (after);\n"
    "}\n";

typedef struct {
    aneb_client *client;
    aneb_surface *audio;
    aneb_surface *level;
    aneb_plan *plan;
    float frame[FRAME_SAMPLES];
    size_t filled_bytes;
    uint64_t frame_count;
    bool is_evaluating;
} stream;

static void check(aneb_status status) {
    if (status != ANEB_OK) {
        fprintf(stderr, "%s\n", aneb_last_error());
        exit(EXIT_FAILURE);
    }
}

static void start(stream *self) {
    aneb_connect_options options = {.size = sizeof options, .priority = ANEB_PRIORITY_INTERACTIVE};
    aneb_source *source = NULL;
    aneb_model *model = NULL;
    check(aneb_connect(&options, &self->client));
    check(aneb_source_from_memory(ANEB_FORMAT_MIL, meter, strlen(meter), "meter", &source));
    check(aneb_load_source(self->client, source, NULL, &model));
    check(aneb_surface_for_port(model, "audio", ANEB_LAYOUT_PACKED, 0, &self->audio));
    check(aneb_surface_for_port(model, "before", ANEB_LAYOUT_DEVICE, 0, &self->level));
    aneb_binding bindings[] = {
        {"audio", self->audio}, {"before", self->level}, {"after", self->level}};
    check(aneb_plan_create(self->client, &(aneb_step){model, bindings, 3}, 1, &self->plan));
    aneb_model_free(model); /* The plan keeps it. */
    aneb_source_free(source);
}

/* Returns false at the end of the input. */
static bool take_audio(stream *self) {
    ssize_t count = read(STDIN_FILENO, (char *)self->frame + self->filled_bytes,
                         sizeof self->frame - self->filled_bytes);
    if (count <= 0)
        return false;
    self->filled_bytes += count;
    if (self->filled_bytes < sizeof self->frame)
        return true;
    uint16_t *samples = aneb_surface_lock(self->audio, ANEB_ACCESS_READ_WRITE);
    aneb_float16_from_float32(samples, self->frame, FRAME_SAMPLES);
    aneb_surface_unlock(self->audio, ANEB_ACCESS_READ_WRITE);
    check(aneb_submit(self->plan, self->frame_count++, 0));
    self->filled_bytes = 0;
    self->is_evaluating = true;
    return true;
}

static void take_results(stream *self) {
    aneb_completion done;
    aneb_status status;
    while ((status = aneb_poll(self->client, &done)) == ANEB_OK) {
        check(done.status);
        float level;
        aneb_float32_from_float16(&level, aneb_surface_lock(self->level, ANEB_ACCESS_READ), 1);
        aneb_surface_unlock(self->level, ANEB_ACCESS_READ);
        printf("frame %llu: %.4f\n", (unsigned long long)done.tag, level);
        fflush(stdout);
        self->is_evaluating = false;
    }
    if (status != ANEB_AGAIN)
        check(status);
}

int main(void) {
    stream self = {0};
    start(&self);
    for (bool has_audio = true; has_audio;) {
        /* The next frame waits in the pipe while the device reads this one. */
        struct pollfd watched[] = {{aneb_descriptor(self.client), POLLIN, 0},
                                   {self.is_evaluating ? -1 : STDIN_FILENO, POLLIN, 0}};
        poll(watched, 2, -1);
        if (watched[0].revents)
            take_results(&self);
        if (watched[1].revents)
            has_audio = take_audio(&self);
    }
    aneb_plan_free(self.plan);
    aneb_surface_free(self.audio);
    aneb_surface_free(self.level);
    aneb_disconnect(self.client);
    return EXIT_SUCCESS;
}
