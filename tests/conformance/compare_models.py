"""Runs five pretrained models through aneb's CPU engine, and compares them with PyTorch."""

from __future__ import annotations

import sys
import tempfile
from typing import Any

import aneb
import language_model
import numpy as np
import pretrained
from models_support import daemon
from numpy.typing import NDArray

LEAST_COSINE = 0.999
MODELS = ["minilm", "resnet18", "vit", "whisper-encoder"]
PROMPT = "Once upon a time, there was a"
NEW_TOKENS = 20


def cosine(found: NDArray[Any], expected: NDArray[Any]) -> float:
    assert found.shape == expected.shape, f"shape {found.shape}, not {expected.shape}"
    a, b = (array.ravel().astype(np.float64) for array in (found, expected))
    return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


def report(name: str, similarity: float) -> bool:
    is_met = similarity >= LEAST_COSINE
    print(f"{name:<16} cosine {similarity:.7f}: {'met' if is_met else 'MISSED'}", flush=True)
    return is_met


def compare_model(client: aneb.Client, name: str) -> bool:
    converted = pretrained.convert(name)
    with client.load(converted.package, device="cpu") as model:
        found = model.run(converted.inputs)[pretrained.OUTPUT]
    return report(name, cosine(found, converted.expected))


def centred(logits: NDArray[Any]) -> Any:
    """GPT-2's logits share a large offset, which would make any two of them look alike."""
    return logits - logits.mean()


def compare_generation(client: aneb.Client) -> bool:
    """The model sees one token at a time, so all that it knows of the others is in its state."""
    prompt, tokens, logits = language_model.generate_with_pytorch(PROMPT, NEW_TOKENS)
    text = list(prompt)
    similarities = []
    with client.load(language_model.convert(), device="cpu") as model:
        for position in range(len(prompt) + NEW_TOKENS - 1):
            found = model(token=[[text[position]]], position=[position])["logits"].ravel()
            if position >= len(prompt) - 1:
                similarities.append(cosine(centred(found), centred(logits[len(similarities)])))
                text.append(int(found.argmax()))
    same = sum(ours == theirs for ours, theirs in zip(text[len(prompt) :], tokens))
    is_met = report("distilgpt2", min(similarities))
    print(f"distilgpt2       {same} of {NEW_TOKENS} greedy tokens are the same: {tokens}")
    return is_met and same == NEW_TOKENS


def main() -> int:
    with (
        tempfile.TemporaryDirectory(prefix="aneb-", dir="/tmp") as folder,
        daemon(folder) as client,
    ):
        results = [*(compare_model(client, name) for name in MODELS), compare_generation(client)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
