/* What a Core ML model declares around its program: what its tensors mean, and who made it. No
 * engine looks at it. All its strings are UTF-8. */
#pragma once

#include "daemon/mil/value.h"

typedef enum {
    FEATURE_TENSOR,
    FEATURE_NUMBER,
    FEATURE_IMAGE,
    FEATURE_LABEL,        /* A classifier's likeliest label. */
    FEATURE_PROBABILITIES /* A classifier's probability of each label. */
} mil_feature_kind;

/* An input or an output, under the name that the model's users know. */
typedef struct {
    const char *name;
    const char *description;
    mil_feature_kind kind;
    tensor_dtype dtype; /* As declared for a tensor or a number, which its port's need not be. */
    const char *color;  /* Of an image: "rgb", "bgr", "gray" or "gray_float". */
    bool is_optional;
    double default_value; /* Of each element of an optional input. */
} mil_feature;

typedef struct {
    size_t count;
    mil_feature *features;
} mil_feature_list;

/* Of one function. All zero declares nothing. */
typedef struct {
    mil_feature_list inputs;
    mil_feature_list outputs;
    const mil_value *labels;   /* A list of strings or of integers, or NULL. */
    const char *probabilities; /* The variable that a classifier ranks its labels by, or NULL. */
} mil_interface;

typedef struct {
    const char *key;
    const char *value;
} mil_metadata_entry;

/* Of a whole model. What it does not state is NULL or empty. */
typedef struct {
    const char *description;
    const char *version;
    const char *author;
    const char *license;
    size_t custom_count;
    mil_metadata_entry *custom;
} mil_metadata;
