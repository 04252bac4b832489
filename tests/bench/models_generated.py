"""The cpu engine on programs made here: a 1x1 convolution beside bare cblas_sgemm on all cores,
and a cached load beside the first. It needs only NumPy, and exits 1 if a target is missed."""

from __future__ import annotations

import ctypes
import ctypes.util
import sys
import tempfile
from pathlib import Path

import aneb
import numpy as np
from models_support import Figure, compare, daemon, seconds_of
from numpy.typing import NDArray

ROW_MAJOR = 101
NO_TRANSPOSE = 111
LOAD_ROUNDS = 3

random = np.random.default_rng(0)


def random_halves(rows: int, columns: int) -> NDArray[np.float16]:
    return ((random.random((rows, columns), np.float32) - 0.5) / 8).astype(np.float16)


def convolutions(weights: list[NDArray[np.float16]], columns: int) -> aneb.Program:
    """A chain of 1x1 convolutions from x0, one for each square weight."""
    channels = len(weights[0])
    tensor = f"tensor<fp16, [1, {channels}, 1, {columns}]>"
    file = aneb.WeightFile()
    lines = [
        f"{tensor} x{i + 1} = conv(x = x{i}, weight = tensor<fp16, [{channels}, {channels}, 1, 1]>("
        f'BLOBFILE(path = string("@model_path/w.bin"), offset = uint64({file.add(weight)}))));\n'
        for i, weight in enumerate(weights)
    ]
    body = "".join(lines)
    text = f"program(1.3) {{ func main<ios18>({tensor} x0) {{\n{body}}} -> (x{len(weights)}); }}"
    return aneb.Program(text, {"w.bin": file})


def convolution_beside_sgemm() -> Figure:
    channels, columns = 1024, 512
    weight = random_halves(channels, channels)
    x = random_halves(channels, columns)
    a, b = weight.astype(np.float32), x.astype(np.float32)
    c = np.empty_like(b)
    blas = ctypes.CDLL(ctypes.util.find_library("Accelerate") or "libopenblas.so.0")
    arguments = (
        *(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, channels, columns, channels, ctypes.c_float(1)),
        *(a.ctypes, channels, b.ctypes, columns, ctypes.c_float(0), c.ctypes, columns),
    )
    image = x.reshape(1, channels, 1, columns)
    with tempfile.TemporaryDirectory() as folder, daemon(folder) as client:
        model = client.load(convolutions([weight], columns), "cpu")
        figure = compare(
            "1x1 conv, 1024 by 512 / bare cblas_sgemm",
            1.3,
            lambda: model(x0=image),
            lambda: blas.cblas_sgemm(*arguments),
        )
        np.testing.assert_allclose(model(x0=image)["x1"].reshape(c.shape), c, rtol=1e-3, atol=1e-5)
    return figure


def time_load(folder: str, model: str) -> tuple[float, str]:
    """In a daemon that has just started, and so has no worker and nothing loaded."""
    with daemon(folder) as client:
        loaded: list[aneb.Model] = []
        seconds = seconds_of(lambda: loaded.append(client.load(model, "cpu")))
        return seconds, loaded[0].id


def cached_load_beside_first() -> Figure:
    program = convolutions([random_halves(2048, 2048) for _ in range(36)], 8)
    weights = program.weights["w.bin"]
    assert isinstance(weights, aneb.WeightFile)
    pairs = []
    with tempfile.TemporaryDirectory() as source:
        Path(source, "model.mil").write_text(program.text)
        Path(source, "w.bin").write_bytes(bytes(weights))
        for _ in range(LOAD_ROUNDS):
            with tempfile.TemporaryDirectory() as folder:
                first, program_id = time_load(folder, source)
                pairs.append((time_load(folder, program_id)[0], first))
    return Figure("cached load of 302 MB, by id / its first load", 0.1, pairs)


if __name__ == "__main__":
    verdicts = [convolution_beside_sgemm().report(), cached_load_beside_first().report()]
    sys.exit(0 if all(verdicts) else 1)
