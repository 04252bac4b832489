#include "client/cli/sibling.h"

#include <stdlib.h>

bool executable_find(char path[PATH_MAX]) {
    return realpath("/proc/self/exe", path) != NULL;
}
