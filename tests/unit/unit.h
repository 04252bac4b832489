/* What every Check program shares. Each defines unit_add_tests(); main() is in unit.c. */
#pragma once

#include <check.h>
#include <stdint.h>

void unit_add_tests(TCase *tests);

/* The next number of a seeded sequence, the same on every machine. */
uint32_t unit_random(uint64_t *state);
