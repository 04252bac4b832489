"""Runs the aneb command in the background, on pipes or on a pseudo-terminal."""

import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios

from harness import BIN, PATIENCE

CONTROL_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@contextlib.contextmanager
def background(daemon, *arguments, **popen):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [BIN / "aneb", *map(str, arguments)]
    with subprocess.Popen(command, **{"env": daemon.env, **pipes, **popen}) as process:
        try:
            yield process
        finally:
            process.kill()


class Terminal:
    def __init__(self, columns, rows):
        self.ours, self.theirs = pty.openpty()
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        self.process = None
        self._received = b""

    @property
    def text(self):
        return self._received.decode(errors="replace").replace("\r\n", "\n")

    def _read(self, timeout):
        ready = select.select([self.ours], [], [], timeout)[0]
        if ready:
            self._received += os.read(self.ours, 1 << 16)
        return bool(ready)

    def wait_for(self, text):
        while text not in self.text:
            assert self._read(PATIENCE), self.text

    def finish(self):
        """Returns the exit status, once all output has been read."""
        while self.process.poll() is None:
            self._read(0.005)
        while self._read(0.02):
            pass
        return self.process.returncode

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def echoes(self):
        return bool(termios.tcgetattr(self.theirs)[3] & termios.ECHO)


@contextlib.contextmanager
def on_terminal(daemon, *arguments, columns=80, rows=24, **variables):
    screen = Terminal(columns, rows)
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], screen.theirs)
    env = {**daemon.env, "TERM": "xterm", "NO_COLOR": "", **variables}
    try:
        with background(daemon, *arguments, env=env, **ends) as screen.process:
            yield screen
    finally:
        os.close(screen.ours)
        os.close(screen.theirs)


def visible_lines(text):
    return CONTROL_SEQUENCE.sub("", text).splitlines()
