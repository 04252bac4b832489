"""Pipelines: programs in a row."""

import interface_writer as iw
import numpy as np
import package_writer as pw
import pytest
from binding import import_aneb
from numpy.testing import assert_array_equal

aneb = import_aneb()

ROW = pw.tensor_type(pw.FP16, [1, 4])
X = np.array([[1, -2, 3, -4]], np.float16)


def described(inputs, outputs):
    return iw.description(*(dict.fromkeys(names, iw.array()) for names in (inputs, outputs)))


def stage(operation, output, kind=ROW, opset="CoreML8", **inputs):
    """Every stage calls its intermediate result `t`."""
    operations = [
        pw.operation(operation, {"t": kind}, **inputs),
        pw.operation("identity", {output: kind}, x="t"),
    ]
    names = [name for name in inputs.values() if isinstance(name, str)]
    function = pw.function(dict.fromkeys(names, kind), operations, [output], opset)
    return iw.program(described(names, [output]), function)


def nested(depth):
    model = stage("relu", "y", x="x")
    for _ in range(depth):
        model = iw.pipeline(described("x", "y"), model)
    return model


def test_stages_pass_values_by_name_across_types_opsets_and_nesting(daemon, home, device):
    inner = iw.pipeline(
        described("a", "c"),
        stage("add", "x", opset="CoreML6", x="a", y="a"),  # Not the outer pipeline's x.
        stage("mul", "c", x="x", y="a"),
    )
    model = iw.pipeline(
        described("x", ["y", "a"]),
        stage("relu", "a", x="x"),
        inner,
        stage("sub", "y", pw.tensor_type(pw.FP32, [1, 4]), x="c", y="x"),
    )
    outputs = aneb.load(pw.write_package(home / "p.mlpackage", model)).predict({"x": X})
    assert list(outputs) == ["y", "a"]
    assert_array_equal(outputs["a"], [[1, 0, 3, 0]])
    assert_array_equal(outputs["y"], [[1, 2, 15, 4]])
    deepest = aneb.load(pw.write_package(home / "deep.mlpackage", nested(8)), device)
    assert_array_equal(deepest(x=X)["y"], [[1, 0, 3, 0]])


@pytest.mark.cpu_only
def test_a_pipeline_keeps_its_flexible_shapes_and_its_last_stages_labels(daemon, home):
    rows = pw.tensor_type(pw.FP16, [None, 4])
    results = {"label": pw.tensor_type(pw.STRING), "odds": pw.dict_type()}
    operations = [
        pw.operation(
            "reduce_sum", {"p": pw.tensor_type(pw.FP16, [4])}, x="a", axes=pw.integers([0], [1])
        ),
        pw.operation("classify", results, probabilities="p", classes=pw.labels("abcd")),
    ]
    last = iw.program(described("a", results), pw.function({"a": rows}, operations, results))
    inputs = {"x": iw.array([1, 4], ranges=[(1, 3), (4, 4)])}
    whole = iw.description(inputs, {"label": iw.TEXT, "odds": iw.DICTIONARY}, label="label")
    stages = pw.field(1, pw.field(1, stage("relu", "a", rows, x="x")), pw.field(1, last))
    model = aneb.load(pw.write_package(home / "p.mlpackage", iw.model(whole, 200, stages)))
    odds = {"a": 1, "b": 2, "c": 3, "d": 4}
    assert model.predict({"x": np.vstack([X, -X])}) == {"label": "d", "odds": odds}
    with pytest.raises(aneb.InvalidArgument, match=r"1\.\.3"):
        model.predict({"x": np.zeros((4, 4))})


LEGACY = iw.model(described("a", "y"), 500, pw.field(1, b"layer"))
GATHER = stage("gather", "a", opset="CoreML7", x="x", indices=pw.integers([-1], [1]))
BAD_PIPELINES = {
    "legacy neural network": [stage("relu", "a", x="x"), LEGACY],
    "needs 'b', which is neither": [stage("relu", "a", x="x"), stage("relu", "y", x="b")],
    "needs 'y', which is neither": [stage("relu", "a", x="x")],
    "takes 'a' as tensor<fp16, [4]>": [
        stage("relu", "a", x="x"),
        stage("relu", "y", pw.tensor_type(pw.FP16, [4]), x="a"),
    ],
    "the same minimum_deployment_target": [GATHER, stage("relu", "y", x="a")],
    "nested 8 deep at most": [nested(8)],
    "nested 8 deep at most; put": [nested(500)],
    "cut off or damaged": [b"stage"],
}


@pytest.mark.cpu_only
@pytest.mark.parametrize("cause", BAD_PIPELINES)
def test_a_bad_pipeline_is_named_with_its_cause(unstarted, home, cause):
    model = iw.pipeline(described("x", "y"), *BAD_PIPELINES[cause])
    path = pw.write_package(home / "bad.mlpackage", model)
    assert cause in unstarted.aneb("inspect", path, status=1).stderr
