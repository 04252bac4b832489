#include "client/cli/sibling.h"

#include <libproc.h>
#include <unistd.h>

bool executable_find(char path[PATH_MAX]) {
    return proc_pidpath(getpid(), path, PATH_MAX) > 0;
}
