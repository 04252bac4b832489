"""Status and every client's progress call a load's states by the same names."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from binding import LOADABLE, NOT_LOADABLE
from harness import freeze, wait_until
from programs import adder, save
from terminal import on_terminal

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def stuck(daemon):
    """Every load stays in the state "opening" until this is called."""
    daemon.connect().load(adder())
    worker = daemon.worker_pid()
    freeze(worker)
    yield lambda: os.kill(worker, signal.SIGCONT)
    os.kill(worker, signal.SIGCONT)


@pytest.mark.parametrize("follow", [False, True])
def test_states_come_ahead_of_the_reply_only_if_asked_for(daemon, follow):
    session = daemon.connect()
    request = session.send(load=session.load_request(session.supply(adder()), follow=follow))
    states = []
    while (reply := session.receive()).HasField("state"):
        assert reply.id == request
        states.append(reply.state)
    cold = ["opening", "finding", "importing", "finding", "judging", "compiling", "recording"]
    assert reply.model.handle and states == (cold if follow else [])


def test_the_command_line_and_the_status_show_the_same_state(daemon, stuck, home):
    with on_terminal(daemon, "compile", save(adder(2), home / "net"), "--device=cpu") as screen:
        screen.wait_for("Opening, ")
        assert "now opening: aneb's net" in daemon.aneb("status").stdout
        stuck()
        assert screen.finish() == 0


@pytest.mark.skipif(not LOADABLE, reason=NOT_LOADABLE)
def test_python_is_told_the_state_that_the_status_shows(daemon, stuck):
    import aneb

    told = []
    with ThreadPoolExecutor() as pool:
        text = adder(2)["model.mil"].decode()
        loading = pool.submit(aneb.load, text, "cpu", progress=told.append)
        try:
            wait_until(lambda: told[-1:] == ["opening"])
            assert [load["state"] for load in daemon.status()["loads"]] == ["opening"]
        finally:
            stuck()
        assert loading.result().device == "cpu"
