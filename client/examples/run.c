/* The whole job: `run square.mil` prints 1 4 9 16. */
#include <aneb.h>
#include <stdio.h>

int main(int argc, char **argv) {
    aneb_client *client = NULL;
    aneb_model *model = NULL;
    float x[4] = {1, 2, 3, 4};
    float y[4];
    aneb_input input = {"x", ANEB_FLOAT32, x, sizeof x};
    aneb_output output = {"y", ANEB_FLOAT32, y, sizeof y};
    bool failed = aneb_connect(NULL, &client) ||
                  aneb_load(client, argc > 1 ? argv[1] : "square.mil", NULL, &model) ||
                  aneb_run(model, &input, 1, &output, 1);
    if (failed)
        fprintf(stderr, "%s\n", aneb_last_error());
    else
        printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
    aneb_model_free(model);
    aneb_disconnect(client);
    return failed;
}
