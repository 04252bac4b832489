"""Orders of events that rarely come about by themselves, each brought about on purpose."""

import contextlib
import os
import signal

import programs
import pytest
import wire


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def test_a_hung_compile_ends_a_worker_whose_lanes_sleep(unstarted, standin):
    daemon = unstarted.start("--compile-timeout", 0.5)
    session = daemon.connect()
    plan, _ = session.bind(session.load(programs.adder()))
    session.eval(plan)
    worker = daemon.worker_pid()
    standin.inject("compile", "hang")
    with pytest.raises(wire.DaemonError, match="compile-timeout"):
        session.load(programs.adder(2))
    assert session.load(programs.adder(3)).handle
    assert daemon.worker_pid() != worker
