"""Finding the op that broke: `aneb verify` against float32, `run --keep` and `inspect --time`."""

import numpy as np
import pytest
from graphs import Graph, assert_near, transformer
from programs import save

FIRST_LINE = 3


def words(graph, home, *outputs):
    for name, array in graph.inputs.items():
        np.save(home / f"{name}.npy", array)
    given = [f"--input={name}={home}/{name}.npy" for name in graph.inputs]
    return [save(graph.files(*outputs), home / "model"), *given]


def normalised_by_hand(graph, x, of="fp16"):
    squares = graph.mul(x=x, y=x, name="squares", of=of)
    mean = graph.reduce_mean(x=squares, axes=[-1], keep_dims=True, of=of)
    return graph.mul(x=x, y=graph.rsqrt(x=mean, of=of), name="y", of=of)


def one_loud_row(graph):
    """Its reciprocal root is so small that losing it is, at that op, no error to speak of."""
    x = graph.normal(4, 32)
    x[2] *= 1000
    return x


def after_a_mask(graph, x):
    """Overflows too, but to no harm."""
    masked = graph.add(x=graph.input(np.full(4, -100, np.float16)), y=[0.0, 0.0, 0.0, -65504.0])
    return graph.mul(x=x, y=graph.reduce_sum(x=graph.softmax(x=masked), keep_dims=True))


def test_verify_names_the_op_that_overflows(daemon, home):
    graph = Graph()
    x = one_loud_row(graph)
    given = words(graph, home, normalised_by_hand(graph, after_a_mask(graph, graph.input(x))))
    report = daemon.aneb_json("verify", *given, status=1)
    culprit = report["fp32"]["culprit"]
    assert not report["ok"]
    assert [culprit[key] for key in ("variable", "op", "fault")] == ["squares", "mul", "overflow"]
    assert culprit["peak"] == pytest.approx((x.astype(float) ** 2).max(), 0.01)
    said = daemon.aneb("verify", *given, status=1).stderr
    assert f"line {FIRST_LINE + 4}: squares = mul(...) overflows" in said and "layer_norm" in said


@pytest.mark.cpu_only
def test_verify_passes_a_sound_model_whose_mask_overflows(daemon, home):
    graph = Graph()
    noise = graph.random_uniform(shape=[64], low=0.0, high=1.0, seed=3, rank=1)
    y = after_a_mask(graph, graph.add(x=transformer(graph, 1), y=noise))
    found = daemon.aneb_json("verify", *words(graph, home, y))["fp32"]
    assert found["culprit"] is None and 0 < found["outputs"][0]["relative_error"] < 0.01


def cancellation(graph):
    """Past 2048, float16 has no fractions."""
    raised = graph.add(x=graph.input(graph.normal(16)), y=3000.0)
    return graph.relu(x=graph.sub(x=raised, y=3000.0, name="culprit"))


def underflow(graph):
    squares = graph.square(x=graph.input(graph.normal(16, scale=1e-5)), name="culprit")
    return graph.sqrt(x=squares)


@pytest.mark.cpu_only
@pytest.mark.parametrize(("build", "fault"), [(cancellation, "drift"), (underflow, "underflow")])
def test_verify_tells_other_faults_apart(daemon, home, build, fault):
    graph = Graph()
    report = daemon.aneb_json("verify", *words(graph, home, build(graph)), status=1)
    assert [report["fp32"]["culprit"][key] for key in ("variable", "fault")] == ["culprit", fault]


@pytest.mark.cpu_only
def test_verify_shows_what_fp16_would_do_to_a_float32_model(daemon, home):
    graph = Graph()
    x = graph.input(one_loud_row(graph).astype(np.float32))
    given = words(graph, home, normalised_by_hand(graph, x, "fp32"))
    as_it_is = daemon.aneb("verify", *given, status=None)
    # Where there is an ANE to verify, it refuses float32.
    assert as_it_is.returncode == 0 or "--precision fp16" in as_it_is.stderr
    culprit = daemon.aneb_json("verify", *given, "--precision=fp16", status=1)["fp32"]["culprit"]
    assert (culprit["variable"], culprit["line"]) == ("squares", FIRST_LINE)


def test_run_keeps_any_result(daemon, home, device):
    graph = Graph()
    x, weights = graph.normal(64, 128), graph.normal(128, 128, scale=0.1)
    hidden = graph.linear(x=graph.input(x), weight=weights, name="hidden")
    given = ["run", *words(graph, home, graph.relu(x=hidden, name="y")), "--device", device]
    report = daemon.aneb_json(*given, "--keep=hidden", "--keep=y", "-o", home / "out")
    assert [each["name"] for each in report["outputs"]] == ["y", "hidden"]
    assert_near(np.load(home / "out/hidden.npy"), (x.astype(float) @ weights.T).astype("f2"))
    assert [each["name"] for each in daemon.aneb_json(*given)["outputs"]] == ["y"]
    assert "gives 'hiden'" in daemon.aneb(*given, "--keep=hiden", status=1).stderr


def test_inspect_times_each_part_and_each_cpu_op(daemon, home, device):
    graph = Graph()
    x = graph.tan(x=graph.input(graph.normal(64, 128)))
    model = save(graph.files(graph.tan(x=graph.dense(x, 128, 128))), home / "model")
    found = daemon.aneb_json("inspect", model, "--time")["time"]
    is_split = device == "ane" or found["standin"]
    devices = ["cpu", "ane", "cpu"] if is_split else ["cpu"]
    lines = [(3, "tan"), (5, "tan")] if is_split else [(3, "tan"), (4, "linear"), (5, "tan")]
    assert [part["device"] for part in found["parts"]] == devices
    assert [(each["line"], each["op"]) for each in found["cpu_ops"]] == lines
    assert all(each["seconds"] > 0 for each in found["parts"] + found["cpu_ops"])
    assert ("stand-in" in daemon.aneb("inspect", model, "--time").stdout) == found["standin"]
