/* A function's ports. They are listed before the rewrites, which may swap the variables behind
 * the outputs but keep their order. */
#pragma once

#include "daemon/mil/mil.h"
#include "import.pb-c.h"

#define NO_OUTPUT SIZE_MAX

typedef struct {
    const char *name; /* Unique in the function. */
    Aneb__Role role;
    const char *takes;       /* For a flexible input, its shapes in words; else NULL. */
    Aneb__ShapeRange *range; /* For an input, once ports_note_ranges() has run. */
    mil_variable *input;     /* NULL for an output. */
    size_t output;           /* Place among the body's outputs; for a state, of its next value. */
    const char *shape_port;  /* For an output whose shape varies, the one that holds its shape. */
    /* The variables' names in the normalised text, once ports_choose_symbols() has run. */
    const char *input_symbol;
    const char *output_symbol;
} function_port;

/* The inputs and states come first, in the order of the function's inputs. */
typedef struct {
    mil_function *function;
    size_t count;
    function_port *ports;
} port_list;

/* Makes the result of one of the function's ops an output, unless it is one. */
bool ports_keep(mil_program *program, mil_function *function, const char *name, error_info *error);

port_list ports_list(mil_program *program, mil_function *function);

/* For a function whose inputs keep their `?`. */
void ports_note_ranges(mil_program *program, port_list *list);

const mil_type *port_type(const port_list *list, const function_port *port);

/* Fails unless the variable is of a kind and dtype that can cross a port. */
bool port_check_type(const mil_program *program, const mil_variable *variable, error_info *error);

void ports_choose_symbols(mil_program *program, port_list *list);

/* In the program's arena. A `?` becomes 0. */
Aneb__Port *port_message(mil_program *program, const char *name, Aneb__Role role, bool flexible,
                         const mil_type *type);
