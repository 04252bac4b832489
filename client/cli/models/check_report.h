/* The report of `aneb check`, for people: the verdict, the parts, and then the causes. */
#pragma once

#include <jansson.h>

void check_report_print(const json_t *report);
