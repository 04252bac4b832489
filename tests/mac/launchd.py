"""Plays launchd's part in making a socket: root calls listen(), so root is every client's peer.

As a program it runs a command as an ordinary user, and listens for that command meanwhile.
"""

import os
import socket
import subprocess
import sys

NOBODY = 65534
VARIABLE = "ANEB_TEST_LAUNCHD"
# For sh: takes the listener from standard input, and runs the daemon as a service manager does.
ACTIVATE = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" "$@" 3<&0 </dev/null'


def is_present():
    return VARIABLE in os.environ


def listener(path):
    """A socket that root listens on."""
    path.unlink(missing_ok=True)
    made = socket.socket(socket.AF_UNIX)
    made.bind(str(path))
    path.chmod(0o600)
    if os.geteuid() == 0:
        made.listen(socket.SOMAXCONN)
        return made
    with socket.socket(fileno=os.dup(int(os.environ[VARIABLE]))) as root:
        socket.send_fds(root, [b"?"], [made.fileno()])
        assert root.recv(1) == b"!"
    return made


def main(command):
    if os.geteuid() != 0:
        print("Only root can play launchd, so daemons will make their own sockets.")
        return subprocess.call(command)
    ours, theirs = socket.socketpair()
    env = {**os.environ, VARIABLE: str(theirs.fileno()), "HOME": "/nonexistent"}
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    child = subprocess.Popen(command, env=env, pass_fds=[theirs.fileno()], **user)
    theirs.close()
    while descriptors := socket.recv_fds(ours, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as asked:
            asked.listen(socket.SOMAXCONN)
        ours.send(b"!")
    return child.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
