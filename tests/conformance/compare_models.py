"""Runs five pretrained models through aneb, and compares them with PyTorch.

Usage: compare_models.py [--standin]
"""

from __future__ import annotations

import sys
from typing import Any

import aneb
import engines
import language_model
import numpy as np
import pretrained
from numpy.typing import NDArray

LEAST_COSINE = 0.999
LEAST_ANE_SHARE = 0.95  # With device auto.
MODELS = ["minilm", "resnet18", "vit", "whisper-encoder"]
PROMPT = "Once upon a time, there was a"
NEW_TOKENS = 20


def cosine(found: NDArray[Any], expected: NDArray[Any]) -> float:
    assert found.shape == expected.shape, f"shape {found.shape}, not {expected.shape}"
    a, b = (array.ravel().astype(np.float64) for array in (found, expected))
    return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


def report(name: str, similarity: float, model: aneb.Model, engine: engines.Engine) -> bool:
    opinion = engine.second_opinion(model, 60)
    is_placed = model.ane_share >= LEAST_ANE_SHARE and opinion == "right"
    is_met = similarity >= LEAST_COSINE and (engine.device == "cpu" or is_placed)
    parts = ", ".join(part["device"] for part in model.parts)
    figures = f"cosine {similarity:.7f}, {model.ane_share:.2%} on the ANE ({parts}), {opinion}"
    print(f"{engine.name} {name:<16} {figures}: {'met' if is_met else 'MISSED'}", flush=True)
    return is_met


def compare_model(engine: engines.Engine, name: str) -> bool:
    converted = pretrained.convert(name)
    with engine.client.load(converted.package, engine.device) as model:
        found = model.run(converted.inputs)[pretrained.OUTPUT]
        return report(name, cosine(found, converted.expected), model, engine)


def centred(logits: NDArray[Any]) -> Any:
    """GPT-2's logits share a large offset, which would make any two of them look alike."""
    return logits - logits.mean()


def compare_generation(engine: engines.Engine) -> bool:
    """The model sees one token at a time, so all that it knows of the others is in its state."""
    prompt, tokens, logits = language_model.generate_with_pytorch(PROMPT, NEW_TOKENS)
    text = list(prompt)
    similarities = []
    with engine.client.load(language_model.convert(), engine.device) as model:
        for position in range(len(prompt) + NEW_TOKENS - 1):
            found = model(token=[[text[position]]], position=[position])["logits"].ravel()
            if position >= len(prompt) - 1:
                similarities.append(cosine(centred(found), centred(logits[len(similarities)])))
                text.append(int(found.argmax()))
        is_met = report("distilgpt2", min(similarities), model, engine)
    same = sum(ours == theirs for ours, theirs in zip(text[len(prompt) :], tokens))
    print(f"distilgpt2       {same} of {NEW_TOKENS} greedy tokens are the same: {tokens}")
    return is_met and same == NEW_TOKENS


def main() -> int:
    with engines.started("--standin" in sys.argv) as all_engines:
        results = [compare_model(engine, name) for engine in all_engines for name in MODELS]
        results += [compare_generation(engine) for engine in all_engines]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
