"""Orders of events that rarely come about by themselves, each brought about on purpose."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import programs
import pytest
import wire
from harness import descriptor_count, is_running, wait_until


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        state = ["ps", "-o", "stat=", "-p", str(pid)]
        wait_until(lambda: subprocess.check_output(state).strip().startswith(b"T"))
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


@pytest.mark.cpu_only
@pytest.mark.linux_only
def test_late_replies_let_no_more_descriptors_wait_for_a_client(daemon):
    session = daemon.connect()
    before = descriptor_count(daemon.pid)
    surface = session.surface(1 << 20)
    token = session.call(export_surface={"surface": surface})
    requests = session.encode(surface_read={"surface": surface, "length": 1 << 20})
    for _ in range(100):
        requests += session.encode(cache={})
        requests += session.encode(import_surface={"token": token, "send_descriptor": True})
    session.socket.sendall(requests)
    other = daemon.connect()
    for _ in range(100):
        other.cache("list")
    # The surface, the other session, and one that waits.
    assert descriptor_count(daemon.pid) <= before + 3


@pytest.mark.cpu_only
def test_an_import_is_not_evicted_before_its_load_has_used_it(unstarted):
    daemon = unstarted.start("--cache-bytes", 1)
    operator, session = daemon.connect(), daemon.connect()
    with ThreadPoolExecutor() as pool:
        loads = pool.submit(lambda: [session.load(programs.adder(n)) for n in range(5)])
        while not loads.done():
            for request in [
                operator.send(cache={"action": "CACHE_ACTION_PRUNE"}) for _ in range(50)
            ]:
                operator.wait(request)
    assert len(loads.result()) == daemon.status()["cache"]["imports"] == 5


@pytest.mark.cpu_only
@pytest.mark.linux_only
def test_an_importer_ends_with_its_broker(daemon):
    shape = programs.tensor(programs.SHAPE)
    statements = [f"{shape} v{n + 1} = relu(x = v{n})" for n in range(100_000)]
    program = {"model.mil": programs.text(f"{shape} v0", statements, "v100000").encode()}
    session = daemon.connect()
    session.upload(program["model.mil"])
    session.send(load=session.load_request(program))

    def importer_at_work():
        for pid in Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                if str(daemon.cache) in Path(f"/proc/{pid}/maps").read_text():
                    return int(pid) if b"import" in Path(f"/proc/{pid}/comm").read_bytes() else None

    importer = wait_until(importer_at_work)
    with stopped(importer):
        daemon.kill()
        wait_until(lambda: not is_running(importer))


def test_the_eval_behind_a_hung_one_is_not_blamed(unstarted, standin):
    daemon = unstarted.start("--eval-timeout", 0.5)
    sessions = {name: daemon.connect(app=name) for name in ("a", "b")}
    models = {name: sessions[name].load(programs.adder(ord(name))) for name in sessions}
    plans = {name: sessions[name].bind(models[name])[0] for name in sessions}

    def submit_together():
        with stopped(daemon.worker_pid()):
            requests = {name: sessions[name].submit(plans[name]) for name in sessions}
            for session in sessions.values():
                session.status()  # So its eval is on its lane.
        return requests.items()

    def both_in_the_engine():
        """Only short evals overlap, and then it is the second thread that keeps the watch."""
        for name, request in submit_together():
            sessions[name].wait(request)
        return standin["most_in_flight"] == 2

    standin.set(dispatch_us=200, sleep=1)
    wait_until(both_in_the_engine)
    standin.set(dispatch_us=60_000_000)
    submit_together()
    running = wait_until(lambda: daemon.device_status()["running"])
    hung = max(running, key=lambda entry: entry["seconds"])["app"]

    def suspects():
        listed = daemon.connect().cache("list")["programs"]
        return [program["id"] for program in listed if program["verdicts"]]

    assert wait_until(suspects) == [models[hung].program_id]
    daemon.kill()


@pytest.mark.cpu_only
def test_a_free_is_never_refused_for_too_many_requests(unstarted):
    daemon = unstarted.start("--max-requests", 2)
    session = daemon.connect()
    model = session.load(programs.adder())
    plans = [session.bind(model)[0] for _ in range(5)]
    with stopped(daemon.worker_pid()):
        frees = [session.send(free={"handle": plan}) for plan in plans]
        daemon.status()
    for request in frees:
        session.wait(request)
    assert daemon.status()["clients"][0]["plans"] == 0


@pytest.mark.cpu_only
def test_costly_requests_take_turns_with_other_clients(unstarted):
    """Each Run makes hundreds of surfaces before it meets the limit."""
    daemon = unstarted.start("--max-surfaces", 500)
    shape = programs.tensor((1,))
    names = [f"y{n}" for n in range(500)]
    source = programs.text(
        f"{shape} x", [f"{shape} {y} = relu(x = x)" for y in names], ",".join(names)
    )
    costly, other = daemon.connect(), daemon.connect()
    model = costly.load({"model.mil": source.encode()})
    with stopped(daemon.pid):
        costly.socket.sendall(
            b"".join(costly.encode(run={"model": model.handle}) for _ in range(15))
        )
        request = other.send(status={})
    assert len(json.loads(other.wait(request))["errors"]) < 15


def test_a_plan_runs_again_once_its_device_can_be_opened(unstarted, standin):
    daemon = unstarted.start()
    session = daemon.connect()
    plan, _ = session.bind(session.load(programs.adder()))
    standin.set(self_test="exposed", load="busy")
    daemon.kill_worker()
    wait_until(lambda: daemon.device_status()["available"] is False)
    standin.set(load=None)

    def runs():
        with contextlib.suppress(wire.DaemonError):
            return session.eval(plan)

    wait_until(runs)


def test_a_second_compile_leaves_sealed_files_alone(daemon, standin):
    """The broker may be checking them just then, or be killed."""
    session = daemon.connect()
    plan, _ = session.bind(session.load(programs.adder()))

    def dates():
        return {path: path.stat().st_mtime_ns for path in daemon.cache.glob("variants/**/ane/*")}

    before = dates()
    time.sleep(0.02)  # A file's date is only as fine as the kernel's tick.
    standin.drop_cache()
    standin.forget_loads()
    session.eval(plan)
    assert standin["compiles"] == 2
    assert dates() == before != {}


@pytest.mark.cpu_only
@pytest.mark.linux_only
def test_running_out_of_descriptors_is_not_taken_for_damage(daemon):
    session = daemon.connect()
    program_id = session.load(programs.adder()).program_id
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (1, limits[1]))
    for attempt in (lambda: session.load(program_id), lambda: session.cache("verify")):
        with pytest.raises(wire.DaemonError, match=r"^limit: .*ulimit -n"):
            attempt()
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
    assert session.load(program_id).cached


def test_a_compile_that_outlasts_an_eviction_leaves_nothing_behind(daemon, standin):
    leaver, other = daemon.connect(), daemon.connect()
    model = leaver.load(programs.adder())
    plan, _ = leaver.bind(model)
    standin.drop_cache()
    standin.forget_loads()
    slow = programs.adder(output="y_standin_compile_ms_500")
    other.supply(slow)
    ahead = other.send(load=other.load_request(slow))
    wait_until(lambda: standin["compiles"] == 2)
    leaver.submit(plan)
    wait_until(lambda: standin["unloads"] == 1)
    leaver.close()

    def removed():
        with contextlib.suppress(wire.DaemonError):
            return other.cache("remove", model.program_id)

    wait_until(removed)
    other.wait(ahead)
    other.load(programs.adder(2))  # Its compile comes after the leaver's.
    assert not list(daemon.cache.glob(f"variants/{model.program_id}*"))


@pytest.mark.ane_only
def test_time_spent_opening_the_device_is_not_held_against_a_worker(unstarted):
    """The broker's ping lies behind a large plan, so checks fall between opening and answering."""
    daemon = unstarted.start("--eval-timeout", 0.01)
    session = daemon.connect()
    model = session.load(programs.adder())
    _, surfaces = session.bind(model)
    session.plan(*[(model, surfaces)] * 20_000)
    daemon.kill_worker()
    with stopped(worker := daemon.worker_pid()):
        time.sleep(1.1 if daemon.log.read_text().count("worker is process") == 1 else 0)
    session.bind(model)
    assert daemon.worker_pid() == worker
