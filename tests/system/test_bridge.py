"""libane_bridge. Its one client outlives each test's daemon, as it would a restart."""

import ctypes

import numpy as np
import pytest
from binding import BRIDGE, LOADABLE, NOT_LOADABLE
from bridge import Bridge, sizes
from harness import wait_until
from numpy.testing import assert_array_equal
from programs import SHAPE, adder, mixed, mixer, small_integers, tensor, text, weight_file
from wire import name_of

pytestmark = pytest.mark.skipif(not LOADABLE, reason=NOT_LOADABLE)

X = small_integers(0)
WEIGHTS = small_integers(1, (8, 8))


@pytest.fixture
def bridge(daemon):
    opened = Bridge(BRIDGE)
    assert opened.init() == opened.init() == 0
    return opened


def compile_plain(bridge, source, inputs=(X.nbytes,), outputs=(X.nbytes,), weights=None):
    blob = (weights, len(weights or b""))
    return bridge.compile(
        source + b"not part", len(source), *blob, *sizes(*inputs), *sizes(*outputs)
    )


def device_of(daemon, files):
    """Where the bridge puts a program: it asks for `auto`, whichever device is under test."""
    with daemon.connect() as session:
        return name_of("Device", session.load(files, device="auto").device)


def evaluate(bridge, kernel):
    bridge.write(kernel, 0, X)
    assert bridge.eval(kernel)
    return bridge.read(kernel, 0, SHAPE)


def test_weights_come_in_one_file_or_by_name(bridge, daemon):
    source = mixer(WEIGHTS)["model.mil"]
    blob = bridge.blob(bridge.build_weight_blob, WEIGHTS.astype(np.float32))
    assert blob == weight_file(WEIGHTS)
    one = compile_plain(bridge, source.replace(b"w.bin", b"weight.bin"), weights=blob)
    names = (ctypes.c_char_p * 2)(b"@model_path/unused.bin", b"@model_path/weights/w.bin")
    files = (ctypes.c_char_p * 2)(b"", blob)
    buffers = (*sizes(4 * X.nbytes), *sizes(X.nbytes))
    named = bridge.compile_multi_weights(
        source, len(source), names, files, sizes(0, len(blob))[1], 2, *buffers
    )
    for kernel in (one, named):
        assert_array_equal(evaluate(bridge, kernel), mixed(WEIGHTS, X))
        bridge.free(kernel)
    wait_until(lambda: daemon.status()["clients"][0]["surfaces"] == 0)


@pytest.mark.linux_only
def test_indices_and_strides_are_the_devices(bridge, daemon):
    kind = tensor((1, 2, 1, 21))
    statements = [f"{kind} q = sub(x = a, y = b)", f"{kind} p = add(x = a, y = b)"]
    # The stand-in pads rows to 64 bytes, and numbers symbols against their written order.
    on_ane = device_of(daemon, adder()) == "ane"
    inputs, outputs = (f"{kind} a, {kind} b", "p, q") if on_ane else (f"{kind} b, {kind} a", "q, p")
    source = text(inputs, statements, outputs).encode()
    kernel = compile_plain(bridge, source, (128, 128), (128, 128))
    shape = (2, 32 if on_ane else 21)
    a, b = small_integers(1, shape), small_integers(2, shape)
    for index, array in enumerate([b, a] if on_ane else [a, b]):
        bridge.write(kernel, index, array)
    assert bridge.eval(kernel)
    for index, expected in enumerate([a - b, a + b] if on_ane else [a + b, a - b]):
        assert_array_equal(bridge.read(kernel, index, shape)[:, :21], expected[:, :21])
    bridge.free(kernel)


@pytest.mark.cpu_only
def test_failures_are_printed_and_harm_nothing(bridge, capfd):
    source = adder()["model.mil"]
    assert not compile_plain(bridge, source.replace(b"x = x", b"x = z"))
    assert "model.mil:4:" in capfd.readouterr().err
    assert not compile_plain(bridge, source, inputs=(8, 8))
    assert "1 inputs and 1 outputs, but 2 and 1" in capfd.readouterr().err
    assert not bridge.eval(None)
    bridge.free(None)
    kernel = compile_plain(bridge, source)
    bridge.write(kernel, 0, np.concatenate([X, X]))
    assert "only 512 of 1024 bytes" in capfd.readouterr().err
    for index in (-1, 1):
        bridge.write(kernel, index, X * 0)
        assert np.isnan(bridge.read(kernel, index, SHAPE)).all()
    assert bridge.eval(kernel)
    assert_array_equal(bridge.read(kernel, 0, SHAPE), X + 1)
    bridge.free(kernel)


def test_a_kernel_keeps_its_inputs_through_a_restart(bridge, daemon):
    kernel = compile_plain(bridge, adder()["model.mil"])
    bridge.write(kernel, 0, X)
    daemon.kill()
    daemon.start()
    assert bridge.eval(kernel)
    assert_array_equal(bridge.read(kernel, 0, SHAPE), X + 1)
    bridge.free(kernel)


@pytest.mark.cpu_only
def test_the_compile_count_never_nears_the_old_limit(bridge):
    bridge.reset_compile_count()
    counts = []
    for _ in range(40):
        counts.append(bridge.get_compile_count())
        bridge.free(compile_plain(bridge, adder()["model.mil"]))
    assert counts == [*range(32), *[32] * 8]


@pytest.mark.cpu_only
def test_transposed_and_int8_blobs(bridge, daemon):
    matrix = np.float32([[1, -2, 3], [-254, 0.9, 100]])
    assert bridge.blob(bridge.build_weight_blob_transposed, matrix) == weight_file(matrix.T)
    scale = ctypes.c_float()
    blob = bridge.blob(bridge.build_weight_blob_quantized, matrix, ctypes.byref(scale))
    quantized = np.int8([[1, -1, 2], [-127, 0, 50]])
    assert scale.value == 2
    assert (blob[:4], blob[64:]) == (b"\xef\xbe\xad\xde", quantized.tobytes())
    assert bridge.blob(bridge.build_weight_blob_int8, quantized) == blob

    stored = 'BLOBFILE(path = string("@model_path/weights/weight.bin"), offset = uint64(0))'
    statements = [
        f"tensor<int8, [2, 3]> q = const()[val = tensor<int8, [2, 3]>({stored})]",
        'tensor<fp16, [2, 3]> w = cast(x = q, dtype = string("fp16"))',
        "tensor<fp16, [2, 3]> y = add(x = x, y = w)",
    ]
    source = text("tensor<fp16, [2, 3]> x", statements, "y").encode()
    kernel = compile_plain(bridge, source, weights=blob)
    on_ane = device_of(daemon, {"model.mil": source, "weights/weight.bin": blob}) == "ane"
    assert bridge.eval(kernel)
    assert_array_equal(bridge.read(kernel, 0, (2, 32 if on_ane else 3))[:, :3], quantized)
    bridge.free(kernel)
