"""SmolLM2 in int4 on the cpu engine, beside PyTorch's tokens and ONNX Runtime's speed.

It exits 1 if a target is missed.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import aneb
import chat_baselines
import chat_model
import numpy as np
from models_support import ROUNDS, SETTLE_SECONDS, Figure, daemon

Feed = Callable[
    [list[int], int], Any
]  # Takes tokens and their position, and gives the last logits.

NEAR_TIE = 0.1  # Logits are about 20, where float16 has steps of 1/64.
SHORT, LONG = 20, 1000
PROMPT_PIECE = 100
MOST_WORKER_MEBIBYTES = 250
MOST_CACHE_RATIO = 2.5


def feeder(model: aneb.Model) -> Feed:
    def feed(tokens: list[int], position: int) -> Any:
        hidden = np.full((len(tokens), position + len(tokens)), -np.inf, np.float16)
        mask = np.triu(hidden, position + 1)[None, None]
        return model(tokens=[tokens], mask=mask)["logits"][0, -1].astype(np.float32)

    return feed


def generate(feed: Feed, prompt: list[int], start: int = 0) -> tuple[list[int], float]:
    """The greedy tokens, and the median seconds for one after the first."""
    time.sleep(SETTLE_SECONDS)
    tokens = [int(feed(prompt, start).argmax())]
    times = []
    for i in range(chat_baselines.NEW_TOKENS - 1):
        began = time.perf_counter()
        tokens.append(int(feed(tokens[-1:], start + len(prompt) + i).argmax()))
        times.append(time.perf_counter() - began)
    return tokens, statistics.median(times)


def report(name: str, text: str, is_met: bool) -> bool:
    print(f"{name:<46} {text}: {'met' if is_met else 'MISSED'}", flush=True)
    return is_met


def check_tokens(feed: Feed, reply: dict[str, Any]) -> bool:
    tokens, _ = generate(feed, reply["prompt"].tolist())
    for i, (ours, theirs, logits) in enumerate(zip(tokens, reply["tokens"], reply["logits"])):
        if ours != theirs:
            gap = logits[theirs] - logits[ours]
            text = f"token {i + 1} differs, {gap:.3f} behind in PyTorch; at most {NEAR_TIE}"
            return report("SmolLM2's tokens", text, gap <= NEAR_TIE)
    return report("SmolLM2's tokens", f"all {len(tokens)} are PyTorch's", True)


def compare_speed(feed: Feed, reply: dict[str, Any], level: int) -> Figure:
    baseline = chat_baselines.OnnxChat(level).feed
    prompt = reply["prompt"].tolist()
    if np.corrcoef(baseline(prompt, 0), reply["logits"][0])[0, 1] < 0.998:
        raise RuntimeError("ONNX Runtime's logits are not PyTorch's")
    pairs = [(generate(feed, prompt)[1], generate(baseline, prompt)[1]) for _ in range(ROUNDS)]
    return Figure(f"SmolLM2's token / ONNX Runtime's, level {level}", 1, pairs)


def compare_lengths(feed: Feed, prompt: list[int]) -> Figure:
    """Each round's median token is at the length that is named."""
    for start in range(0, LONG, PROMPT_PIECE):
        feed(np.resize(prompt, PROMPT_PIECE).tolist(), start)
    before = chat_baselines.NEW_TOKENS // 2 + 1
    times = [generate(feed, prompt[:1], length - before)[1] for length in (LONG, SHORT) * ROUNDS]
    pairs = list(zip(times[::2], times[1::2]))
    return Figure(f"SmolLM2's token at length {LONG} / at {SHORT}", 2, pairs)


def bytes_in(folder: Path) -> int:
    files = [path.stat() for path in folder.rglob("*") if path.is_file()]
    return sum({file.st_ino: file.st_size for file in files}.values())


def check_memory(client: aneb.Client) -> bool:
    [pid] = [
        device["worker_pid"] for device in client.status()["devices"] if device["name"] == "cpu"
    ]
    size = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024
    text = f"{size:8.0f} MiB  at most {MOST_WORKER_MEBIBYTES}"
    return report("SmolLM2's worker, resident", text, size <= MOST_WORKER_MEBIBYTES)


def check_cache(cache: Path, package: Path) -> bool:
    ratio = bytes_in(cache) / bytes_in(package)
    text = f"{ratio:8.2f}  at most {MOST_CACHE_RATIO}"
    return report("SmolLM2's cache / its package", text, ratio <= MOST_CACHE_RATIO)


def main() -> int:
    package = chat_model.convert()
    reply = chat_baselines.pytorch_reply()
    with (
        tempfile.TemporaryDirectory() as folder,
        daemon(folder) as client,
        client.load(package, "cpu") as model,
    ):
        feed = feeder(model)
        verdicts = [
            check_tokens(feed, reply),
            *(compare_speed(feed, reply, level).report() for level in (0, 4)),
            check_memory(client),
            compare_lengths(feed, reply["prompt"].tolist()).report(),
            check_cache(Path(folder, "cache"), package),
        ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
