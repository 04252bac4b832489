"""distilgpt2 as a Core ML model that keeps its keys and values in `state`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
import torch
import transformers
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import types
from numpy.typing import NDArray
from pretrained import FOLDER

NAME = "distilbert/distilgpt2"
CONTEXT = 64
HEADS = 12
HEAD_WIDTH = 64
LAYERS = 6
CACHE_SHAPE = (LAYERS, HEADS, CONTEXT, HEAD_WIDTH)


def generate_with_pytorch(prompt: str, count: int) -> tuple[list[int], list[int], NDArray[Any]]:
    """The prompt's tokens, those that follow greedily, and the logits that chose each."""
    tokens = transformers.AutoTokenizer.from_pretrained(NAME)(prompt, return_tensors="pt")
    result = transformers.AutoModelForCausalLM.from_pretrained(NAME).generate(
        **tokens,
        max_new_tokens=count,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    text = result.sequences[0].tolist()
    return text[:-count], text[-count:], torch.cat(result.logits).numpy()


class Cache:
    """A state, read once: coremltools merges reads of a state, even with writes between them."""

    def __init__(self, state: Any, position: Any) -> None:
        self.state = state
        self.position = position
        self.value = mb.read_state(input=state)

    def remember(self, layer: int, row: Any) -> Any:
        """Writes the row into the layer's part of the cache, and returns all of that part."""
        begin = mb.concat(values=[[layer], [0], self.position, [0]], axis=0)
        end = mb.add(x=begin, y=[1, HEADS, 1, HEAD_WIDTH])
        updated = mb.slice_update(x=self.value, update=row, begin=begin, end=end)
        self.value = mb.coreml_update_state(state=self.state, value=updated)
        return mb.slice_by_size(x=self.value, begin=[layer, 0, 0, 0], size=[1, -1, -1, -1])


class Decoder:
    """Builds one step of GPT-2 in MIL. Tracing would fix the place of the write to the cache."""

    def __init__(self) -> None:
        model = transformers.AutoModelForCausalLM.from_pretrained(NAME).transformer
        self.weights = {name: tensor.half().numpy() for name, tensor in model.state_dict().items()}

    def norm(self, name: str, x: Any) -> Any:
        gamma, beta = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return mb.layer_norm(x=x, axes=[-1], gamma=gamma, beta=beta)

    def dense(self, name: str, x: Any) -> Any:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return mb.linear(x=x, weight=np.ascontiguousarray(weight.T), bias=bias)

    def attend(self, layer: int, x: Any, position: Any, keys: Cache, values: Cache) -> Any:
        joined = self.dense(f"h.{layer}.attn.c_attn", self.norm(f"h.{layer}.ln_1", x))
        joined = mb.reshape(x=joined, shape=[3, HEADS, 1, HEAD_WIDTH])
        query, key, value = mb.split(x=joined, num_splits=3, axis=0)
        mixed = mb.scaled_dot_product_attention(
            query=query,
            key=keys.remember(layer, key),
            value=values.remember(layer, value),
            attn_mask=mb.less_equal(x=np.arange(CONTEXT, dtype=np.int32)[None], y=position),
        )
        return self.dense(f"h.{layer}.attn.c_proj", mb.reshape(x=mixed, shape=[1, 1, -1]))

    def feed_forward(self, layer: int, x: Any) -> Any:
        x = self.dense(f"h.{layer}.mlp.c_fc", self.norm(f"h.{layer}.ln_2", x))
        return self.dense(f"h.{layer}.mlp.c_proj", mb.gelu(x=x, mode="TANH_APPROXIMATION"))

    def step(self, token: Any, position: Any, keys: Any, values: Any) -> Any:
        table = mb.const(val=self.weights["wte.weight"])
        place = mb.gather(x=self.weights["wpe.weight"], indices=position)
        x = mb.add(x=mb.gather(x=table, indices=token), y=place)
        caches = Cache(keys, position), Cache(values, position)
        for layer in range(LAYERS):
            x = mb.add(x=x, y=self.attend(layer, x, position, *caches))
            x = mb.add(x=x, y=self.feed_forward(layer, x))
        return mb.linear(x=self.norm("ln_f", x), weight=table, name="logits")


def convert() -> Path:
    package = FOLDER / "distilgpt2" / "model.mlpackage"
    if not package.exists():
        decoder = Decoder()
        tensors = [mb.TensorSpec(shape, types.int32) for shape in [(1, 1), (1,)]]
        caches = [mb.StateTensorSpec(CACHE_SHAPE, types.fp16) for _ in range(2)]
        program = mb.program([*tensors, *caches], opset_version=ct.target.iOS18)(
            lambda token, position, keys, values: decoder.step(token, position, keys, values)
        )
        model = ct.convert(program, minimum_deployment_target=ct.target.iOS18, skip_model_load=True)
        package.parent.mkdir(parents=True, exist_ok=True)
        model.save(str(package))
    return package
