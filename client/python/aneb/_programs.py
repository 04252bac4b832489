"""The commands that pip installs. Each hands over to the program that the wheel carries."""

import os
import signal
import sys
from pathlib import Path


def _hand_over(name: str) -> None:
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    program = str(Path(__file__).parent / "bin" / name)
    os.execv(program, [program, *sys.argv[1:]])


def aneb() -> None:
    _hand_over("aneb")


def anebd() -> None:
    _hand_over("anebd")
