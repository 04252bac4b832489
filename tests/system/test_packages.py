""".mlpackage folders, written byte by byte, from the command line to their results."""

import numpy as np
import package_writer as pw
import pytest
from programs import small_integers
from wire import port_of

ROW = pw.tensor_type(pw.FP16, [1, 4])
ROWS = pw.tensor_type(pw.FP16, [None, 4])


def halves(array):
    return pw.dense(pw.FP16, np.shape(array), np.asarray(array, "<f2").tobytes())


def package(home, operations, inputs=None, outputs=("y",), features=(), weights=None):
    function = pw.function(inputs or {"x": ROW}, operations, outputs)
    return pw.write_package(home / "a b.mlpackage", pw.model({"main": function}, features), weights)


def run(daemon, model, *options, status=0, **inputs):
    """Returns the outputs by name, or the error's text."""
    arguments = ["run", model, "--device", daemon.device, "-o", daemon.home / "out", *options]
    for number, (name, array) in enumerate(inputs.items()):
        np.save(daemon.home / f"{number}.npy", array)
        arguments += ["-i", f"{name}={daemon.home}/{number}.npy"]
    result = daemon.aneb(*arguments, status=status)
    if status:
        return result.stderr
    return {path.stem: np.load(path) for path in (daemon.home / "out").iterdir()}


def test_weights_in_a_file_and_inline_at_any_shape_in_range(daemon, home):
    matrix, bias = small_integers(1, (4, 4)), small_integers(2, 4)
    weights, (_, offset) = pw.weight_file((pw.BLOB_INT8, b"odd"), (pw.BLOB_FP16, matrix.tobytes()))
    operations = [
        pw.const("w", pw.FP16, [4, 4], pw.blob(pw.FP16, [4, 4], offset)),
        pw.operation("linear", {"y": ROWS}, x="x", weight="w", bias=halves(bias)),
    ]
    feature = pw.array_feature("x", [1, 4], ranges=[(1, 8), (4, 4)])
    model = package(home, operations, {"x": ROWS}, features=[feature], weights=weights)
    for rows, options in (1, []), (8, []), (8, ["--optimize"]):
        x = small_integers(3, (rows, 4))
        assert np.array_equal(run(daemon, model, *options, x=x)["y"], x @ matrix.T + bias)
    refusal = run(daemon, model, x=np.zeros((9, 4)), status=1)
    assert "'x' takes the shape [1..8, 4], not [9, 4]" in refusal


def test_a_model_that_fails_at_its_default_shape_says_so(daemon, home):
    operations = [pw.operation("matmul", {"y": ROWS}, x=halves(np.ones((1, 2))), y="x")]
    feature = pw.array_feature("x", [1, 4], ranges=[(1, -1), (4, 4)])
    model = package(home, operations, {"x": ROWS}, features=[feature])
    refusal = daemon.aneb("compile", model, status=1).stderr
    assert "That is with 'x' at the shape [1, 4]; it takes [1.., 4]" in refusal
    report = daemon.aneb_json("inspect", model)
    assert "fails at its default shapes" in report["warnings"][0]
    assert report["functions"][0]["ports"][0]["shape"] == [None, 4]
    x = small_integers(8, (2, 4))
    assert np.array_equal(run(daemon, model, x=x)["y"], [x.sum(axis=0)])


def test_an_image_is_a_tensor_of_a_listed_size(daemon, home):
    image = pw.tensor_type(pw.FP16, [1, 3, None, None])
    feature = pw.image_feature("x", 2, 4, listed=[(2, 4), (6, 8)])
    operations = [pw.operation("mul", {"y": image}, x="x", y=halves(0.5))]
    model = package(home, operations, {"x": image}, features=[feature])
    assert daemon.aneb_json("inspect", model)["functions"][0]["ports"][0]["shape"] == [1, 3, 2, 4]
    pixels = np.arange(144, dtype=np.uint8).reshape(1, 3, 6, 8)
    assert np.array_equal(run(daemon, model, x=pixels)["y"], pixels / 2)
    refusal = run(daemon, model, x=np.zeros((1, 3, 8, 6)), status=1)
    assert "[1, 3, 2, 4] or [1, 3, 6, 8]" in refusal


def test_the_package_names_its_default_function(daemon, home):
    functions = {
        name: pw.function({"x": ROW}, [pw.operation(op, {"y": ROW}, x="x", y=halves(3))], ["y"])
        for name, op in (("main", "add"), ("triple", "mul"))
    }
    model = pw.write_package(home / "two.mlpackage", pw.model(functions, default="triple"))
    x = small_integers(4, (1, 4))
    assert np.array_equal(run(daemon, model, x=x)["y"], 3 * x)
    assert np.array_equal(run(daemon, model, "--function", "main", x=x)["y"], x + 3)


def test_two_functions_share_a_state(daemon):
    inputs = {"x": ROW, "cache": pw.state_type(pw.FP16, [1, 4])}
    fill = [pw.operation("write_state", {}, input="cache", data="x")]
    step = [
        pw.operation("read_state", {"before": ROW}, input="cache"),
        pw.operation("add", {"after": ROW}, x="before", y="x"),
        pw.operation("write_state", {}, input="cache", data="after"),
    ]
    functions = {
        "fill": pw.function(inputs, fill, []),
        "step": pw.function(inputs, step, ["before"]),
    }
    session = daemon.connect()
    filling, stepping = (
        session.load({"model.mlmodel": pw.model(functions)}, function=name) for name in functions
    )
    x, cache, before = (session.surface(8) for _ in range(3))
    values = small_integers(7, (1, 4))
    session.write(x, values)
    session.eval(session.plan((filling, {"x": x, "cache": cache})).handle)
    plan = session.plan((stepping, {"x": x, "cache": cache, "before": before})).handle
    for count in 1, 2, 3:
        session.eval(plan)
        assert np.array_equal(session.read(before, port_of(stepping, "before")), count * values)
        assert np.array_equal(session.read(cache, port_of(stepping, "cache")), (count + 1) * values)


def test_a_classifier_gives_its_probabilities(daemon, home):
    results = {"label": pw.tensor_type(pw.STRING), "scores": pw.dict_type()}
    operations = [
        pw.operation("softmax", {"p": ROW}, x="x"),
        pw.operation("classify", results, probabilities="p", classes=pw.labels("abcd")),
    ]
    outputs = run(daemon, package(home, operations, outputs=results), x=np.log([[1, 2, 2, 5]]))
    assert list(outputs) == ["p"]
    assert np.allclose(outputs["p"], [[0.1, 0.2, 0.2, 0.5]], atol=1e-3)


def test_ports_keep_names_that_mil_text_cannot_spell(daemon, home):
    operations = [pw.operation("sub", {"0.é": ROW}, x="in.1", y="in_1")]
    model = package(home, operations, {"in.1": ROW, "in_1": ROW}, ["0.é"])
    first, second = small_integers(5, (1, 4)), small_integers(6, (1, 4))
    outputs = run(daemon, model, **{"in.1": first, "in_1": second})
    assert np.array_equal(*outputs.values(), first - second)
    ports = daemon.aneb_json("compile", model, "--device", daemon.device)["ports"]
    assert [port["name"] for port in ports] == ["in.1", "in_1", "0.é"]


@pytest.mark.cpu_only
def test_every_field_that_can_hold_elements(daemon, home):
    constants = {
        "floats": (pw.FP32, pw.floats([0.5, -2], [2]), [0.5, -2]),
        "packed": (pw.INT32, pw.integers([-1, 2**31 - 1], [2]), [-1, 2**31 - 1]),
        "unpacked": (
            pw.INT32,
            pw.immediate(pw.INT32, [2], pw.field(2, pw.field(1, -7), pw.field(1, 0))),
            [-7, 0],
        ),
        "bools": (pw.BOOL, pw.immediate(pw.BOOL, [2], pw.field(3, pw.packed(1, [0, 1]))), [0, 1]),
        "bytes": (pw.INT8, pw.dense(pw.INT8, [2], b"\x80\x7f"), [-128, 127]),
    }
    operations = [
        pw.const(name, dtype, [2], value) for name, (dtype, value, _) in constants.items()
    ]
    outputs = run(daemon, package(home, operations, outputs=constants), x=np.zeros((1, 4)))
    assert {name: list(array) for name, array in outputs.items()} == {
        name: expected for name, (_, _, expected) in constants.items()
    }


def with_operations(*operations):
    return pw.model({"main": pw.function({"x": ROW}, operations, ["y"])})


def nested_conditions(depth):
    operation = pw.operation("relu", {"y": ROW}, x="x")
    for _ in range(depth):
        operation = pw.operation("cond", {"y": ROW}, blocks=[pw.block([operation], ["y"])])
    return with_operations(operation)


def nested_tuple_types(depth):
    """Built from the inside out as a list of prefixes, to stay linear."""
    prefixes, size = [], 0
    for number in [3, 1] * depth + [3]:
        prefixes.append(pw.varint(number << 3 | 2) + pw.varint(size))
        size += len(prefixes[-1])
    return with_operations(pw.operation("f", {"y": b"".join(reversed(prefixes))}))


def adding(constant):
    return with_operations(pw.operation("add", {"y": ROW}, x="x", y=constant))


BAD_PACKAGES = {
    "legacy neural network": lambda: pw.field(1, 4) + pw.field(500, pw.field(1, b"layer")),
    "is a pipeline": lambda: pw.field(1, 4) + pw.field(202, pw.field(1, b"stage")),
    "no ML program": lambda: pw.field(1, 4) + pw.field(300, b""),
    "Git LFS pointer": lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "cut off or damaged": lambda: adding(halves(1))[:-9],
    "needs 8 bytes, but has 4": lambda: adding(pw.dense(pw.FP16, [4], b"1234")),
    "needs 4 values": lambda: adding(pw.floats([1, 2], [4])),
    "too large": lambda: adding(pw.dense(pw.FP16, [2**32, 2**32], b"")),
    "outside the model's folder": lambda: adding(pw.blob(pw.FP16, [4], 64, "@model_path/../w")),
    "'z' is not defined": lambda: adding("z"),
    "is no name for an op": lambda: with_operations(pw.operation("f(); g", {"y": ROW})),
    "nesting deeper than 32": lambda: nested_conditions(500),
    "'y' is tuple": lambda: nested_tuple_types(50_000),
    "far more memory": lambda: pw.field(2, pw.field(1) * 300_000),
}


@pytest.mark.cpu_only
@pytest.mark.parametrize("cause", BAD_PACKAGES)
def test_a_bad_package_is_named_with_its_cause(daemon, home, cause):
    model = pw.write_package(home / "bad.mlpackage", BAD_PACKAGES[cause]())
    message = daemon.aneb("compile", model, status=1).stderr
    assert "bad.mlpackage" in message
    assert cause in message
