"""What the daemon does when Apple refuses an op that the planner's table allows."""

import numpy as np
import pytest
from graphs import Graph, assert_near, transformer
from harness import wait_until
from programs import save
from wire import DaemonError, name_of


def a_transformer(layers, width=64):
    graph = Graph(layers)
    return graph.files(transformer(graph, layers, width)), graph.inputs


def ops_on_cpu(model):
    parts = [part for part in model.parts if name_of("Device", part.device) == "cpu"]
    return {count.op for part in parts for count in part.ops}


def assert_right(session, model, files, inputs):
    expected = session.run(session.load(files, device="cpu"), **inputs)["y"]
    assert_near(session.run(model, **inputs)["y"], expected, 0.02)


def test_a_refused_op_is_found_once_and_split_around(daemon, standin, home):
    standin.set(refuse_op="gelu")
    files, inputs = a_transformer(12)
    report = daemon.aneb_json("compile", save(files, home / "model"))
    assert report["device"] == "ane" and report["ane_share"] >= 0.9
    assert [part["op"] for part in report["parts"][2::2]] == ["gelu"] * 12
    failed = standin["failed_compiles"]
    assert 1 < failed <= 12
    wait_until(lambda: daemon.aneb_json("cache", "ls")["programs"][0]["variants"] == 2)
    session = daemon.restart().connect()
    model = session.load(files, device="auto")
    assert model.cached and model.ane_share == report["ane_share"]
    assert_right(session, model, files, inputs)
    assert "gelu" in ops_on_cpu(session.load(a_transformer(1, 96)[0], device="auto"))
    assert standin["failed_compiles"] == failed


def test_other_loads_get_the_cpu_until_the_search_has_ended(daemon, standin):
    standin.set(refuse_op="softmax")
    files, inputs = a_transformer(2)
    session = daemon.connect()
    first = session.load(files, device="auto")
    assert name_of("Device", first.device) == "cpu"
    assert "looking for the op to blame" in first.fallback_reason
    assert_right(session, first, files, inputs)
    wait_until(lambda: session.load(files, device="auto").ane_share > 0.8)
    assert_right(session, session.load(files, device="auto"), files, inputs)


def test_clearing_a_program_forgets_a_verdict_on_one_form(daemon, standin):
    standin.set(refuse_op="softmax")
    files, _ = a_transformer(1)
    session = daemon.connect()
    model = session.load(files, device="auto", wait_for_split=True)
    assert "softmax" in ops_on_cpu(model)
    standin.set(refuse_op=None)
    session.cache("clear", model.program_id)
    assert "softmax" not in ops_on_cpu(session.load(files, device="auto"))


def test_two_refused_ops_are_both_found(daemon, standin):
    standin.set(refuse_op="gelu,softmax")
    files, inputs = a_transformer(2, 128)
    session = daemon.connect()
    model = session.load(files, device="auto", wait_for_split=True)
    assert {"gelu", "softmax"} <= ops_on_cpu(model) and model.ane_share > 0.9
    assert_right(session, model, files, inputs)


def test_one_refused_shape_does_not_ban_the_op(daemon, standin):
    """An M2 refuses a product of 128 by 8192 with a constant, and takes others."""
    standin.set(target="m2-macos27")
    graph = Graph()
    x = graph.relu(x=graph.matmul(x=graph.input(graph.normal(128, 16)), y=graph.normal(16, 8192)))
    files = graph.files(graph.matmul(x=x, y=graph.normal(8192, 4, scale=0.01), name="y"))
    session = daemon.connect()
    model = session.load(files, device="auto", wait_for_split=True)
    assert standin["failed_compiles"] > 0
    assert [(name_of("Device", part.device), part.op) for part in model.parts] == [
        ("ane", ""),
        ("cpu", "matmul"),
    ]
    assert_right(session, model, files, graph.inputs)


def test_a_compiler_that_refuses_everything_gets_no_op_blamed(daemon, standin):
    standin.set(compile="refuse")
    files, _ = a_transformer(1)
    for _ in range(2):
        model = daemon.connect().load(files, device="auto", wait_for_split=True)
        assert name_of("Device", model.device) == "cpu"
        assert standin["failed_compiles"] == 3
    standin.set(compile=None)
    assert daemon.connect().load(a_transformer(2)[0], device="auto").ane_share == 1


def test_verdicts_lapse_with_the_os_build(daemon, standin):
    standin.set(refuse_op="gelu", os_build="26A1")
    files, _ = a_transformer(1)
    assert "gelu" in ops_on_cpu(daemon.connect().load(files, device="auto", wait_for_split=True))
    standin.set(refuse_op=None, os_build="26A2")
    assert "gelu" not in ops_on_cpu(daemon.restart().connect().load(files, device="auto"))


def test_with_device_ane_apple_has_the_last_word_and_a_refusal_says_what_auto_would_do(
    daemon, standin
):
    session = daemon.connect()
    graph = Graph()
    unprobed = graph.space_to_batch(
        x=graph.input(graph.normal(1, 1, 4, 4)), block_shape=[2, 2], paddings=[[0, 0]] * 2
    )
    assert name_of("Device", session.load(graph.files(unprobed), device="auto").device) == "cpu"
    assert session.load(graph.files(unprobed)).ane_share == 1
    with pytest.raises(
        DaemonError, match=r"(?s)refused: .*auto would split it, with 100.0% .* gather"
    ):
        session.load(a_transformer(1)[0])
    assert standin["failed_compiles"] == 1


def test_with_device_ane_apple_is_not_asked_what_it_gets_wrong_or_crashes_on(daemon, standin):
    graph = Graph()
    x = graph.input(graph.normal(2, 1, 1, 1))
    for output, cause in [(graph.atan(x=x), "large error"), (graph.conv(x=x, weight=x), "crashes")]:
        with pytest.raises(DaemonError, match=f"(?s)refused: .*{cause}.*Device auto would"):
            daemon.connect().load(graph.files(output))
    assert standin["compiles"] == 0


def test_auto_and_ane_share_a_model_that_is_all_on_the_engine(daemon, standin):
    graph = Graph()
    files = graph.files(graph.dense(graph.input(graph.normal(4, 32)), 32, 32))
    assert [daemon.connect().load(files, device=device).cached for device in ("ane", "auto")] == [
        False,
        True,
    ]


def test_a_chain_too_deep_for_one_function_runs_in_several(daemon, standin):
    graph = Graph()
    x = graph.input(np.zeros((1, 32), np.float16))
    for step in range(4500):
        x = graph.add(x=x, y=[2.0, -1.0, -0.75][step % 3])
    session = daemon.connect()
    model = session.load(graph.files(x))
    assert (len(model.parts), standin["compiles"], standin["failed_compiles"]) == (3, 2, 0)
    assert (session.run(model, **graph.inputs)[x] == 375).all()
