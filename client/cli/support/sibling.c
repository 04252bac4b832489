#include "client/cli/support/sibling.h"

#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "client/lib/session/launch.h"

bool sibling_find(const char *name, char path[PATH_MAX], error_info *error) {
    char own[PATH_MAX];
    if (!launch_find_executable(own))
        return FAIL_SYSTEM(error, "cannot find where aneb is installed");
    int length = snprintf(path, PATH_MAX, "%s/%s", dirname(own), name);
    if (length >= PATH_MAX || access(path, X_OK) != 0)
        return FAIL(error, CODE_NOT_FOUND, "%s is missing; install aneb again", path);
    return true;
}
