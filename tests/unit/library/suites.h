/* The parts of the library's unit tests. */
#pragma once

#include "aneb.h"
#include "tests/unit/unit.h"

#define assert_ok(call) ck_assert_msg((call) == ANEB_OK, "%s", aneb_last_error())

/* The call must fail with this status, and a message that holds this text. */
#define assert_fails(call, status, text)                                                           \
    do {                                                                                           \
        ck_assert_int_eq(call, status);                                                            \
        ck_assert_msg(strstr(aneb_last_error(), text), "the message is: %s", aneb_last_error());   \
    } while (0)

void add_connect_tests(TCase *tests);
void add_eval_tests(TCase *tests);
void add_job_tests(TCase *tests);
void add_source_tests(TCase *tests);
void add_weight_tests(TCase *tests);
