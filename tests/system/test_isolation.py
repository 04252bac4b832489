"""No one model takes the device from the others. tests/soak/hostile.py does this for a minute."""

import contextlib
import shutil
import sqlite3
import threading
from pathlib import Path

import numpy as np
import pytest
from harness import BIN, wait_until
from iosurface import OwnSurface
from programs import adder, small_integers, tensor, text
from wire import DaemonError

X = small_integers(0)


def refusal(session, program, **options):
    with pytest.raises(DaemonError) as caught:
        session.load(program, **options)
    return caught.value


@contextlib.contextmanager
def steady_apps(daemon, count=2, microseconds=20000, **hello):
    """Apps that evaluate without a pause. At the end, each must still get right answers."""
    ending, outcomes = threading.Event(), set()

    def work(session, plan):
        while not ending.is_set():
            outcomes.add(session.outcome(session.submit(plan)))

    sessions = [daemon.connect(app=f"steady {number}", **hello) for number in range(count)]
    output = f"y_standin_dispatch_us_{microseconds}"
    models = [each.load(adder(100 + number, output)) for number, each in enumerate(sessions)]
    threads = []
    for session, model in zip(sessions, models):
        plan, _ = session.bind(model)
        session.eval(plan)
        threads.append(threading.Thread(target=work, args=(session, plan)))
        threads[-1].start()
    try:
        wait_until(lambda: daemon.device_status()["evals"] >= 3 * count)
        yield
    finally:
        ending.set()
        for thread in threads:
            thread.join()
    assert outcomes <= {"ok", "lost"}
    for number, (session, model) in enumerate(zip(sessions, models)):
        np.testing.assert_array_equal(session.run(model, x=X)[output], X + 100 + number)


@pytest.mark.parametrize("fault", ["compile_crash", "compile_crash_elsewhere", "load_crash"])
def test_the_culprit_of_a_crash_is_found_among_steady_apps(daemon, standin, fault):
    session, program = daemon.connect(app="culprit"), adder(output=f"y_standin_{fault}")
    with steady_apps(daemon):
        codes = [refusal(session, program).code for _ in range(5)]
    assert codes == ["lost", "lost"] + ["quarantined"] * 3
    assert daemon.device_status()["restarts"] == 2
    assert sum(bool(each["verdicts"]) for each in session.cache("list")["programs"]) == 1
    session.load(adder())


def test_the_thread_that_crashed_is_blamed_and_not_a_new_program_beside_it(daemon, standin):
    patient, culprit = daemon.connect(app="patient"), daemon.connect(app="culprit")
    plan, _ = culprit.bind(culprit.load(adder(output="y_standin_eval_crash")))
    standin.inject("compile", "hang", times=2)
    request = patient.send(load=patient.load_request(patient.supply(adder())))
    for crashes in (1, 2):
        wait_until(lambda crashes=crashes: standin["compile_faults"] == crashes)
        assert culprit.outcome(culprit.submit(plan)) == "lost"
    assert culprit.outcome(culprit.submit(plan)) == "quarantined"
    assert patient.wait(request).handle


def test_an_app_that_varies_its_crashing_model_is_barred_from_compiling(daemon, standin):
    session = daemon.connect(app="culprit")
    known = session.load(adder()).program_id
    programs = [adder(amount, "y_standin_compile_crash") for amount in range(6)]
    with steady_apps(daemon):
        errors = [refusal(session, program) for program in programs]
    assert [error.code for error in errors] == ["lost"] * 3 + ["quarantined"] * 3
    assert daemon.device_status()["restarts"] == 3
    assert "culprit may not compile" in " ".join(daemon.status()["problems"])
    assert "quarantine" in session.load(adder(7), device="auto").fallback_reason
    session.load(known)
    daemon.connect(app="another").load(adder(8))
    session.cache("clear", known)
    session.load(adder(9))


@pytest.mark.parametrize("fault", ["busy", "too_big"])
def test_a_model_that_never_fits_is_refused_and_the_others_stay(daemon, standin, fault):
    idle, session = daemon.connect(priority="interactive"), daemon.connect(app="culprit")
    for amount in range(6):
        idle.load(adder(amount))
    program = adder(output=f"y_standin_load_{fault}")
    with steady_apps(daemon, microseconds=1000, priority="interactive"):
        assert {refusal(session, program).code for _ in range(10)} == {"busy"}
        wait_until(lambda: daemon.device_status()["loaded_programs"] == 8)
    device = daemon.device_status()
    assert device["restarts"] == 0 and device["loads"] <= 8 + 2
    assert "no room" in daemon.aneb("status", "--check", status=1).stdout


def test_a_model_that_never_fits_does_not_restart_the_worker_under_one_steady_app(daemon, standin):
    with steady_apps(daemon, count=1, microseconds=1000):
        assert refusal(daemon.connect(), adder(output="y_standin_load_busy")).code == "busy"
    assert daemon.device_status()["restarts"] == 0


def test_a_lower_class_still_gets_a_slot_on_a_device_that_busy_apps_fill(daemon, standin):
    standin.set(load_cap=2)
    with steady_apps(daemon, microseconds=1000, priority="interactive"):
        daemon.connect(priority="background").load(adder())


@pytest.mark.cpu_only
def test_a_model_whose_working_memory_is_over_the_budget_is_refused(unstarted):
    daemon = unstarted.start("--load-bytes", "256M")
    large = tensor((16384, 16384), "fp32")
    inputs = f"{tensor((16384, 1), 'fp32')} x, {tensor((1, 16384), 'fp32')} row"
    statements = [
        f"{large} outer = matmul(x = x, y = row)",
        f"{large} shares = softmax(x = outer, axis = int32(0))",
        f"{tensor((16384, 1), 'fp32')} y = matmul(x = shares, y = x)",
    ]
    session = daemon.connect()
    session.load(adder())
    error = refusal(session, {"model.mil": text(inputs, statements, "y").encode()})
    assert error.code == "limit" and "--load-bytes" in str(error)
    assert daemon.device_status()["loaded_programs"] == 1


def quarantine_by_timeout(daemon, program):
    session = daemon.start("--eval-timeout", 0.1).connect()
    plan, _ = session.bind(session.load(program))
    assert [session.outcome(session.submit(plan)) for _ in range(3)][-1] == "quarantined"


def test_a_quarantine_for_slowness_ends_when_the_limit_is_raised(unstarted, standin):
    program = adder(output="y_standin_eval_hang")
    quarantine_by_timeout(unstarted, program)
    daemon = unstarted.restart("--eval-timeout", 0.1, "--compile-timeout", 9999)
    assert refusal(daemon.connect(), program).code == "quarantined"
    assert daemon.restart("--eval-timeout", 30).status()["cache"]["quarantined"] == 0
    daemon.connect().load(program)


@pytest.mark.cpu_only
@pytest.mark.parametrize(("limit", "quarantined"), [(0.1, 1), (30, 0)])
def test_so_does_one_that_format_1_stored(unstarted, limit, quarantined):
    stored = Path(__file__).parent / "stored" / "format-1"
    shutil.copytree(stored, unstarted.cache, copy_function=shutil.copyfile)
    message = "hung twice: an eval on the ane device took over 0.1 s (anebd's --eval-timeout). Run"
    with contextlib.closing(sqlite3.connect(unstarted.cache / "index.sqlite")) as index, index:
        insert = "INSERT INTO verdicts SELECT key, 'ane', 'M1', 'quarantined', ? FROM variants"
        index.execute(insert, [message])
    assert unstarted.start("--eval-timeout", limit).status()["cache"]["quarantined"] == quarantined


def test_a_refusal_on_one_route_is_not_held_against_the_other(daemon, standin):
    standin.set(compile="refuse")
    assert refusal(daemon.connect(), adder()).code == "refused"
    standin.set(compile=None)
    daemon.restart("--ane-in-memory").connect().load(adder())


def test_a_surface_that_will_not_lock_holds_up_only_its_own_session(daemon, standin):
    session, other = daemon.connect(), daemon.connect()
    own = OwnSurface(16384)
    creation = {"bytes": 64, "kind": "SURFACE_KIND_IOSURFACE", "iosurface_id": own.id}

    def call_while_it_waits(**body):
        own.write_unlocked(b"standin_lock_wait")
        request = session.send(**body)
        try:
            np.testing.assert_array_equal(other.run(other.load(adder()), x=X)["y"], X + 1)
        finally:
            own.write_unlocked(b"free")
        return session.wait(request)

    surface = call_while_it_waits(create_surface=creation).handle
    assert call_while_it_waits(surface_read={"surface": surface, "length": 4}) == b"free"
    call_while_it_waits(surface_write={"surface": surface, "offset": 32, "data": b"new"})
    assert session.call(surface_read={"surface": surface, "offset": 32, "length": 3}) == b"new"
    own.write_unlocked(b"standin_lock_fail")
    with pytest.raises(DaemonError, match="would not lock"):
        session.write(surface, X[0, 0])
    own.release()


IMPOSTOR = """#!/usr/bin/env python3
import os, select, struct, time
os.unlink(__file__)
os.symlink({real!r}, __file__)
for report in {reports!r}:
    if report:
        os.write(3, struct.pack("<II", len(report), 0) + report)
    else:
        heard = b""
        while b"\\x08\\x02\\x52" not in heard:
            select.select([3], [], [])
            heard += os.read(3, 4096)
time.sleep(60)
"""
OPENED = b"\x22\x00"
# Encoded reports. The first two requests are the sync and the warm of a load; None awaits the warm.
NONSENSE = {
    "undecodable": [OPENED, b"\xff\xff\xff"],
    "a fault without its error": [OPENED, b"\x32\x00"],
    "a load without tensors": [OPENED, b"\x08\x01\x1a\x00", None, b"\x08\x02\x2a\x00"],
}


@pytest.mark.cpu_only
@pytest.mark.parametrize("kind", NONSENSE)
def test_a_worker_that_talks_nonsense_is_replaced(unstarted, home, kind):
    installed = shutil.copytree(BIN, home / "bin")
    script = IMPOSTOR.format(real=str(BIN / "aneb-worker"), reports=NONSENSE[kind])
    (installed / "aneb-worker").write_text(script)
    daemon = unstarted.start(program=installed / "anebd")
    session = daemon.connect()
    with contextlib.suppress(DaemonError):
        session.load(adder())
    np.testing.assert_array_equal(session.run(session.load(adder()), x=X)["y"], X + 1)
    assert "makes no sense" in daemon.log.read_text()
