"""Prints what Python and the bridge cost, as rows of docs/performance.md. Exits 1 on a miss."""

import json
import os
import statistics
import subprocess
import sys
import time

import aneb
import numpy as np
import programs
from bridge import Bridge, sizes
from broker import is_met, median_of, row
from harness import BUILD, resident_bytes
from rig import SECONDS, TOOLS, echo, rig
from scenarios import Figure

ROUNDS = 9
TINY = (1, 4)
KERNELS = 1000
# By then the load slots and the cache are full.
SETTLED = 300
CHANNELS = 128
CACHE_BUDGET = 4 << 20


def ratio(name, most, pairs):
    """The median of the rounds' ratios."""
    value = statistics.median(ours["p50_us"] / baseline["p50_us"] for ours, baseline in pairs)
    measured, baseline = map(median_of, zip(*pairs))
    return Figure(name, value, most=most, measured=measured, baseline=baseline)


def time_calls(model, x):
    times = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        model(x=x)
        times.append(time.perf_counter() - start)
    return dict(zip(("p50_us", "p99_us"), np.percentile(times, [50, 99]) * 1e6))


def python_calls(daemon):
    client = aneb.connect(socket=daemon.socket, start=False)
    model = client.load(programs.adder(shape=TINY)["model.mil"].decode(), "cpu")
    for dtype in ("float16", "float32"):
        x = np.ones(TINY, dtype)
        assert (model(x=x)["y"] == 2).all()
        pairs = [(time_calls(model, x), echo()) for _ in range(ROUNDS)]
        yield ratio(f"Python call on a tiny float16 program, given {dtype} ÷ echo", 1, pairs)


def bridge_evals(daemon):
    printed = subprocess.check_output([TOOLS / "bench_bridge"], env=daemon.env)
    rounds = [json.loads(line) for line in printed.splitlines()]
    yield ratio("Bridge eval ÷ libaneb eval", 1.2, list(zip(rounds[::2], rounds[1::2])))


def use_kernel(bridge, seed):
    """Compiles a kernel with weights of its own, checks its answer, and frees it."""
    weights = programs.small_integers(seed, (CHANNELS, CHANNELS))
    x = programs.small_integers(seed, (1, CHANNELS, 1, 32))
    text = programs.mixer(weights)["model.mil"].replace(b"w.bin", b"weight.bin")
    blob = bridge.blob(bridge.build_weight_blob, weights.astype(np.float32))
    kernel = bridge.compile(text, len(text), blob, len(blob), *sizes(x.nbytes), *sizes(x.nbytes))
    bridge.write(kernel, 0, x)
    assert bridge.eval(kernel)
    assert (bridge.read(kernel, 0, x.shape) == programs.mixed(weights, x)).all()
    bridge.free(kernel)


def many_kernels(daemon):
    def memory():
        processes = {"client": os.getpid(), "broker": daemon.pid, "worker": daemon.worker_pid()}
        return {name: resident_bytes(pid) for name, pid in processes.items()}

    daemon.restart(
        "--log-level", "warning", "--cache-bytes", CACHE_BUDGET, env={"ANEB_STANDIN": ""}
    )
    os.environ.update(daemon.places)
    bridge = Bridge(BUILD / "lib/libane_bridge.so")
    largest_cache = 0
    for seed in range(KERNELS):
        if seed == SETTLED:
            settled = memory()
        use_kernel(bridge, seed)
        largest_cache = max(largest_cache, daemon.status()["cache"]["bytes"])
    assert daemon.device_status()["evals"] == KERNELS
    for name, size in memory().items():
        title = f"The {name}'s memory after {KERNELS:,} bridge kernels ÷ after {SETTLED}"
        yield Figure(title, size / settled[name], most=1.1)
    title = "The cache's largest size meanwhile ÷ its budget"
    yield Figure(title, largest_cache / CACHE_BUDGET, most=1.1)


def main():
    print("| Measure | Engine | Result | Target | p50 / p99, µs | Baseline's |")
    print("|---|---|---|---|---|---|")
    all_met = True
    for scenario, device in ((python_calls, "cpu"), (bridge_evals, "cpu"), (many_kernels, "ane")):
        with rig(device) as bench:
            for figure in scenario(bench.daemon):
                print(row(figure, device), flush=True)
                all_met &= is_met(figure)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
