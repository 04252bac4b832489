"""Submits a model that crashes every compile, or never fits, in a loop beside two steady apps.

It must be refused, the worker may restart three times, and the others must keep their handles and
80% of the rate that they had just before. That is a matter of speed, so keep the machine quiet.
"""

import argparse
import collections
import multiprocessing
import sys
import time

import numpy as np
import rig
import wire
from harness import wait_until
from programs import adder, small_integers

REFUSALS = {
    "compile_crash": "quarantined",
    "compile_crash_elsewhere": "quarantined",
    "load_too_big": "busy",
    "load_busy": "busy",
}
MOST_RESTARTS = 3
LEAST_RATE = 0.8
BASELINE_SECONDS = 3
OUTPUT = "y_standin_dispatch_us_5000"
X = small_integers(0)


def run_steadily(socket, amount, evals):
    """Ends only if it gets a wrong answer or loses a handle."""
    session = wire.Session(socket, device="ane", app=f"steady {amount}")
    model = session.load(adder(amount, OUTPUT))
    while True:
        try:
            np.testing.assert_array_equal(session.run(model, x=X)[OUTPUT], X + amount)
            evals.value += 1
        except wire.DaemonError as error:
            if error.code != "lost":
                raise


def rates_during(counters, action):
    before, start = [counter.value for counter in counters], time.monotonic()
    action()
    counts = np.subtract([counter.value for counter in counters], before)
    return counts / (time.monotonic() - start)


def submit(daemon, fault, varies, seconds, codes):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        program = adder(
            len(codes) % 2048 if varies else 1,
            f"y{len(codes) // 2048 if varies else 0}_standin_{fault}",
        )
        with wire.Session(daemon.socket, device="ane", app="hostile") as session:
            try:
                session.load(program)
                codes.append("loaded")
            except wire.DaemonError as error:
                codes.append(error.code)


def trial(daemon, fault, varies, seconds):
    counters = [multiprocessing.Value("q", 0, lock=False) for _ in range(2)]
    apps = [
        multiprocessing.Process(
            target=run_steadily, args=(daemon.socket, amount, counter), daemon=True
        )
        for amount, counter in enumerate(counters)
    ]
    for app in apps:
        app.start()
    wait_until(lambda: all(counter.value for counter in counters))
    codes = []
    alone = rates_during(counters, lambda: time.sleep(BASELINE_SECONDS))
    beside = rates_during(counters, lambda: submit(daemon, fault, varies, seconds, codes))
    kept_handles = all(app.is_alive() for app in apps)
    for app in apps:
        app.kill()
    restarts, rate = daemon.device_status()["restarts"], min(beside / alone)
    refused = set(codes[MOST_RESTARTS:]) == {REFUSALS[fault]} and "loaded" not in codes
    passed = refused and kept_handles and restarts <= MOST_RESTARTS and rate >= LEAST_RATE
    print(
        f"{'ok    ' if passed else 'FAILED'} {fault}, {'varied' if varies else 'unchanged'}:",
        f"{restarts} restarts, {rate:.0%} of the rate,",
        f"handles {'kept' if kept_handles else 'lost'},",
        dict(collections.Counter(codes)),
    )
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="for each trial")
    parser.add_argument("--fault", choices=REFUSALS, action="append", help="default: all")
    options = parser.parse_args()
    failures = 0
    for fault in options.fault or REFUSALS:
        for varies in (False, True):
            with rig.own_daemon("ane") as daemon:
                failures += not trial(daemon.start(), fault, varies, options.seconds)
    sys.exit(f"{failures} trials failed" if failures else 0)


if __name__ == "__main__":
    main()
