/* The status's list of loaded models, with the parts that each is made of. */
#pragma once

#include <jansson.h>

json_t *models_to_json(void);
