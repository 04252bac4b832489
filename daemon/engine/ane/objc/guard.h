/* Catches Objective-C exceptions, which plain C cannot. */
#pragma once

/* Calls `work`. If that throws, calls `caught` while the exception is alive; it is NULL for one
 * that is no Objective-C object. */
typedef void guard_function(void (*work)(void *context),
                            void (*caught)(void *exception, void *context), void *context);

guard_function guard_run;
