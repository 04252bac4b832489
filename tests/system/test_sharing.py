"""The main job: many clients, one daemon, one cache."""

import subprocess

import numpy as np
import pytest
from harness import BIN
from programs import adder, mixed, mixer, save, small_integers, tensor, text
from wire import DaemonError, outputs_of, port_of, size_of

X = small_integers(0)


def test_32_processes_on_8_programs_get_their_own_answers_with_8_compiles(daemon, home):
    weights = [small_integers(number, (8, 8)) for number in range(8)]
    running = []
    for number in range(32):
        folder = save(mixer(weights[number % 8]), home / f"client {number}")
        np.save(folder / "x.npy", small_integers(100 + number))
        command = [
            "run",
            folder,
            "-i",
            f"x={folder}/x.npy",
            "-o",
            folder,
            "--device",
            daemon.device,
        ]
        running.append(subprocess.Popen([BIN / "aneb", *command], stdout=subprocess.DEVNULL))
    for number, process in enumerate(running):
        assert process.wait() == 0
        expected = mixed(weights[number % 8], small_integers(100 + number))
        np.testing.assert_array_equal(np.load(home / f"client {number}" / "y.npy"), expected)
    cache = daemon.status()["cache"]
    assert (cache["programs"], cache["imports"], cache["compiles"]) == (8, 8, 8)
    assert (cache["misses"], cache["hits"]) == (8, 24)


def test_a_known_program_survives_a_restart_and_is_not_uploaded_again(daemon):
    weights = small_integers(1, (8, 8))
    first = daemon.connect().load(mixer(weights))
    session = daemon.restart().connect()
    again = session.load(mixer(weights))
    by_prefix = session.load(first.program_id[:8])
    assert (first.cached, again.cached, by_prefix.cached) == (False, True, True)
    np.testing.assert_array_equal(session.run(by_prefix, x=X)["y"], mixed(weights, X))
    cache = daemon.status()["cache"]
    assert (cache["uploaded_bytes"], cache["imports"], cache["compiles"]) == (0, 0, 0)


@pytest.mark.cpu_only
def test_only_the_files_that_a_program_refers_to_count(daemon):
    program, session = mixer(np.eye(8)), daemon.connect()
    assert session.supply({**program, "notes.txt": b"hello"}) == session.supply(program)
    assert session.supply(mixer(2 * np.eye(8))) != session.supply(program)
    uploaded = len(program["model.mil"]) + 2 * len(program["weights/w.bin"])
    assert daemon.status()["cache"]["uploaded_bytes"] == uploaded


@pytest.mark.cpu_only
def test_the_daemon_names_the_files_that_an_offer_lacks(daemon):
    session, main = daemon.connect(), {"model.mil": mixer(np.eye(8))["model.mil"]}
    assert session.call(load=session.load_request(main)).upload == ["model.mil"]
    session.upload(main["model.mil"])
    assert session.call(load=session.load_request(main)).offer == ["weights/w.bin"]


@pytest.mark.cpu_only
def test_a_shape_that_an_input_has_anyway_is_the_same_variant(daemon):
    session = daemon.connect()
    session.load(adder())
    assert session.load(adder(), shapes=[{"name": "x", "shape": X.shape}]).cached
    with pytest.raises(DaemonError, match=r"invalid_argument.*x"):
        session.load(adder(), shapes=[{"name": "x", "shape": [2]}])
    with pytest.raises(DaemonError, match=r'no function "other"; choose one of main'):
        session.load(adder(), function="other")


def test_pipelined_runs_keep_their_own_tensors_and_their_order(daemon):
    session = daemon.connect()
    models = [session.load(adder(amount)) for amount in (1, 2)]
    turns = [0, 0, 1, 0, 1, 1] * 5
    for number, turn in enumerate(turns):
        last = session.send(run=session.run_request(models[turn], x=small_integers(number)))
    for number, turn in enumerate(turns):
        reply = session.receive()
        assert reply.id == last - len(turns) + 1 + number
        y = outputs_of(models[turn], reply.completion)["y"]
        np.testing.assert_array_equal(y, small_integers(number) + turn + 1)


def test_a_plan_hands_tensors_from_step_to_step_and_in_place(daemon):
    session, weights = daemon.connect(), small_integers(3, (8, 8))
    add, mix = session.load(adder(2)), session.load(mixer(weights))
    first, second = session.surface(X.nbytes), session.surface(X.nbytes)
    plan = session.plan(
        (add, {"x": first, "y": second}),
        (add, {"x": second, "y": second}),
        (mix, {"x": second, "y": first}),
    )
    copies = daemon.device == "ane"  # These surfaces are shm.
    assert plan.step_copies == [copies, True, copies]
    for handle in (add.handle, mix.handle, second):
        session.free(handle)
    session.write(first, X)
    completion = session.eval(plan.handle)
    np.testing.assert_array_equal(session.read(first, port_of(mix, "y")), mixed(weights, X + 4))
    assert completion.run_ns > 0 and completion.queue_ns > 0


def test_a_surface_with_strides_of_its_own_is_repacked(daemon):
    session = daemon.connect()
    model = session.load(adder(shape=(1, 2, 1, 3)))
    padded, packed = session.surface(32, strides=[32, 16, 16, 4]), session.surface(12)
    session.write(padded, np.arange(16, dtype=np.float16))
    session.eval(session.plan((model, {"x": padded, "y": packed})).handle)
    assert session.read(packed, port_of(model, "y")).ravel().tolist() == [1, 3, 5, 9, 11, 13]


def test_a_token_shares_a_surface_until_its_last_holder_lets_go(daemon):
    camera, detector = daemon.connect(), daemon.connect()
    own = camera.surface(X.nbytes)
    token = camera.call(export_surface={"surface": own})
    shared = detector.call(import_surface={"token": token}).handle
    camera.write(own, X)
    camera.free(own)
    model = detector.load(adder())
    result = detector.surface(size_of(port_of(model, "y")))
    plan = detector.plan((model, {"x": shared, "y": result})).handle
    detector.eval(plan)
    np.testing.assert_array_equal(detector.read(result, port_of(model, "y")), X + 1)
    detector.free(shared)
    detector.free(plan)
    with pytest.raises(DaemonError, match="not_found"):
        camera.call(import_surface={"token": token})


@pytest.mark.cpu_only
def test_a_bad_plan_is_refused_by_port(daemon):
    session = daemon.connect()
    statements = [f"{tensor([4])} {name} = relu(x = x)" for name in "ab"]
    model = session.load({"model.mil": text(f"{tensor([4])} x", statements, "a, b").encode()})
    x, a, b = (session.surface(8) for _ in range(3))
    wrapping = session.surface(8, strides=[2**63])
    for surfaces, complaint in [
        ({"x": x, "a": a}, "port b has no surface"),
        ({"x": x, "a": a, "b": a}, "a and b would both write"),
        ({"x": x, "a": a, "c": b}, 'no port "c"; it has x, a, b'),
        ({"x": session.surface(7), "a": a, "b": b}, "needs 8 bytes, but its surface has 7"),
        ({"x": wrapping, "a": a, "b": b}, "but its surface has 8"),
        ({"x": session.surface(8, strides=[2, 2]), "a": a, "b": b}, "has 2 strides"),
        ({"x": session.surface(16, strides=[3]), "a": a, "b": b}, "whole float16 elements"),
        ({"x": model.handle, "a": a, "b": b}, "no surface with the handle"),
    ]:
        with pytest.raises(DaemonError, match=complaint):
            session.plan((model, surfaces))
    with pytest.raises(DaemonError, match=r"x is float16 \[4\], which is 8 bytes, not 16"):
        session.run(model, x=np.zeros(4, np.float32))
    with pytest.raises(DaemonError, match="x is missing"):
        session.run(model)


def test_counters_outlive_connections_and_workers(daemon):
    for _ in range(2):
        with daemon.connect(app="counted") as session:
            session.run(session.load(adder()), x=X)
        daemon.kill_worker()
        daemon.connect(app="other").load(adder())
    counted = next(app for app in daemon.status()["apps"] if app["name"] == "counted")
    assert (counted["pids"], counted["devices"][0]["evals"]) == ([], 2)
