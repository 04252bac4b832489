"""Order, deadlines, back-pressure and load slots, through the daemon. No test here times anything:
the worker is frozen while evals are queued, and the trace tells the order in which they ran."""

import contextlib
import os
import signal

import numpy as np
import pytest
from harness import freeze, wait_until
from programs import adder, small_integers
from wire import DaemonError, port_of

X = small_integers(0)


@contextlib.contextmanager
def frozen(daemon, *sessions):
    worker = daemon.worker_pid()
    freeze(worker)
    try:
        yield
        for session in sessions:
            session.status()  # Its earlier requests have been taken once this is answered.
    finally:
        os.kill(worker, signal.SIGCONT)


def client(daemon, program=None, **hello):
    session = daemon.connect(**hello)
    plan, _ = session.bind(session.load(program or adder()))
    session.eval(plan)
    return session, plan


def order_of(daemon, *clients, each):
    """The apps of the evals that ran, when all clients had `each` of them queued."""
    observer = daemon.connect(observer=True)
    observer.call(trace={})
    with frozen(daemon, *(session for session, _ in clients)):
        last = [[session.submit(plan) for _ in range(each)][-1] for session, plan in clients]
    for (session, _), request in zip(clients, last):
        assert session.outcome(request) == "ok"
    with observer:
        return [event.app for event in observer.call(trace={}).events if event.kind == 0]


def test_higher_classes_go_first_unless_an_operator_says_otherwise(daemon, standin):
    standin.set(dispatch_us=2000)
    low, high = (client(daemon, app=name, priority=name) for name in ("background", "interactive"))
    assert order_of(daemon, low, high, each=6)[:5].count("interactive") >= 4
    daemon.aneb("app", "set", "interactive", "--priority", "background")
    daemon.aneb("app", "set", "background", "--priority", "default")
    low[0].free(low[0].bind(low[0].load(adder()))[0])  # The worker has heard by now.
    assert order_of(daemon, low, high, each=6)[:5].count("background") >= 4
    daemon.restart().connect(app="interactive", priority="interactive")
    assert daemon.status()["clients"][0]["priority"] == "background"


def test_weights_divide_device_time(daemon, standin):
    standin.set(dispatch_us=2000)
    clients = client(daemon, app="heavy", weight=3), client(daemon, app="light")
    order = order_of(daemon, *clients, each=48)
    assert 27 <= order[:48].count("heavy") <= 44
    light = next(app for app in daemon.status()["apps"] if app["name"] == "light")
    assert light["devices"][0]["waited_behind"] == "heavy"


def test_a_long_plan_yields_between_its_steps(daemon, standin):
    standin.set(dispatch_us=2000)
    short, session = client(daemon, app="short"), daemon.connect(app="long")
    model, surface = session.load(adder()), session.surface(X.nbytes)
    plan = session.plan(*[(model, {"x": surface, "y": surface})] * 20).handle
    session.eval(plan)
    order = order_of(daemon, (session, plan), short, each=2)
    assert order.count("long") == 40 and order[:15].count("short") == 2


def test_expired_cancelled_and_freed_evals_write_nothing_and_keep_their_order(daemon):
    session = daemon.connect()
    model, counter = session.load(adder()), session.surface(X.nbytes)
    plan, doomed = (session.plan((model, {"x": counter, "y": counter})).handle for _ in range(2))
    with frozen(daemon, session):
        queued = [session.submit(plan, deadline_ns=1), session.submit(plan), session.submit(plan)]
        session.call(cancel={"request": queued[1]})
        queued.append(session.submit(plan, deadline_ns=2**64 - 1))
    assert [session.outcome(request) for request in queued] == ["expired", "cancelled", "ok", "ok"]
    assert np.all(session.read(counter, port_of(model, "y")) == 2)
    session.free(doomed)
    with pytest.raises(DaemonError, match="no plan with the handle"):
        session.eval(doomed)


def test_freeing_everything_under_a_running_eval_is_safe(daemon, standin):
    session = daemon.connect()
    model = session.load(adder(output="y_standin_dispatch_us_300000"))
    plan, surfaces = session.bind(model)
    queued = [session.submit(plan) for _ in range(3)]
    wait_until(lambda: daemon.device_status()["running"])
    for handle in (*surfaces.values(), model.handle, plan):
        session.free(handle)
    outcomes = [session.outcome(request) for request in queued]
    assert (outcomes[0], outcomes[-1]) == ("ok", "cancelled")
    wait_until(lambda: standin["loaded"] == standin["live_surfaces"] == 0)


def test_a_full_queue_pushes_back(daemon):
    session, plan = client(daemon)
    depth = session.welcome.limits.queue_depth
    with frozen(daemon, session):
        queued = [session.submit(plan) for _ in range(depth)]
        with pytest.raises(DaemonError, match="again"):
            session.eval(plan)
    assert depth >= 127 and {session.outcome(request) for request in queued} == {"ok"}


def test_more_models_than_slots_all_work_and_a_pinned_one_stays(unstarted):
    daemon = unstarted.start("--load-slots", 3)
    session, favourite = daemon.connect(app="many"), daemon.connect(app="favourite")
    pinned = favourite.load(adder(50))
    favourite.call(prepare={"model": pinned.handle, "residency": "RESIDENCY_PIN"})
    models = [session.load(adder(amount)) for amount in range(5)]
    with pytest.raises(DaemonError, match=r"limit.*--load-slots"):
        session.call(prepare={"model": models[0].handle, "residency": "RESIDENCY_PIN"})
    for amount, model in [*enumerate(models)] * 2:
        np.testing.assert_array_equal(session.run(model, x=X)["y"], X + amount)
    assert daemon.device_status()["loaded_programs"] == 3

    session.call(prepare={"model": models[1].handle})
    loads = daemon.device_status()["loads"]
    session.run(models[1], x=X)
    favourite.run(pinned, x=X)
    assert daemon.device_status()["loads"] == loads
    reloads = {app["name"]: app["devices"][0]["reloads"] for app in daemon.status()["apps"]}
    assert reloads["favourite"] == 0 < reloads["many"]


def test_many_busy_clients_take_turns_at_one_slot(unstarted):
    daemon = unstarted.start("--load-slots", 1)
    clients = [client(daemon, adder(amount)) for amount in range(4)]
    queued = [(session, session.submit(plan)) for _ in range(5) for session, plan in clients]
    assert {session.outcome(request) for session, request in queued} == {"ok"}


def test_loaded_programs_keep_to_their_byte_budget(unstarted):
    daemon = unstarted.start("--load-bytes", 1)
    session = daemon.connect()
    models = [session.load(adder(amount)) for amount in range(3)]
    for amount, model in enumerate(models):
        np.testing.assert_array_equal(session.run(model, x=X)["y"], X + amount)
    wait_until(lambda: daemon.device_status()["loaded_programs"] == 1)


def test_apps_take_turns_at_compiling(daemon, standin):
    standin.set(compile_ms=100)
    greedy, modest = daemon.connect(app="greedy"), daemon.connect(app="modest")
    programs, own = [greedy.supply(adder(amount)) for amount in range(30)], modest.supply(adder(99))
    for program in programs:
        greedy.send(load=greedy.load_request(program))
    wait_until(lambda: daemon.status()["cache"]["imports"] == 30 and standin["compiles"] >= 2)
    modest.load(own)
    assert standin["compiles"] < 30
