"""The daemon repeats a model's first real eval on the CPU, and acts on wrong numbers."""

import numpy as np
import pytest
from harness import wait_until
from programs import kernel_of, mixed, save, tensor, text, weight_file
from wire import name_of

CHANNELS = 128
SHAPE = (1, CHANNELS, 1, 64)
WEIGHTS = np.random.default_rng(1).normal(0, 0.2, (CHANNELS, CHANNELS)).astype(np.float16)
X = np.random.default_rng(2).uniform(-1, 1, SHAPE).astype(np.float16)
ROW = tensor(SHAPE)
STATEMENTS = [
    kernel_of(WEIGHTS),
    f"{ROW} a = conv(x = x, weight = w)",
    f"{ROW} b = relu(x = a)",
    f"{ROW} c = softmax(x = b, axis = int32(1))",
    f"{ROW} d = conv(x = c, weight = w)",
    f"{ROW} scores = tanh(x = d)",
]
PROGRAM = {
    "model.mil": text(f"{ROW} x", STATEMENTS, "scores").encode(),
    "weights/w.bin": weight_file(WEIGHTS),
}


def is_right(session, model):
    powers = np.exp(np.maximum(mixed(WEIGHTS, X), 0))
    expected = np.tanh(mixed(WEIGHTS, powers / powers.sum(axis=1, keepdims=True)))
    return np.allclose(session.run(model, x=X)["scores"], expected, atol=0.003)


def load(session, device="auto", **options):
    return session.load(PROGRAM, device=device, **options)


def opinions(daemon):
    return [
        model["second_opinion"] for model in daemon.status()["models"] if model["device"] == "ane"
    ]


def verdicts(daemon):
    (program,) = daemon.aneb_json("cache", "ls")["programs"]
    return [verdict["state"] for verdict in program["verdicts"]]


def find_wrong(daemon, standin):
    """Returns a session, with a model that has been found wrong."""
    standin.set(wrong_op="softmax")
    session = daemon.connect()
    model = load(session)
    assert not is_right(session, model)
    wait_until(lambda: daemon.status()["errors"])
    return session, model


@pytest.mark.ane_only
def test_the_first_real_eval_is_checked_once_and_counted_once(daemon):
    session = daemon.connect()
    model = load(session)
    session.run(model, x=np.zeros_like(X))
    assert opinions(daemon) == ["pending"]
    assert is_right(session, model)
    wait_until(lambda: opinions(daemon) == ["right"])
    status = daemon.status()
    assert status["health"] == "ok" and not status["errors"] and not verdicts(daemon)
    assert {unit["name"]: unit["evals"] for unit in status["devices"]} == {"ane": 2, "cpu": 0}
    load(daemon.restart().connect())
    assert opinions(daemon) == ["right"]


def test_wrong_numbers_are_reported_and_the_op_is_found_and_avoided(daemon, standin):
    session, model = find_wrong(daemon, standin)
    status = daemon.status()
    (problem,) = status["problems"]
    assert "wrong numbers for model.mil: the output 'scores' of part 1" in problem
    assert status["health"] == "warning" and status["models"][0]["wrong_numbers"] == problem
    assert problem in daemon.log.read_text() and verdicts(daemon) == ["wrong_numbers"]
    assert "aneb_cache_wrong_numbers_programs 1" in daemon.aneb("status", "--prometheus").stdout
    assert problem in load(session, "ane").warnings

    meanwhile = load(session)
    assert name_of("Device", meanwhile.device) == "cpu" and problem in meanwhile.fallback_reason
    assert is_right(session, meanwhile)

    repaired = load(session, wait_for_split=True)
    assert [name_of("Device", part.device) for part in repaired.parts] == ["ane", "cpu", "ane"]
    assert repaired.parts[1].op == "softmax" and "large error" in repaired.parts[1].reason
    assert is_right(session, repaired)
    wait_until(lambda: "right" in opinions(daemon))

    compiles = standin["compiles"]
    session = daemon.restart().connect()
    assert is_right(session, model := load(session)) and len(model.parts) == 3
    assert standin["compiles"] == compiles and daemon.status()["health"] == "ok"


def test_with_no_op_to_blame_the_cpu_is_used_until_the_os_changes(daemon, standin):
    find_wrong(daemon, standin)
    standin.set(wrong_op=None)  # The trials are compiled from now on, and are all right.
    session = daemon.restart().connect()
    model = load(session, wait_for_split=True)
    assert name_of("Device", model.device) == "cpu" and "wrong numbers" in model.fallback_reason
    compiles = standin["compiles"]
    assert is_right(session, load(session, wait_for_split=True))
    assert standin["compiles"] == compiles and daemon.status()["health"] == "warning"

    standin.set(os_build="later")
    session = daemon.restart().connect()
    assert is_right(session, model := load(session)) and name_of("Device", model.device) == "ane"
    assert daemon.status()["health"] == "ok"
    wait_until(lambda: opinions(daemon) == ["right"])


def test_verify_confirms_the_verdict_or_clears_it(daemon, standin, home):
    find_wrong(daemon, standin)[0].close()
    folder = save(PROGRAM, home / "model")
    assert daemon.aneb_json("verify", folder, status=1)["verdict"] == "confirmed"
    assert verdicts(daemon) == ["wrong_numbers"]

    standin.set(wrong_op=None)
    standin.drop_cache()
    daemon.restart()
    assert daemon.aneb_json("verify", folder)["verdict"] == "cleared"
    wait_until(lambda: not verdicts(daemon))
    assert name_of("Device", load(daemon.connect()).device) == "ane"
    assert daemon.aneb_json("verify", folder)["verdict"] is None


def test_cache_clear_has_a_loaded_model_checked_again(daemon, standin):
    session, model = find_wrong(daemon, standin)
    session.cache("clear", model.program_id)
    assert opinions(daemon) == ["pending"] and daemon.status()["health"] == "ok"
    # An eval can reach the worker before that news does.
    wait_until(lambda: not is_right(session, model) and verdicts(daemon) == ["wrong_numbers"])


def test_it_can_be_turned_off(unstarted, standin):
    standin.set(wrong_op="softmax")
    daemon = unstarted.start("--no-second-opinion")
    session = daemon.connect()
    assert not is_right(session, load(session))
    assert opinions(daemon) == [None]
    assert name_of("Device", load(daemon.restart().connect()).device) == "ane"
