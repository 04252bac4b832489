/* Programs whose effect can be worked out by hand. Each turns its input's channels round, by a
 * convolution whose weights are in a file, and adds a small number. Float16 holds all of it
 * exactly.
 */
#pragma once

#include <aneb.h>

enum {
    RECIPE_CHANNELS = 8,
    RECIPE_WIDTH = 32,
    RECIPE_ELEMENTS = RECIPE_CHANNELS * RECIPE_WIDTH,
    RECIPE_TEXT_SIZE = 2048,
};

/* Effects add up, in any order. */
typedef struct {
    unsigned turn;
    unsigned amount;
} effect;

typedef struct {
    char text[RECIPE_TEXT_SIZE];
    aneb_weights *weights;
    aneb_source *source;
} recipe;

/* The program's ports are x and y. Another `edition` is another program with the same effect. Free
 * the recipe whatever happens. */
aneb_status recipe_write(recipe *out, effect change, unsigned edition);
void recipe_free(recipe *written);

/* The index of the first element of `after` that is not `before` with that effect, or -1. */
int effect_mismatch(effect change, const float *before, const float *after);
