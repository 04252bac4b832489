"""Sentence search with all-MiniLM-L6-v2, from PyTorch to results.

    pip install torch transformers coremltools
    python search.py "How do I bake bread?"

The first run converts the model and saves it as MiniLM.mlpackage in the current folder.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import aneb
import numpy as np
from numpy.typing import NDArray
from transformers import AutoModel, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PACKAGE = Path("MiniLM.mlpackage")
TOKENS = 128
# Added to the attention scores of padding. float32's lowest number would not survive float16.
MASKED = -1e4

DOCUMENTS = [
    "Knead the dough, let it rise, and put it in a hot oven.",
    "The train to Lyon leaves from platform nine.",
    "Cats sleep for most of the day.",
    "The central bank raised interest rates again.",
    "Tighten the chain before you ride the bicycle.",
]


def convert() -> None:
    import coremltools
    import torch

    positions = torch.arange(TOKENS)[None]
    segments = torch.zeros_like(positions)

    class Encoder(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.bert = AutoModel.from_pretrained(MODEL, attn_implementation="eager")

        def forward(self, tokens: Any, mask: Any) -> Any:
            hidden = self.bert.embeddings(tokens, token_type_ids=segments, position_ids=positions)
            return self.bert.encoder(hidden, (1 - mask[:, None, None, :]) * MASKED)[0]

    example = (torch.ones(1, TOKENS, dtype=torch.int32), torch.ones(1, TOKENS))
    coremltools.convert(
        torch.jit.trace(Encoder().eval(), example),
        inputs=[
            coremltools.TensorType("tokens", (1, TOKENS), np.int32),
            coremltools.TensorType("mask", (1, TOKENS)),
        ],
        outputs=[coremltools.TensorType("hidden")],
        minimum_deployment_target=coremltools.target.macOS14,
    ).save(str(PACKAGE))


def embed(model: aneb.Model, tokenizer: Any, text: str) -> NDArray[np.float32]:
    """The mean of the tokens' vectors, at length 1."""
    encoded = tokenizer(
        text, padding="max_length", truncation=True, max_length=TOKENS, return_tensors="np"
    )
    mask = encoded["attention_mask"]
    hidden = model(tokens=encoded["input_ids"], mask=mask)["hidden"]
    mean = hidden[mask == 1].astype(np.float32).mean(axis=0)
    return np.asarray(mean / np.linalg.norm(mean))


def main() -> None:
    query = " ".join(sys.argv[1:]) or "How do I bake bread?"
    if not PACKAGE.exists():
        convert()
    model = aneb.load(PACKAGE)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    index = np.stack([embed(model, tokenizer, document) for document in DOCUMENTS])
    scores = index @ embed(model, tokenizer, query)
    for place in np.argsort(-scores):
        print(f"{scores[place]:6.3f}  {DOCUMENTS[place]}")


if __name__ == "__main__":
    main()
