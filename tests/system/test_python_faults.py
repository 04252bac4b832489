"""The Python package under threads, Ctrl-C, fork and restarts of the daemon."""

import asyncio
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from binding import import_aneb
from harness import freeze, wait_until
from numpy.testing import assert_array_equal
from programs import SHAPE, adder, save, small_integers, tensor, text

aneb = import_aneb()

HASHING, UPLOADING = 0, 1
X = small_integers(0)
KIND = tensor(SHAPE)
COUNTER = text(
    f"state<{KIND}> total, {KIND} x",
    [
        f"{KIND} old = read_state(input = total)",
        f"{KIND} y = add(x = old, y = x)",
        "write_state(data = y, input = total)",
    ],
    "y",
)


def adding(amount):
    return adder(amount)["model.mil"].decode()


@contextmanager
def stalled(daemon):
    """No eval or load can end meanwhile."""
    worker = daemon.worker_pid()
    os.kill(worker, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(worker, signal.SIGCONT)


def interrupt(action):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        action()
    signal.signal(signal.SIGALRM, previous)


def test_threads_share_models_while_others_load_and_free(daemon, device):
    shared = aneb.load(adding(1), device)

    def work(number):
        for step in range(40):
            assert_array_equal(shared(x=X + number + step)["y"], X + number + step + 1)
            if step % 20 == 0:
                assert_array_equal(aneb.load(adding(number % 2), device)(x=X)["y"], X + number % 2)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_ctrl_c_in_an_eval_or_a_load_leaves_all_usable(daemon, device):
    model = aneb.load(adding(1), device)
    model(x=X)
    with stalled(daemon):
        interrupt(lambda: aneb.load(adding(2), device))
        interrupt(lambda: model(x=X + 5))
    assert_array_equal(model(x=X)["y"], X + 1)
    assert_array_equal(aneb.load(adding(2), device)(x=X)["y"], X + 2)
    wait_until(lambda: model(x=X) and daemon.status()["clients"][0]["models"] == 1)


def test_a_stalled_load_can_be_cancelled_and_blocks_nobody(daemon, device):
    client = aneb.connect()
    client.load(adding(1), device)

    async def main():
        load = asyncio.ensure_future(client.load_async(adding(2), device))
        while [load["state"] for load in client.status()["loads"]] != ["opening"]:
            await asyncio.sleep(0.005)
        load.cancel()
        with pytest.raises(asyncio.CancelledError):
            await load

    with stalled(daemon):
        asyncio.run(main())  # This waits for the load's thread.


def test_a_forked_child_gets_a_session_of_its_own(unstarted, device):
    # Apple's frameworks cannot be used after fork, so no IOSurfaces.
    unstarted.start("--private-surfaces")
    model, counter = aneb.load(adding(1), device), aneb.load(COUNTER, device)
    model(x=X)
    counter(x=X)
    child = os.fork()
    if child == 0:
        status = 1
        try:
            assert_array_equal(model(x=X + 1)["y"], X + 2)
            with pytest.raises(aneb.StateLost, match="fork"):
                counter(x=X)
            with pytest.raises(aneb.Disconnected, match="fork"):
                counter.state["total"].write(X * 0)
            counter.close()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert_array_equal(counter(x=X)["y"], 2 * X)


def test_models_outlive_the_daemon_and_state_is_reported_lost(daemon, home, device):
    folder = save(adder(1), home / "model")
    model, counter = aneb.load(folder, device), aneb.load(COUNTER, device)
    model(x=X)
    counter(x=X)
    save(adder(2), folder)
    daemon.kill()
    daemon.start()
    for _ in range(2):
        with pytest.raises(aneb.StateLost, match="reset_state"):
            counter(x=X)
    assert_array_equal(model(x=X)["y"], X + 1)
    counter.reset_state()
    assert_array_equal(counter(x=X)["y"], X)


@pytest.mark.cpu_only
def test_a_model_starts_a_daemon_again_and_refills_its_cache(daemon, home):
    folder = save(adder(1), home / "model")
    in_memory, on_disk = aneb.load(adding(3), "cpu"), aneb.load(folder, "cpu")
    save(adder(2), folder)
    daemon.stop()
    daemon.cache.rename(home / "set aside")
    assert_array_equal(in_memory(x=X)["y"], X + 3)
    with pytest.raises(aneb.Error, match="changed since"):
        on_disk(x=X)


@pytest.mark.parametrize("phase", [HASHING, UPLOADING])
def test_a_load_sleeps_until_the_daemon_answers(daemon, device, monkeypatch, phase):
    step, steps = aneb._library.aneb_job_step, []

    def step_and_freeze(job, _timeout):
        """Steps one piece at a time, and stops the daemon once the job is in `phase`."""
        if not steps and aneb._library.aneb_job_get_progress(job)[0].phase == phase:
            freeze(daemon.pid)
            steps.append(time.monotonic())
        elif steps:
            steps.append(time.monotonic())
        return step(job, 0)

    monkeypatch.setattr(aneb._library, "aneb_job_step", step_and_freeze)
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(aneb.connect().load, adding(1), device)
        wait_until(lambda: steps)
        time.sleep(0.2)
        polls, seconds = len(steps), time.monotonic() - steps[0]
        os.kill(daemon.pid, signal.SIGCONT)
        assert_array_equal(loading.result()(x=X)["y"], X + 1)
    assert polls <= 6 + seconds
