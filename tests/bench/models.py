"""Real models through the broker on the cpu engine, beside ONNX Runtime in this process.

Usage: models.py [NAME]...   It exits 1 if a target is missed.
"""

from __future__ import annotations

import os
import sys
import tempfile
from typing import Any

import aneb
import numpy as np
import onnxruntime
import pretrained
from models_support import Figure, compare, daemon
from numpy.typing import NDArray

TARGETS = {"feed-forward": 1.1, "minilm": 1.1, "whisper-encoder": 1.1, "resnet18": 1.1}
LEAST_COSINE = 0.999


def require_match(name: str, found: NDArray[Any], expected: NDArray[Any]) -> None:
    """The speed of a wrong answer means nothing."""
    a, b = found.ravel().astype(np.float64), expected.ravel().astype(np.float64)
    cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    if not cosine >= LEAST_COSINE:
        raise RuntimeError(f"{name} has a cosine of {cosine} with PyTorch's output")


def measure(client: aneb.Client, name: str) -> Figure:
    converted = pretrained.convert(name)
    inputs = converted.inputs
    session = onnxruntime.InferenceSession(converted.onnx, providers=["CPUExecutionProvider"])
    require_match(f"{name} on ONNX Runtime", session.run(None, inputs)[0], converted.expected)
    with client.load(converted.package, "cpu") as model:
        require_match(name, model.run(inputs)[pretrained.OUTPUT], converted.expected)
        return compare(
            f"{name} / ONNX Runtime",
            TARGETS[name],
            lambda: model.run(inputs),
            lambda: session.run(None, inputs),
        )


def main(names: list[str]) -> int:
    for name in names:
        pretrained.convert(name)
    print(f"ONNX Runtime {onnxruntime.__version__}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder, daemon(folder) as client:
        verdicts = [measure(client, name).report() for name in names]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(TARGETS)))
