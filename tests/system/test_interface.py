"""What a model declares around its program: as it is shown, and as predict() and `run` use it."""

import json

import interface_writer as iw
import numpy as np
import package_writer as pw
import pytest
from binding import import_aneb
from numpy.testing import assert_allclose, assert_array_equal
from programs import save, text

aneb = import_aneb()

ROW = pw.tensor_type(pw.FP16, [1, 4])
SCORES = np.log([[1, 2, 5, 2]])
METADATA = (
    pw.field(1, "Sorts pets")
    + pw.field(2, "1.2")
    + pw.field(3, b"\x1b[31mZo\xeb")
    + pw.field(4, "MIT")
    + pw.entry(100, "source", "a test")
)
TEXT_LABELS = ["cat", "dog", "\x1b]0;é\x07", "eel"]


def classifier(home, form, labels=TEXT_LABELS, name="pets"):
    """softmax(x + shift), where `shift` is optional."""
    is_text = isinstance(labels[0], str)
    described = iw.description(
        {"x": iw.array([1, 4]), "shift": iw.array([1, 4], iw.FLOAT16, default=2.5)},
        {"pet": iw.TEXT if is_text else iw.INTEGER, "odds": iw.DICTIONARY},
        about={"x": "Scores"},
        label="pet",
        metadata=METADATA,
    )
    if form == "mlmodelc":
        row = "tensor<fp16, [1, 4]>"
        statements = [f"{row} sum = add(x = x, y = shift)", f"{row} p = softmax(x = sum)"]
        files = {
            "model.mil": text(f"{row} x, {row} shift", statements, "p").encode(),
            "coremldata.bin": iw.compiled_description(described, labels, "p"),
        }
        return save(files, home / f"{name}.mlmodelc")
    results = {"pet": pw.tensor_type(pw.STRING), "odds": pw.dict_type()}
    classes = pw.labels(labels) if is_text else iw.number_labels(labels)
    operations = [
        pw.operation("add", {"sum": ROW}, x="x", y="shift"),
        pw.operation("softmax", {"p": ROW}, x="sum"),
        pw.operation("classify", results, probabilities="p", classes=classes),
    ]
    function = pw.function({"x": ROW, "shift": ROW}, operations, results)
    return pw.write_package(home / f"{name}.mlpackage", iw.program(described, function))


INTERFACE = {
    "inputs": [
        {"name": "x", "port": "x", "type": "tensor", "description": "Scores", "dtype": "float32"},
        {"name": "shift", "port": "shift", "type": "tensor", "description": ""}
        | {"dtype": "float16", "default": 2.5},
    ],
    "outputs": [
        {"name": "pet", "port": "p", "type": "label", "description": ""},
        {"name": "odds", "port": "p", "type": "probabilities", "description": ""},
    ],
    "labels": TEXT_LABELS,
    "metadata": {"description": "Sorts pets", "version": "1.2", "author": "\x1b[31mZo?"}
    | {"license": "MIT", "custom": {"source": "a test"}},
}
both_forms = pytest.mark.parametrize("form", ["mlpackage", "mlmodelc"])


@both_forms
def test_inspect_the_wire_and_python_show_the_same_interface(daemon, home, device, form):
    path = classifier(home, form)
    assert daemon.aneb_json("inspect", path)["functions"][0]["interface"] == INTERFACE
    shown = daemon.aneb("inspect", path).stdout
    for words in "Sorts pets", "source: a test", "by default 2.5", "4: cat, dog, \\x1b]0;é":
        assert words in shown
    assert "\x1b" not in shown
    model = aneb.load(path, device)
    assert model.interface == INTERFACE
    assert list(model(x=SCORES, shift=SCORES * 0)) == ["p"]
    assert daemon.aneb_json("inspect", model.id)["functions"][0]["interface"] == INTERFACE
    reply = daemon.connect().call(load={"source": {"program_id": model.id}})
    assert json.loads(reply.interface_json) == INTERFACE


@both_forms
def test_a_classifier_gives_labels_under_its_declared_names(daemon, home, device, form):
    for labels in TEXT_LABELS, [7, -1, 2**40, 0]:
        path = classifier(home, form, labels, name=f"{labels[0]}")
        batch = [{"x": SCORES}, {"x": SCORES, "shift": [[3, 0, 0, 0]]}]
        first, second = aneb.load(path, device).predict(batch)
        assert (list(first), first["pet"], second["pet"]) == (["pet", "odds"], labels[2], labels[0])
        assert first["odds"] == pytest.approx(dict(zip(labels, [0.1, 0.2, 0.5, 0.2])), abs=2e-3)
        np.save(home / "x.npy", np.log([[1, 3, 4, 2]]))
        command = "run", path, "--device", device, "-i", f"x={home}/x.npy"
        top = daemon.aneb_json(*command)["outputs"][0]["labels"]
        assert [each["label"] for each in top] == [labels[place] for place in (2, 1, 3, 0)]
        assert_allclose([each["probability"] for each in top], [0.4, 0.3, 0.2, 0.1], atol=2e-3)
    assert daemon.aneb(*command).stdout.split()[-7::2] == [str(2**40), "-1", "0", "7"]


@pytest.mark.cpu_only
@pytest.mark.parametrize("default", [2.5, -np.inf])
def test_an_optional_input_has_its_default_until_it_is_given(daemon, home, default):
    inputs = {"x": iw.array([1, 4]), "y": iw.array([1, 4], default=default)}
    described = iw.description(inputs, {"z": iw.array([1, 4], iw.FLOAT16)})
    function = pw.function(
        dict.fromkeys("xy", ROW), [pw.operation("add", {"z": ROW}, x="x", y="y")], "z"
    )
    path = pw.write_package(home / "m.mlpackage", iw.program(described, function))
    x = np.array([[1, 2, 3, 4]], np.float32)
    model = aneb.load(path)
    assert_array_equal(model.predict({"x": x})["z"], x + np.float32(default), strict=True)
    assert_array_equal(model.predict({"x": x, "y": x})["z"], 2 * x)
    with pytest.raises(aneb.InvalidArgument, match='"x" is missing'):
        model.predict({"y": x})
    np.save(home / "x.npy", x)
    daemon.aneb("run", path, "-i", f"x={home}/x.npy", "-o", home)
    assert_array_equal(np.load(home / "z.npy"), x + default)
    assert daemon.aneb("run", path, status=1).stderr.endswith("for 'x' float16 [1, 4]\n")


@pytest.mark.cpu_only
def test_predict_keeps_states_apart_and_needs_no_description(daemon):
    row = "tensor<fp16, [2]>"
    statements = [
        f"{row} old = read_state(input = total)",
        f"{row} y = add(x = x, y = old)",
        "write_state(input = total, data = y)",
    ]
    model = aneb.load(aneb.Program(text(f"{row} x, state<{row}> total", statements, "y")))
    assert model.interface is None
    first, second = model.make_state(), model.make_state()
    second.write_state("total", np.array([10, 20], np.float32))
    for state, expected in (first, [1, 2]), (second, [11, 22]), (first, [2, 4]):
        expected = np.array(expected, np.float32)
        assert_array_equal(model.predict({"x": [1, 2]}, state=state)["y"], expected, strict=True)
        assert_array_equal(state.read_state("total"), expected, strict=True)
    with pytest.raises(aneb.InvalidArgument, match="it has total"):
        first.read_state("sum")
    with pytest.raises(aneb.InvalidArgument, match="takes a dict"):
        model.predict(np.zeros(2))


@pytest.mark.cpu_only
def test_a_compiled_model_runs_whatever_has_become_of_its_description(daemon, home):
    path = classifier(home, "mlmodelc")
    whole = (path / "coremldata.bin").read_bytes()
    pointer = b"version https://git-lfs.github.com/spec/v1\n"
    damaged = [b"", whole[:90], whole[:-20], whole.replace(iw.sized(b"cat"), b"\xff" * 11)]
    for data, cause in [(pointer, "git lfs pull"), *((each, "is damaged") for each in damaged)]:
        (path / "coremldata.bin").write_bytes(data)
        model = aneb.load(path)
        assert cause in model.warnings[0]
        assert_allclose(model(x=SCORES, shift=SCORES * 0)["p"], [[0.1, 0.2, 0.5, 0.2]], atol=1e-3)


@pytest.mark.cpu_only
def test_apples_compiler_keeps_the_interface_of_the_package(unstarted, corpus):
    package, compiled = (
        unstarted.aneb_json("inspect", corpus / f"silero/silero-vad-unified-v6.0.0.{form}")
        for form in ("mlpackage", "mlmodelc")
    )
    interface = compiled["functions"][0]["interface"]
    assert interface == package["functions"][0]["interface"]
    (stated,) = json.loads(next(corpus.glob("silero/*.mlmodelc/metadata.json")).read_text())
    assert interface["metadata"]["author"] == stated["author"]
    assert interface["metadata"]["custom"] == stated["userDefinedMetadata"]
    assert [each["name"] for each in interface["outputs"]] == [
        each["name"] for each in stated["outputSchema"]
    ]
