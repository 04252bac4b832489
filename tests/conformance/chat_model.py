"""SmolLM2-135M-Instruct as a stateful .mlpackage, converted in the way that is usual for a Llama.

The query and the mask have flexible lengths, the keys and values are states, and the weights are
int4 in blocks of 32. The model's own code is traced unchanged. To convert ahead of time:
python chat_model.py
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
import torch
import transformers
from coremltools.optimize import coreml as optimize
from pretrained import FOLDER

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
HOME = FOLDER / "smollm2"
CONTEXT = 2048
BLOCK = 32


class WindowCache(transformers.Cache):
    """Writes new rows into tensors of a fixed size, and shows the rows that are in use."""

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, filled: Any) -> None:
        super().__init__()
        self.stores = keys, values
        self.filled = filled

    def get_seq_length(self, layer_idx: int | None = 0) -> Any:
        return self.filled

    def update(self, keys: torch.Tensor, values: torch.Tensor, layer: int, _: Any = None) -> Any:
        end = self.filled + keys.shape[2]
        for store, rows in zip(self.stores, (keys, values)):
            store[layer, :, : rows.shape[1], self.filled : end, :] = rows
        return tuple(store[layer, :, :, :end, :] for store in self.stores)


class WithState(torch.nn.Module):
    """The mask's width says how many tokens there are, counting the new ones."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        config = model.config
        shape = (config.num_hidden_layers, 1, config.num_key_value_heads, CONTEXT, config.head_dim)
        self.register_buffer("keys", torch.zeros(shape))
        self.register_buffer("values", torch.zeros(shape))

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> Any:
        cache = WindowCache(self.keys, self.values, mask.shape[3] - tokens.shape[1])
        return self.model(tokens, attention_mask=mask, past_key_values=cache).logits


def load_pytorch() -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(NAME, torch_dtype=torch.float32).eval()


def convert_to_float16() -> Any:
    module = WithState(load_pytorch()).eval()
    example = torch.zeros(1, 2, dtype=torch.int32), torch.zeros(1, 1, 2, 5)
    new, total = (ct.RangeDim(1, CONTEXT, default=1) for _ in range(2))
    with torch.no_grad():
        traced = torch.jit.trace(module, example, check_trace=False)
    return ct.convert(
        traced,
        inputs=[
            ct.TensorType("tokens", (1, new), np.int32),
            ct.TensorType("mask", (1, 1, new, total), np.float16),
        ],
        outputs=[ct.TensorType("logits", dtype=np.float16)],
        states=[
            ct.StateType(ct.TensorType(shape=store.shape, dtype=np.float16), name=name)
            for name, store in module.named_buffers(recurse=False)
        ],
        minimum_deployment_target=ct.target.macOS15,
        skip_model_load=True,
    )


def convert() -> Path:
    package = HOME / "int4.mlpackage"
    if not package.exists():
        blocks = optimize.OpLinearQuantizerConfig(
            mode="linear_symmetric", dtype="int4", granularity="per_block", block_size=BLOCK
        )
        config = optimize.OptimizationConfig(global_config=blocks)
        HOME.mkdir(parents=True, exist_ok=True)
        optimize.linear_quantize_weights(convert_to_float16(), config).save(str(package))
    return package


if __name__ == "__main__":
    print(convert())
