/* Tells where a loaded model's ops run. */
#pragma once

#include <aneb.h>
#include <jansson.h>

/* Adds "ane_share" and "parts". */
void parts_add_json(json_t *report, const aneb_model_info *info);

/* From such an array as that adds. */
void parts_print_table(const json_t *parts);

/* The share and a table on stdout, then why each CPU part is there. */
void parts_print(const aneb_model_info *info);

/* One line on stderr, if the model is split between the devices. */
void parts_mention(const aneb_model_info *info);
