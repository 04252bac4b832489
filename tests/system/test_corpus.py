"""Public models that others made, against results that others recorded or NumPy works out."""

import json
import re
import struct

import numpy as np
import pytest
from programs import mixed
from wire import name_of, size_of

ENGINES = [
    pytest.param(None, marks=pytest.mark.cpu_only, id="cpu"),
    *(
        pytest.param(target, marks=[pytest.mark.ane_only, pytest.mark.linux_only])
        for target in ("m2-macos14", "m2-macos27", "m4-macos27")
    ),
]
on_one_target = pytest.mark.parametrize("daemon", ENGINES[:2], indirect=True)


@pytest.fixture(params=ENGINES)
def daemon(unstarted, request):
    """On the CPU, or with device auto on the stand-in as each target."""
    if request.param:
        request.getfixturevalue("standin").set(target=request.param)
        unstarted.device = "auto"
    return unstarted.start()


@pytest.fixture
def run(daemon, corpus):
    """Runs `aneb run` on the corpus entry's file that the pattern names."""

    def run(pattern, *options, status=0, **inputs):
        (model,) = corpus.glob(pattern)
        folder = daemon.home / "out"
        arguments = ["run", model, "--device", daemon.device, "-o", folder, *options]
        for name, array in inputs.items():
            np.save(daemon.home / f"{name}.npy", array)
            arguments += ["-i", f"{name}={daemon.home}/{name}.npy"]
        result = daemon.aneb(*arguments, status=status)
        return result.stderr if status else {path.stem: np.load(path) for path in folder.iterdir()}

    return run


def load(daemon, model, **options):
    """A function that evaluates the model many times on one connection."""
    session = daemon.connect()
    compiled = daemon.aneb_json("compile", model, "--device", "cpu")
    loaded = session.load(compiled["id"], **options)
    return lambda **inputs: session.run(loaded, **inputs)


def floats(path, *shape):
    return np.fromfile(path, "<f4").reshape(shape)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def assert_near_peak(found, expected, share):
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= share * np.abs(expected).max()


def test_attention_is_within_3_percent_of_a_real_ane(run, corpus):
    x = floats(corpus / "ane-attention/input.x.f32", 1, 768, 1, 64)
    recorded = floats(corpus / "ane-attention/expected.out.f32", 1, 768, 1, 64)
    assert_near_peak(run("ane-attention", x=x)["out"], recorded, 0.03)


def test_mnist_says_7_as_text_and_as_a_package(run, corpus):
    image = floats(corpus / "mnist/input.Input3.f32", 1, 1, 28, 28)
    text, package = (
        run(f"mnist/*.{form}", Input3=image)["Plus214_Output_0"]
        for form in ("mlmodelc", "mlpackage")
    )
    assert text.argmax() == 7
    np.testing.assert_array_equal(text, package)


def test_a_palette_with_half_its_indices_is_refused_with_the_cause(run):
    message = run("mnist-lut/*.mlpackage", status=1)
    assert "Parameter193" in message
    assert "needs 2560 bytes, but has 1280" in message


def speech_probabilities(detector, frames):
    hidden = cell = np.zeros((1, 128), np.float32)
    probabilities = []
    for frame in frames:
        outputs = detector(audio_input=frame, hidden_state=hidden, cell_state=cell)
        hidden, cell = outputs["new_hidden_state"], outputs["new_cell_state"]
        probabilities.append(outputs["vad_output"].item())
    return probabilities


# The expected values are the uncompressed model's, so the others' tolerances are what compression
# itself costs in an independent evaluator, and a little more.
@pytest.mark.parametrize(
    ("entry", "tolerance"),
    [("silero", 0.002), ("silero-int8", 0.012), ("silero-lut6", 0.018), ("silero-lut4", 0.14)],
)
def test_silero_follows_onnx_runtime_with_its_states_fed_back(daemon, corpus, entry, tolerance):
    frames = floats(corpus / "silero/input.audio_input.f32", 32, 1, 576)
    expected = floats(corpus / "silero/expected.vad_output.f32", 32)
    text, package = (
        speech_probabilities(load(daemon, next(corpus.glob(f"{entry}/*.{form}"))), frames)
        for form in ("mlmodelc", "mlpackage")
    )
    np.testing.assert_allclose(text, expected, atol=tolerance, rtol=0)
    assert text == package


@pytest.mark.ane_only
def test_silero_and_mnist_run_wholly_on_the_ane_in_fp16(daemon, run, corpus):
    frames = floats(corpus / "silero/input.audio_input.f32", 32, 1, 576)
    expected = floats(corpus / "silero/expected.vad_output.f32", 32)
    daemon.device = "ane"
    detector = load(daemon, next(corpus.glob("silero/*.mlpackage")), precision="PRECISION_FP16")
    np.testing.assert_allclose(speech_probabilities(detector, frames), expected, atol=0.02, rtol=0)
    image = floats(corpus / "mnist/input.Input3.f32", 1, 1, 28, 28)
    digits = run("mnist/*.mlpackage", "--precision", "fp16", Input3=image)
    assert digits["Plus214_Output_0"].argmax() == 7


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def dtln_weights(path):
    """Yields the file's tensors in order. Each follows a record of 64 bytes that gives its size."""
    data = path.read_bytes()
    record = 64
    while record < len(data):
        size, start = map(int, np.frombuffer(data, "<u8", 2, record + 8))
        yield np.frombuffer(data, "<f4", size // 4, start).astype(np.float64)
        record = -(-(start + size) // 64) * 64


def dtln(weights, microphone, loopback, states):
    """DTLN-aec's first stage as published: normalised log spectra, two Keras LSTMs and a mask."""
    features = []
    for spectrum in (microphone, loopback):
        logs = np.log(spectrum.ravel().astype(np.float64) + 1e-7)
        standard = (logs - logs.mean()) / np.sqrt(logs.var() + 1e-7)
        features.append(standard * next(weights) + next(weights))
    x = np.concatenate(features)
    new_states = []
    for hidden, cell in states[0].transpose(0, 2, 1):
        sums = x @ next(weights).reshape(-1, 512) + hidden @ next(weights).reshape(-1, 512)
        enter, forget, fresh, leave = np.split(sums + next(weights), 4)
        cell = sigmoid(forget) * cell + sigmoid(enter) * np.tanh(fresh)
        x = sigmoid(leave) * np.tanh(cell)
        new_states.append(np.stack([x, cell], axis=-1))
    mask = sigmoid(x @ next(weights).reshape(128, 257) + next(weights))
    return mask.reshape(1, 1, 257), np.array([new_states])


def test_dtln_with_its_loops_and_lists_agrees_with_numpy(daemon, corpus):
    (package,) = corpus.glob("dtln-aec/*.mlpackage")
    (weight_file,) = package.glob("**/weight.bin")
    model = load(daemon, package)
    states = np.zeros((1, 2, 128, 2), np.float32)
    for microphone, loopback in np.abs(normal(4, 2, 1, 1, 257)):
        mask, new_states = dtln(dtln_weights(weight_file), microphone, loopback, states)
        outputs = model(mic_magnitude=microphone, lpb_magnitude=loopback, states_in=states)
        states = outputs["Identity_1"]
        np.testing.assert_allclose(outputs["Identity"], mask, atol=1e-4)
        np.testing.assert_allclose(states, new_states, atol=1e-4)


def test_a_hand_written_backward_pass_of_attention(run):
    x = normal(1, 7680, 1, 256).astype(np.float16)
    parts = np.split(x.astype(np.float32).reshape(7680, 256), [3072, 6144, 6912])
    weights, gradients, queries, keys = (part.reshape(12, -1, 256) for part in parts)
    scores = weights * (gradients - (weights * gradients).sum(-1, keepdims=True)) / 8
    expected = np.stack([keys @ scores.transpose(0, 2, 1), queries @ scores])
    assert_near_peak(run("hand-sdpa-bwd", x=x)["out"], expected.reshape(1, 1536, 1, 256), 0.01)


X = np.array([-2, 0.5, 3, -0.25])
ROWS = np.arange(24).reshape(1, 6, 4)
SMALL_PROGRAMS = {
    "add": ("add/*.mlmodelc", [], {"x": ROWS[:, :5, :2].reshape(1, 10), "y": np.full((1, 10), 3)},
            {"var_3": [[0, 3, 12, 15, 24, 27, 36, 39, 48, 51]]}),
    "affine-int8": ("affine-int8", [], {"input": np.zeros(4)}, {"output": [-63.5, 0, 0.5, 64]}),
    "subnormal": ("subnormal", [], {"input": np.zeros(5)},
                  {"output": np.array([1, 168, 1023, 1024, -168]) / 2**24}),
    "hand-matmul": ("hand-matmul", [], {"W": ROWS, "x": ROWS[:, :4, :2]},
                    {"y": ROWS @ ROWS[:, :4, :2]}),
    "dynamic-gather": ("dynamic-gather", [], {"data": ROWS[0, :3, :2], "indices": [[-1, 0, 7]]},
                       {"output": [[[8, 9], [0, 1], [8, 9]]]}),
    "enumerated": ("enumerated", [], {"input": X[:2]}, {"output": [0, 0.5]}),
    "multifunction": ("multifunction", ["--function", "second"], {"input": X[:3]},
                      {"output": [0, 0.5, 3]}),
    "multifunction-pkg": ("multifunction-pkg/*.mlpackage", ["--function", "add_one"], {"x": [3]},
                          {"add_one": [4]}),
    "stateful": ("stateful", [], {"x": [X], "state_0": [X], "state_1": [[1, 2, 3, 4]]},
                 {"y": [4 * X + [1, 2, 3, 4]]}),
}  # fmt: skip


@pytest.mark.parametrize("entry", SMALL_PROGRAMS)
def test_small_programs_give_exact_results(run, entry):
    pattern, options, inputs, expected = SMALL_PROGRAMS[entry]
    outputs = run(pattern, *options, **inputs)
    for name, values in expected.items():
        assert outputs[name].tolist() == np.asarray(values).tolist()


BLOB = re.compile(
    r'<(fp16|int8), ?\[([\d, ]+)\]>\(BLOBFILE\(\D*?@model_path/(.+?)"\), ?\D+64\((\d+)'
)


def with_made_up_weights(text):
    """The program's files, and its weights in the order of the text."""
    files, weights = {"model.mil": text.encode()}, []
    for dtype, shape, path, offset in BLOB.findall(text):
        values = np.random.default_rng(len(weights)).integers(-1, 2, json.loads(f"[{shape}]"))
        weights.append((values / 32).astype("<f2") if dtype == "fp16" else values.astype("i1"))
        at, data = int(offset), weights[-1].tobytes()
        header = struct.pack(
            "<IIQQ40x", 0xDEADBEEF, 1 if dtype == "fp16" else 4, len(data), at + 64
        )
        files[path] = files.get(path, struct.pack("<II", 1, 2)).ljust(at, b"\0") + header + data
    return files, weights


@on_one_target
@pytest.mark.parametrize("entry", ["hand-qkv", "hand-sdpa-fwd", "hand-rwkv", "hand-w8a8"])
def test_hand_written_programs_run_on_made_up_weights(daemon, corpus, entry):
    files, weights = with_made_up_weights((corpus / entry / "model.mil").read_text())
    session = daemon.connect()
    model = session.load(files)
    plan, surfaces = session.bind(model)
    inputs = [port for port in model.ports if name_of("Role", port.role) == "input"]
    for port in inputs:
        x = normal(*port.shape).astype(name_of("Dtype", port.dtype))
        session.write(surfaces[port.name], x)
    session.eval(plan)
    for number, port in enumerate(model.ports[len(inputs) :]):
        chunk = {"surface": surfaces[port.name], "length": min(size_of(port), 1 << 20)}
        found = np.frombuffer(session.call(surface_read=chunk), name_of("Dtype", port.dtype))
        assert np.isfinite(found).all() and found.any()
        if entry == "hand-qkv":
            assert_near_peak(found, mixed(weights[number][:, :, 0, 0], x).ravel(), 0.01)
