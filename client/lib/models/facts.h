/* Turns the daemon's descriptions into the public structs. Each result is one block, for free(). */
#pragma once

#include "aneb.h"
#include "aneb.pb-c.h"
#include "proto/base/error.h"

aneb_model_info *facts_of_model(const Aneb__Model *model, error_info *error);
aneb_signature *facts_of_program(const Aneb__Program *program, error_info *error);
