"""Workers that die, hang or forget."""

import numpy as np
import pytest
from harness import freeze, wait_until
from programs import adder, small_integers
from wire import DaemonError, port_of

X = small_integers(0)


def works(session, model, amount=1):
    return np.array_equal(next(iter(session.run(model, x=X).values())), X + amount)


def test_the_same_handles_work_after_the_worker_is_killed(daemon):
    session = daemon.connect()
    model = session.load(adder(3))
    plan, surfaces = session.bind(model)
    for number in range(4):
        daemon.kill_worker()
        session.write(surfaces["x"], small_integers(number))
        session.eval(plan)
        y = session.read(surfaces["y"], port_of(model, "y"))
        np.testing.assert_array_equal(y, small_integers(number) + 3)
    device = daemon.device_status()
    assert (device["restarts"], device["compiles"]) == (4, 1)


def test_a_frozen_worker_is_replaced_and_its_queue_goes_on(unstarted):
    daemon = unstarted.start("--eval-timeout", 0.3)
    session = daemon.connect()
    plan, _ = session.bind(session.load(adder()))
    freeze(daemon.worker_pid())
    queued = [session.submit(plan) for _ in range(3)]
    wait_until(lambda: daemon.device_status()["queued"] == 3)
    assert [session.outcome(request) for request in queued] == ["ok"] * 3
    assert "did not answer" in daemon.status()["errors"][-1]["message"]


def test_only_the_running_eval_is_lost_and_it_is_never_run_again(daemon, standin):
    session = daemon.connect()
    plan, _ = session.bind(session.load(adder()))
    session.eval(plan)
    standin.inject("eval", "hang")
    queued = [session.submit(plan) for _ in range(3)]
    wait_until(lambda: standin["eval_faults"] == 1)
    daemon.kill_worker()
    assert [session.outcome(request) for request in queued] == ["lost", "ok", "ok"]
    assert standin["evals"] == 4


@pytest.mark.parametrize("fault", ["fail", "throw", "silent"])
def test_one_failed_eval_fails_alone(daemon, standin, fault):
    session = daemon.connect()
    plan, _ = session.bind(session.load(adder()))
    standin.inject("eval", fault)
    queued = [session.submit(plan) for _ in range(3)]
    assert [session.outcome(request) for request in queued] == ["device", "ok", "ok"]
    assert daemon.device_status()["restarts"] == 0


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_program_that_fells_its_worker_twice_is_quarantined(unstarted, standin, fault):
    options = ("--eval-timeout", 0.25)
    daemon, program = unstarted.start(*options), adder(output=f"y_standin_eval_{fault}")
    session, bystander = daemon.connect(), daemon.connect()
    model, innocent = session.load(program), bystander.load(adder())
    plan, _ = session.bind(model)
    outcomes = [session.outcome(session.submit(plan)) for _ in range(3)]
    assert outcomes == ["lost", "lost", "quarantined"]
    assert works(bystander, innocent)
    assert "quarantine" in bystander.load(program, device="auto").fallback_reason
    assert daemon.status()["cache"]["quarantined"] == 1

    session = daemon.restart(*options).connect()
    with pytest.raises(DaemonError, match=r"quarantined.*aneb cache clear"):
        session.load(program)
    if fault == "crash":
        session.cache("clear", model.program_id)
    else:
        standin.set(os_build="26Z999")
        daemon.kill_worker()
    session.load(program)
    assert daemon.status()["cache"]["quarantined"] == 0


def test_being_killed_counts_only_against_a_program_that_never_ran(daemon, standin):
    session = daemon.connect()
    plan, _ = session.bind(session.load(adder()))

    def kill_during_eval():
        standin.inject("eval", "hang")
        faults, request = standin["eval_faults"], session.submit(plan)
        wait_until(lambda: standin["eval_faults"] > faults)
        daemon.kill_worker()
        assert session.outcome(request) == "lost"

    for _ in range(2):
        session.eval(plan)
        kill_during_eval()
    for _ in range(2):
        kill_during_eval()
    assert session.outcome(session.submit(plan)) == "quarantined"


def test_a_compile_that_never_ends_times_out_while_evals_go_on(unstarted, standin):
    daemon = unstarted.start("--compile-timeout", 1)
    stuck, busy = daemon.connect(), daemon.connect()
    model = busy.load(adder())
    program = stuck.supply(adder(output="y_standin_compile_hang"))
    request = stuck.send(load=stuck.load_request(program))
    wait_until(lambda: daemon.device_status()["compiling"])
    wait_until(lambda: not works(busy, model) or daemon.device_status()["restarts"] == 1)
    with pytest.raises(DaemonError, match=r"timeout.*--compile-timeout"):
        stuck.wait(request)
    assert works(busy, model) and daemon.device_status()["errors"] == 0


def test_a_compile_whose_worker_dies_is_a_named_error_and_is_not_cached(daemon, standin):
    session = daemon.connect()
    standin.inject("compile", "hang")
    request = session.send(load=session.load_request(session.supply(adder())))
    wait_until(lambda: standin["compile_faults"] == 1)
    daemon.kill_worker()
    with pytest.raises(DaemonError, match=r"lost.*worker died.*while compiling"):
        session.wait(request)
    assert not daemon.connect().load(adder()).cached


def test_a_client_that_quits_and_returns_joins_its_own_compile(daemon, standin):
    standin.set(compile_ms=300)
    with daemon.connect() as impatient:
        impatient.send(load=impatient.load_request(impatient.supply(adder())))
        wait_until(lambda: daemon.device_status()["compiling"])
    assert daemon.connect().load(adder()).cached
    assert standin["compiles"] == 1


@pytest.mark.parametrize("call", ["compile", "load"])
def test_resident_programs_run_while_another_is_stuck_getting_ready(daemon, standin, call):
    stuck, busy = daemon.connect(), daemon.connect()
    model = busy.load(adder())
    standin.inject(call, "hang")
    stuck.send(load=stuck.load_request(stuck.supply(adder(2))))
    wait_until(lambda: standin[f"{call}_faults"] == 1)
    assert works(busy, model) and works(busy, busy.load(adder()))


def test_a_device_that_keeps_forgetting_has_failed_and_nothing_is_missing(daemon, standin):
    session = daemon.connect()
    model = session.load(adder())
    standin.set(eval="timeout")
    with pytest.raises(DaemonError, match=r"^device: .*timed out"):
        session.run(model, x=X)


def test_loads_and_compiles_that_the_device_forgot_are_redone_unseen(daemon, standin):
    session = daemon.connect()
    model = session.load(adder())
    assert works(session, model)
    standin.forget_loads()
    assert works(session, model) and standin["compiles"] == 1
    standin.forget_loads()
    standin.drop_cache()
    assert works(session, model) and standin["compiles"] == 2


def test_a_new_os_build_makes_a_cached_program_cold(daemon, standin):
    daemon.connect().load(adder())
    standin.set(os_build="26Z999")
    assert not daemon.restart().connect().load(adder()).cached


def test_a_refusal_is_remembered_and_a_passing_failure_is_not(daemon, standin):
    session = daemon.connect()
    standin.inject("compile", "fail", times=2)
    with pytest.raises(DaemonError, match="device"):
        session.load(adder())
    standin.set(compile=None)
    assert works(session, session.load(adder()))

    refused = adder(output="y_standin_compile_refuse")
    with pytest.raises(DaemonError, match="refused"):
        session.load(refused)
    compiles, session = standin["compiles"], daemon.restart().connect()
    with pytest.raises(DaemonError, match="refused"):
        session.load(refused)
    model = session.load(refused, device="auto")
    assert (model.device, bool(model.fallback_reason)) == (2, True)
    assert works(session, model) and standin["compiles"] == compiles


def test_an_app_whose_compiles_fail_lets_others_go_first(unstarted, standin):
    daemon = unstarted.start("--compile-pause", 600)
    careless, careful = daemon.connect(app="careless"), daemon.connect(app="careful")
    bad = [careless.supply(adder(n, "y_standin_compile_refuse")) for n in range(14)]
    for program in bad:
        careless.send(load=careless.load_request(program))
    for _ in range(4):
        careless.receive()
    assert works(careful, careful.load(adder()))
    # The pauses double from 0.1 s, so all 14 would take over three minutes.
    listed = careful.cache("list")["programs"]
    assert 4 <= sum(bool(program["verdicts"]) for program in listed) < 14


def test_a_device_with_fewer_slots_than_expected_goes_unnoticed(daemon, standin):
    standin.set(load_cap=3)
    session = daemon.connect()
    models = [session.load(adder(amount)) for amount in range(6)]
    assert all(works(session, model, amount) for amount, model in enumerate(models))
    assert daemon.device_status()["restarts"] == 0


def test_a_full_device_means_evict_then_recycle_once_then_busy(daemon, standin):
    session = daemon.connect()
    model = session.load(adder())
    with pytest.raises(DaemonError, match="busy"):
        session.load(adder(output="y_standin_load_busy"))
    assert daemon.device_status()["restarts"] == 1
    assert works(session, model)


def test_handles_outlive_a_new_worker_that_cannot_open_the_device_at_first(daemon, standin):
    session = daemon.connect()
    model = session.load(adder())
    assert works(session, model)
    standin.set(self_test="exposed", load="busy")
    daemon.kill_worker()
    wait_until(lambda: daemon.device_status()["restarts"] >= 2)
    standin.set(load=None)
    assert works(session, model)
