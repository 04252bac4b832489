#include "client/cli/daemon/process.h"

#include <libproc.h>
#include <sys/proc.h>

bool process_is_running(pid_t pid) {
    struct proc_bsdinfo info;
    return proc_pidinfo(pid, PROC_PIDTBSDINFO, 0, &info, sizeof info) > 0 &&
           info.pbi_status != SZOMB;
}
