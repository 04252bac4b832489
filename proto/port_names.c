#include "proto/port_names.h"

#include <string.h>

ptrdiff_t port_names_find(port_names ports, const char *name, size_t guess, error_info *error) {
    for (size_t i = 0; i < ports.count; i++) {
        size_t index = (guess + i) % ports.count;
        if (strcmp(ports.at(ports.owner, index).name, name) == 0)
            return (ptrdiff_t)index;
    }
    error_set(error, CODE_NOT_FOUND, "the model has no port \"%.100s\"; it has", name);
    for (size_t i = 0; i < ports.count; i++)
        error_set(error, error->code, "%s%s %s", error->message, i ? "," : "",
                  ports.at(ports.owner, i).name);
    return -1;
}

ptrdiff_t port_names_give(port_names ports, const char *name, size_t guess, bool *is_given,
                          error_info *error) {
    ptrdiff_t index = port_names_find(ports, name, guess, error);
    if (index < 0)
        return -1;
    if (is_given[index] || ports.at(ports.owner, (size_t)index).role == ANEB__ROLE__ROLE_OUTPUT) {
        error_set(error, CODE_INVALID_ARGUMENT, "\"%s\" is %s", name,
                  is_given[index] ? "given twice" : "an output, not an input");
        return -1;
    }
    is_given[index] = true;
    return index;
}

const char *port_names_missing(port_names ports, const bool *is_given) {
    for (size_t i = 0; i < ports.count; i++) {
        named_port port = ports.at(ports.owner, i);
        if (port.role == ANEB__ROLE__ROLE_INPUT && !is_given[i])
            return port.name;
    }
    return NULL;
}
