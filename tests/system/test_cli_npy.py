""".npy files as NumPy writes them, into `aneb run` and out again."""

import io
import pickle
import subprocess

import numpy as np
import pytest
from harness import BIN
from programs import save, tensor, text

pytestmark = pytest.mark.cpu_only


def copier(folder, ports):
    """Each input NAME comes out as NAME_out. `ports` has each one's shape and dtype."""
    types = {name: tensor(*port) for name, port in ports.items()}
    inputs = ", ".join(f"{kind} {name}" for name, kind in types.items())
    statements = [f"{kind} {name}_out = identity(x = {name})" for name, kind in types.items()]
    source = text(inputs, statements, ", ".join(f"{name}_out" for name in types))
    return save({"model.mil": source.encode()}, folder)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asarray(array), version)
    return file.getvalue()


def run(daemon, model, files, **how):
    words = []
    for name, data in files.items():
        (daemon.home / f"{name} in.npy").write_bytes(data)
        words += ["-i", f"{name}={daemon.home}/{name} in.npy"]
    return daemon.aneb("run", model, *words, "-o", daemon.home / "new/out", **how)


def output(daemon, name):
    return np.load(daemon.home / "new/out" / f"{name}_out.npy")


@pytest.mark.parametrize("port", ["fp16", "fp32", "int32"])
def test_every_dtype_order_and_version_gives_the_same(daemon, home, port):
    values = np.random.default_rng(1).integers(-100, 100, (2, 3, 5))
    arrays = {}
    for code in "?bBhHiIqQefdgFD":
        kind = np.dtype(code)
        fitting = values > 0 if code == "?" else abs(values) if kind.kind == "u" else values
        for end, order in ("<C", ">C", "<F", ">F"):
            arrays[f"x{len(arrays)}"] = fitting.astype(kind.newbyteorder(end), order=order)
    model = copier(home / "model", dict.fromkeys(arrays, (values.shape, port)))
    versions = [(1, 0), (2, 0), (3, 0)]
    run(daemon, model, {name: npy(arrays[name], versions[i % 3]) for i, name in enumerate(arrays)})
    for name, array in arrays.items():
        assert output(daemon, name).dtype == port.replace("fp", "float")
        np.testing.assert_array_equal(output(daemon, name), array.real, str(array.dtype))


def test_an_input_in_the_home_folder_needs_no_help_from_the_shell(daemon, home):
    model = copier(home / "model", {"x": ((2,), "int32")})
    np.save(home / "x.npy", [3, 4])
    words = ["run", model, "-i", "x=~/x.npy", "-o", home / "new/out"]
    daemon.aneb(*words, env={**daemon.env, "HOME": str(home)})
    assert output(daemon, "x").tolist() == [3, 4]


def test_floats_round_as_numpy_does_and_files_are_as_numpy_writes_them(daemon, home):
    random = np.random.default_rng(2)
    doubles = random.uniform(-1, 1, (3, 20000)) * 2.0 ** random.integers(-26, 16, (3, 20000))
    doubles[1, :4] = [np.inf, -np.inf, 65519, 1 + 2**-11 + 2**-40]
    arrays = {"a": doubles, "b": doubles.astype("f4"), "c": np.float64(2.5), "d": np.arange(3)}
    model = copier(home / "model", {name: (array.shape, "fp16") for name, array in arrays.items()})
    run(daemon, model, {name: npy(array) for name, array in arrays.items()})
    for name, array in arrays.items():
        assert (home / f"new/out/{name}_out.npy").read_bytes() == npy(array.astype("f2"))


def test_a_bad_file_names_the_port_what_it_expects_and_the_cause(daemon, home):
    model = copier(home / "model", {"x": ((1, 2), "fp16"), "n": ((2,), "int32")})
    good = {"x": npy([[1, 2]]), "n": npy([1, 2])}
    archive = io.BytesIO()
    np.savez(archive, x=[[1, 2]])
    cases = [
        ("x", npy([[1, 1e5]]), "element [0, 1], 100000, is out of range"),
        ("x", npy([[1j, 1]]), "imaginary"),
        ("x", npy([1, 2]), "shape [2]"),
        ("x", archive.getvalue(), ".npz"),
        ("x", pickle.dumps([[1, 2]]), "pickle"),
        ("x", npy([[{}, None]]), "pickled"),
        ("x", npy([["1", "2"]]), "dtype '<U1'"),
        ("x", npy(np.zeros((1, 2), "f4,f4")), "records"),
        ("x", good["x"][:-1], "cut short"),
        ("x", b"1,2\n", "not a .npy"),
        ("x", b"", "empty"),
        ("n", npy([0, 2**31]), "2147483648, is out of range"),
        ("n", npy([0, 0.5]), "not a whole number"),
        ("n", npy([np.nan, 0]), "nan, is not a whole number"),
    ]
    for name, data, cause in cases:
        message = run(daemon, model, {**good, name: data}, status=1).stderr
        expects = {"x": "'x' expects float16 [1, 2]", "n": "'n' expects int32 [2]"}[name]
        assert expects in message and cause in message and f"{name} in.npy" in message
    assert not (home / "new").exists()


def test_an_input_can_be_a_pipe(daemon, home):
    command = [BIN / "aneb", "run", copier(home / "m", {"x": ((2,), "fp32")}), "-ix=/dev/stdin"]
    assert b"\n  3 4\n" in subprocess.check_output(command, input=npy([3, 4]), env=daemon.env)
