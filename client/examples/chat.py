"""A chat with SmolLM2-135M-Instruct, from PyTorch to a streamed reply.

    pip install torch transformers coremltools
    python chat.py "What is the capital of France?"

With no question it reads one after another, as one conversation. The first run converts the model
in the way that is usual for a Llama, and saves it as SmolLM2.mlpackage in the current folder.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import aneb
import numpy as np
import transformers

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PACKAGE = Path("SmolLM2.mlpackage")
CONTEXT = 2048
BLOCK = 32  # Weights are int4, with a scale for each block of so many.
LONGEST_REPLY = 256


def convert(package: Path) -> None:
    """The keys and values become states. The mask's width says how many tokens there are."""
    import coremltools as ct
    import torch
    from coremltools.optimize import coreml as optimize

    class WindowCache(transformers.Cache):  # type: ignore[misc]
        def __init__(self, stores: Any, filled: Any) -> None:
            super().__init__()
            self.stores = stores
            self.filled = filled

        def get_seq_length(self, layer_idx: int | None = 0) -> Any:
            return self.filled

        def update(self, keys: Any, values: Any, layer: int, _: Any = None) -> Any:
            end = self.filled + keys.shape[2]
            for store, rows in zip(self.stores, (keys, values)):
                store[layer, :, : rows.shape[1], self.filled : end, :] = rows
            return tuple(store[layer, :, :, :end, :] for store in self.stores)

    class WithState(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = transformers.AutoModelForCausalLM.from_pretrained(NAME).float()
            sizes = self.model.config
            shape = (sizes.num_hidden_layers, 1, sizes.num_key_value_heads, CONTEXT, sizes.head_dim)
            self.register_buffer("keys", torch.zeros(shape))
            self.register_buffer("values", torch.zeros(shape))

        def forward(self, tokens: Any, mask: Any) -> Any:
            cache = WindowCache((self.keys, self.values), mask.shape[3] - tokens.shape[1])
            return self.model(tokens, attention_mask=mask, past_key_values=cache).logits

    module = WithState().eval()
    example = torch.zeros(1, 2, dtype=torch.int32), torch.zeros(1, 1, 2, 5)
    with torch.no_grad():
        traced = torch.jit.trace(module, example, check_trace=False)
    new, total = (ct.RangeDim(1, CONTEXT, default=1) for _ in range(2))
    converted = ct.convert(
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
    blocks = optimize.OpLinearQuantizerConfig(
        mode="linear_symmetric", dtype="int4", granularity="per_block", block_size=BLOCK
    )
    config = optimize.OptimizationConfig(global_config=blocks)
    optimize.linear_quantize_weights(converted, config).save(str(package))


class Conversation:
    """Has a state of its own, so several can share one model."""

    def __init__(self, model: aneb.Model) -> None:
        self.model = model
        self.state = model.make_state()
        self.length = 0

    def feed(self, tokens: list[int]) -> int:
        """Returns the likeliest token to follow."""
        self.length += len(tokens)
        everything = np.full((1, 1, len(tokens), self.length), -np.inf, np.float16)
        future = np.triu(everything, self.length - len(tokens) + 1)
        logits = self.model.run({"tokens": [tokens], "mask": future}, self.state)["logits"]
        return int(logits[0, -1].astype(np.float32).argmax())

    def reply(self, prompt: list[int], stop: int) -> Iterator[int]:
        """`stop` is not fed, so the next prompt starts with it."""
        token = self.feed(prompt)
        for _ in range(min(LONGEST_REPLY, CONTEXT - self.length)):
            if token == stop:
                return
            yield token
            token = self.feed([token])


def main() -> None:
    if not PACKAGE.exists():
        convert(PACKAGE)
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    conversation = Conversation(aneb.load(PACKAGE, priority="interactive"))
    for question in [" ".join(sys.argv[1:])] if sys.argv[1:] else sys.stdin:
        if conversation.length:
            turn = f"<|im_end|>\n<|im_start|>user\n{question.strip()}<|im_end|>\n"
            prompt = tokenizer.encode(turn + "<|im_start|>assistant\n")
        else:
            messages = [{"role": "user", "content": question.strip()}]
            prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)
        if conversation.length + len(prompt) > CONTEXT:
            sys.exit(f"the conversation is past the model's {CONTEXT} tokens; start a new one")
        streamer = transformers.TextStreamer(tokenizer)
        for token in conversation.reply(prompt, tokenizer.eos_token_id):
            streamer.put(np.array([token]))
        streamer.end()


if __name__ == "__main__":
    main()
