"""Three apps share one device, first as equals and then with priorities.

Dictation runs a burst of small dependent steps every 20 ms, an LLM makes one token after another,
and an indexer keeps the device full of long evals.

    python share.py [SECONDS]
"""

from __future__ import annotations

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import aneb
import numpy as np


class App(NamedTuple):
    name: str
    priority: str
    size: int  # Of the matrices that it multiplies.
    steps: int  # Evals that make up one result.
    pause: float


APPS = (
    App("dictation", "interactive", size=64, steps=20, pause=0.02),
    App("llm", "default", size=256, steps=8, pause=0),
    App("indexer", "background", size=512, steps=1, pause=0),
)


def program(size: int) -> str:
    matrix = f"tensor<fp16, [1, {size}, {size}]>"
    return f"""program(1.3) {{
        func main<ios18>({matrix} x) {{
            {matrix} y = matmul(x = x, y = x, transpose_x = bool(false), transpose_y = bool(false));
        }} -> (y);
    }}"""


def work(app: App, priority: str, start: float, seconds: float) -> list[float]:
    """One app's process. Returns how long each of its results took."""
    with aneb.connect(app=app.name, priority=priority) as client:
        model = client.load(program(app.size))
        plan = client.plan((model, {port: model.surface(port) for port in ("x", "y")}))
        time.sleep(max(0, start - time.time()))
        latencies: list[float] = []
        while not latencies or time.time() < start + seconds:
            before = time.perf_counter()
            for _ in range(app.steps):
                plan.run()
            latencies.append(time.perf_counter() - before)
            time.sleep(app.pause)
        return latencies


def main() -> None:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 3
    devices = {aneb.load(program(app.size)).device for app in APPS}
    print(f"on {' and '.join(sorted(devices))}")
    with ProcessPoolExecutor(len(APPS), multiprocessing.get_context("spawn")) as pool:
        list(pool.map(time.sleep, [0.1] * len(APPS)))  # Starts the processes.
        for ranked in (False, True):
            print(f"\n{'with' if ranked else 'without'} priorities")
            print(f"  {'app':<10} {'priority':<12} {'results':>7} {'p50 ms':>8} {'p99 ms':>8}")
            start = time.time() + seconds / 4
            priorities = [app.priority if ranked else "default" for app in APPS]
            results = pool.map(work, APPS, priorities, [start] * len(APPS), [seconds] * len(APPS))
            for app, priority, latencies in zip(APPS, priorities, results):
                p50, p99 = np.percentile(latencies, [50, 99]) * 1000
                print(
                    f"  {app.name:<10} {priority:<12} {len(latencies):>7} {p50:>8.2f} {p99:>8.2f}"
                )


if __name__ == "__main__":
    main()
