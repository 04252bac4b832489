"""Kills the daemon at random moments of compiles and evictions, and looks at the cache each time.

It must verify, hold every program whose load was acknowledged and whose eviction was never asked
for, hold none whose eviction was acknowledged, and give right answers without another compile.
"""

import argparse
import collections
import contextlib
import os
import random
import signal
import threading
import time

import numpy as np
import programs
import rig
import wire
from harness import PATIENCE, is_running, wait_until

CHANNELS = 64
MOST_KEPT = 8


def weights_of(seed):
    """Some programs share a weight file, which must outlive all but the last of them."""
    return programs.small_integers(seed % 5, (CHANNELS, CHANNELS))


def program_of(seed):
    files = programs.mixer(weights_of(seed))
    return {**files, "model.mil": files["model.mil"] + b"\n" * seed}


class Trial:
    def __init__(self, daemon, options):
        self.daemon = daemon
        self.random = random.Random(options.seed)
        self.kept = {}  # From a program's id to its seed and device.
        self.evicted = set()
        self.last_seed = 0
        self.durations = {}
        self.counts = collections.Counter()

    def compile(self, device):
        self.last_seed += 1
        with wire.Session(self.daemon.socket, device=device) as session:
            model = session.load(program_of(self.last_seed))
            self.kept[model.program_id] = (self.last_seed, device)

    def evict(self, device):
        victim = next(key for key, (_, on) in self.kept.items() if on == device)
        del self.kept[victim]
        rig.ask_cache(self.daemon, "remove", victim)
        self.evicted.add(victim)

    def settle(self):
        listed = rig.cached_programs
        wait_until(lambda: not any(entry["in_use"] for entry in listed(self.daemon).values()))

    def prepare(self, action, device):
        """Runs the action undisturbed, to start the worker and to learn how long it takes."""
        for _ in range(2 if action == self.evict else 0):
            self.compile(device)
        self.settle()
        start = time.monotonic()
        action(device)
        self.durations[action, device] = time.monotonic() - start
        while len(self.kept) > MOST_KEPT and action != self.evict:
            self.settle()
            self.evict(next(iter(self.kept.values()))[1])
        self.settle()

    def interrupt(self, action, device):
        """Returns whether the kill came before the action's answer."""
        workers = [entry["worker_pid"] for entry in self.daemon.status()["devices"]]
        delay = self.random.uniform(0, self.durations[action, device])
        killer = threading.Timer(delay, os.kill, (self.daemon.pid, signal.SIGKILL))
        killer.start()
        was_cut_short = True
        with contextlib.suppress(OSError):
            action(device)
            was_cut_short = False
        killer.join(PATIENCE)
        self.daemon.kill()
        wait_until(lambda: not any(pid and is_running(pid) for pid in workers))
        return was_cut_short

    def check_answers(self, program_id):
        seed, device = self.kept[program_id]
        x = programs.small_integers(seed, (1, CHANNELS, 1, 32))
        with wire.Session(self.daemon.socket, device=device) as session:
            model = session.load(program_id)
            assert model.cached, f"{program_id} had to be compiled again"
            answer = session.run(model, x=x)["y"]
        np.testing.assert_array_equal(answer, programs.mixed(weights_of(seed), x))

    def check(self):
        rig.require_intact(self.daemon)
        listed = set(rig.cached_programs(self.daemon))
        assert listed >= set(self.kept), f"lost {set(self.kept) - listed}"
        assert not listed & self.evicted, f"{listed & self.evicted} came back"
        for program_id in self.kept:
            self.check_answers(program_id)

    def run(self, kills):
        self.daemon.start()
        while sum(self.counts[name] for name in ("compile", "evict")) < kills:
            action = self.random.choice([self.compile, self.compile, self.evict])
            device = self.random.choice(["ane", "cpu"])
            self.prepare(action, device)
            self.counts[action.__name__ if self.interrupt(action, device) else "just after"] += 1
            self.daemon.start()
            self.check()
        self.settle()
        strays = rig.stray_files(self.daemon)
        assert not strays, strays


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="that come before the answer")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    start = time.monotonic()
    with rig.own_daemon() as daemon:
        trial = Trial(daemon, options)
        trial.run(options.kills)
    print(f"The cache survived its kills in {time.monotonic() - start:.0f} s:", dict(trial.counts))


if __name__ == "__main__":
    main()
