"""What the command line, status and Python say of a model's parts and precision."""

import re

import numpy as np
import pytest
from binding import LOADABLE, NOT_LOADABLE
from programs import adder, mixed, save, small_integers, tensor, text, weight_file

needs_python = pytest.mark.skipif(not LOADABLE, reason=NOT_LOADABLE)

CHANNELS, WIDTH = 256, 32
SHAPE = (1, CHANNELS, 1, WIDTH)
CONV_FLOPS = 2 * CHANNELS * CHANNELS * WIDTH
WEIGHTS = small_integers(1, (CHANNELS, CHANNELS)) % 2
X = small_integers(2, SHAPE) % 2
ORDER = np.arange(WIDTH, dtype=np.int32)[::-1].copy()


def convolution(inputs, first, dtype="fp16"):
    """y is a convolution of `rows`, which the statement `first`, on line 4, makes."""
    kernel = (CHANNELS, CHANNELS, 1, 1)
    blob = 'BLOBFILE(path = string("@model_path/w.bin"), offset = uint64(64))'
    statements = [
        f"{tensor(SHAPE, dtype)} rows = {first}",
        f"{tensor(kernel)} stored = const()[val = {tensor(kernel)}({blob})]",
        f'{tensor(kernel, dtype)} w = cast(x = stored, dtype = string("{dtype}"))',
        f"{tensor(SHAPE, dtype)} y = conv(x = rows, weight = w)",
    ]
    return {"model.mil": text(inputs, statements, "y").encode(), "w.bin": weight_file(WEIGHTS)}


@pytest.fixture
def shuffler(home):
    inputs = f"{tensor(SHAPE)} x, {tensor([WIDTH], 'int32')} order"
    gather = "gather(x = x, indices = order, axis = int32(3))"
    return save(convolution(inputs, gather), home / "shuffler")


@pytest.fixture
def in_float32(home):
    return save(convolution(f"{tensor(SHAPE, 'fp32')} x", "relu(x = x)", "fp32"), home / "wide")


def check_split(facts):
    first, second = facts["parts"]
    assert (first["device"], first["op"], first["line"]) == ("cpu", "gather", 4)
    assert first["ops"]["gather"] == 1 and first["reason"]
    assert second["device"] == "ane" and second["ops"]["conv"] == 1
    assert (second["op"], second["line"], second["reason"]) == (None, None, None)
    assert second["flops"] == pytest.approx(CONV_FLOPS, rel=0.01)
    assert 0.99 < facts["ane_share"] <= 1


@pytest.mark.cpu_only
def test_a_model_on_the_cpu_is_one_part(daemon, home):
    report = daemon.aneb_json("compile", save(adder(), home / "m"), "--device=cpu")
    (part,) = report["parts"]
    assert (report["ane_share"], part["device"], part["ops"]) == (0, "cpu", {"add": 1})
    assert (part["reason"], part["op"], part["line"]) == (None, None, None)


def test_the_command_line_tells_of_a_split(daemon, standin, shuffler, home):
    check_split(daemon.aneb_json("compile", shuffler))
    printed = daemon.aneb("compile", shuffler).stdout
    assert "of the arithmetic is on the ANE" in printed
    assert re.search(r"Part 1 is on the CPU: \S*model.mil:4:.*gather", printed)
    for name, array in (("x", X), ("order", ORDER)):
        np.save(home / name, array)
    inputs = [f"-i{name}={home / name}.npy" for name in ("x", "order")]
    assert "split into 2 parts" in daemon.aneb("run", shuffler, *inputs, "-o", home).stderr
    np.testing.assert_array_equal(np.load(home / "y.npy"), mixed(WEIGHTS, X[..., ::-1]))


@needs_python
def test_python_and_the_status_tell_of_a_split(daemon, standin, shuffler):
    import aneb

    with aneb.load(shuffler) as model:
        check_split({"parts": model.parts, "ane_share": model.ane_share})
        (listed,) = daemon.status()["models"]
        check_split(listed)
        assert (listed["id"], listed["name"], listed["device"]) == (model.id, "shuffler", "ane")
        assert "on the ANE, as cpu (gather) > ane" in daemon.aneb("status").stdout


def test_float32_stays_on_the_cpu_unless_the_command_line_allows_fp16(daemon, standin, in_float32):
    assert daemon.aneb_json("compile", in_float32)["ane_share"] == 0
    assert daemon.aneb_json("compile", in_float32, "--precision=fp16")["ane_share"] > 0.99
    assert daemon.aneb_json("verify", in_float32, "--precision=fp16")["ok"]


@needs_python
@pytest.mark.filterwarnings("ignore:running on the CPU")
def test_python_chooses_the_precision(daemon, standin, in_float32):
    import aneb

    assert aneb.load(in_float32).device == "cpu"
    model = aneb.load(in_float32, precision="fp16")
    assert (model.device, model.outputs["y"].dtype) == ("ane", np.float32)
    np.testing.assert_array_equal(model(x=X)["y"], mixed(WEIGHTS, X))
    with pytest.raises(aneb.InvalidArgument, match="model, fp16"):
        aneb.load(in_float32, precision="fp8")


def test_compile_waits_for_the_split_around_a_surprise(daemon, standin, home):
    standin.set(refuse_op="tanh")
    model = save(convolution(f"{tensor(SHAPE)} x", "tanh(x = x)"), home / "m")
    parts = daemon.aneb_json("compile", model)["parts"]
    assert [(part["device"], part["op"]) for part in parts] == [("cpu", "tanh"), ("ane", None)]
