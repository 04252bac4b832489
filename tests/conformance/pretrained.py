"""Converts pretrained models from Hugging Face to .mlpackage and ONNX, as their users would.

Each is converted once, into a folder of its own under build/models, with seeded inputs and
PyTorch's output for them. To convert ahead of time: python pretrained.py NAME...
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
import timm
import torch
import transformers
from numpy.typing import NDArray

FOLDER = Path(__file__).resolve().parents[2] / "build" / "models"
OUTPUT = "output"


@dataclass(frozen=True)
class Source:
    """A module with one output, and its inputs by name, in the order that it takes them."""

    module: torch.nn.Module
    inputs: dict[str, torch.Tensor]


@dataclass(frozen=True)
class Converted:
    package: Path
    onnx: Path
    inputs: dict[str, NDArray[Any]]
    expected: NDArray[Any]


class FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(*inputs, return_dict=False)[0]


class GatedFeedForward(torch.nn.Module):
    """A Llama-style block in the layout that the ANE likes, with random weights."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate = torch.nn.Conv2d(width, hidden, 1, bias=False)
        self.up = torch.nn.Conv2d(width, hidden, 1, bias=False)
        self.down = torch.nn.Conv2d(hidden, width, 1, bias=False)

    def forward(self, x: torch.Tensor) -> Any:
        return self.down(torch.nn.functional.silu(self.gate(x)) * self.up(x))


def feed_forward() -> Source:
    return Source(GatedFeedForward(768, 2048), {"x": torch.randn(1, 768, 1, 256)})


def minilm() -> Source:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokens = torch.randint(1000, 20000, (1, 128), dtype=torch.int32)
    mask = (torch.arange(128) < 120).to(torch.int32)[None]
    return Source(FirstOutput(model), {"input_ids": tokens, "attention_mask": mask})


def whisper_encoder() -> Source:
    model = transformers.AutoModel.from_pretrained("openai/whisper-tiny")
    return Source(FirstOutput(model.encoder), {"features": torch.randn(1, 80, 3000) / 2})


def resnet18() -> Source:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    return Source(model, {"image": torch.randn(1, 3, 224, 224)})


def vit() -> Source:
    model = transformers.AutoModelForImageClassification.from_pretrained(
        "google/vit-base-patch16-224"
    )
    return Source(FirstOutput(model), {"image": torch.randn(1, 3, 224, 224) / 2})


SOURCES: dict[str, Callable[[], Source]] = {
    "feed-forward": feed_forward,
    "minilm": minilm,
    "whisper-encoder": whisper_encoder,
    "resnet18": resnet18,
    "vit": vit,
}


def save_package(source: Source, path: Path) -> None:
    """With coremltools' defaults: float16 weights and arithmetic."""
    traced = torch.jit.trace(source.module, tuple(source.inputs.values()))
    inputs = [
        ct.TensorType(name, tensor.shape, dtype=tensor.numpy().dtype.type)
        for name, tensor in source.inputs.items()
    ]
    ct.convert(
        traced,
        inputs=inputs,
        outputs=[ct.TensorType(OUTPUT, dtype=np.float32)],
        minimum_deployment_target=ct.target.iOS18,
        skip_model_load=True,
    ).save(str(path))


def save_onnx(source: Source, path: Path) -> None:
    torch.onnx.export(
        source.module,
        tuple(source.inputs.values()),
        str(path),
        input_names=list(source.inputs),
        output_names=[OUTPUT],
        opset_version=17,
        dynamo=False,
    )


def convert(name: str) -> Converted:
    folder = FOLDER / name
    package = folder / "model.mlpackage"
    onnx = folder / "model.onnx"
    tensors = folder / "tensors.npz"  # Written last, so it also says that the rest is whole.
    if not tensors.exists():
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        source = SOURCES[name]()
        source.module.eval()
        with torch.no_grad():
            save_package(source, package)
            save_onnx(source, onnx)
            named = {**source.inputs, OUTPUT: source.module(*source.inputs.values())}
        np.savez(tensors, **{key: tensor.numpy() for key, tensor in named.items()})
    inputs = dict(np.load(tensors))
    expected = inputs.pop(OUTPUT)
    return Converted(package, onnx, inputs, expected)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(convert(argument).package)
