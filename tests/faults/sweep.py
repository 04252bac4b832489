"""Makes each allocation, each write of SQLite's, and the disk fail in turn; see shim.c.

A trial starts a daemon on a cache that has one pinned program, runs errand.c, and evicts what that
added. Each process must go on, or give an error, or exit with a message. Then the fault is lifted:
the cache must verify and still have that program, and the errand must succeed.
"""

import argparse
import collections
import contextlib
import ctypes
import mmap
import os
import re
import shutil
import subprocess
import sys
import time

import rig
import wire
from harness import BUILD, PATIENCE, wait_until

KINDS = {"allocation": 1, "index-write": 2, "full-disk": 3}
PROGRAMS = {
    "broker": "anebd",
    "worker": "aneb-worker",
    "importer": "aneb-import",
    "library": "fault_errand",
}
FAULTS = [*PROGRAMS, "index-write", "full-disk"]
DEATH_BY_SIGNAL = re.compile(r".*(worker|importer) died \(.*")
# OpenBLAS brings in libgfortran, whose constructor says this and then crashes. That is not ours.
FORTRAN_CRASH = re.compile(r"Memory allocation failed\n.*worker died.*")
EXIT_WRONG_ANSWER = 2


class Order(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int64),
        ("failing_call", ctypes.c_int64),
        ("calls", ctypes.c_int64),
        ("spares_frameworks", ctypes.c_int64),
        ("program", ctypes.c_char * 64),
        ("cache", ctypes.c_char * 256),
    )


class Sweep:
    def __init__(self, daemon):
        self.daemon = daemon
        path = daemon.home / "order"
        path.write_bytes(bytes(ctypes.sizeof(Order)))
        with path.open("r+b") as file:
            self.order = Order.from_buffer(mmap.mmap(file.fileno(), 0))
        self.order.spares_frameworks = daemon.device == "ane"
        self.order.cache = os.fsencode(daemon.cache)
        daemon.env["ANEB_FAULT_ORDER"] = str(path)
        daemon.env["LD_PRELOAD"] = str(BUILD / "tests/lib/libfault_shim.so")
        daemon.env["ASAN_OPTIONS"] = "verify_asan_link_order=0"
        self.pinned = self.make_first_cache()

    def make_first_cache(self):
        self.daemon.start()
        assert self.errand("first").returncode == 0
        (pinned,) = rig.cached_programs(self.daemon)
        rig.ask_cache(self.daemon, "pin", pinned)
        self.daemon.stop()
        self.copy(self.daemon.cache, self.daemon.home / "first cache")
        return pinned

    @staticmethod
    def copy(source, destination):
        shutil.rmtree(destination, ignore_errors=True)
        subprocess.run(["cp", "-a", source, destination], check=True)  # With its hard links.

    def errand(self, *more):
        command = [BUILD / "tests/bin/fault_errand", self.daemon.device, *more]
        return subprocess.run(
            command, env=self.daemon.env, capture_output=True, text=True, timeout=PATIENCE
        )

    def answers(self):
        with contextlib.suppress(wire.DaemonError):
            return self.daemon.answers()

    def evict(self):
        with contextlib.suppress(OSError, wire.DaemonError):
            wait_until(
                lambda: not any(p["in_use"] for p in rig.cached_programs(self.daemon).values())
            )
            rig.ask_cache(self.daemon, "prune", keep_bytes=0)

    def work(self):
        """Returns the errand's error, or ""."""
        self.daemon.spawn()
        wait_until(lambda: self.answers() or self.daemon.process.poll() is not None)
        result = self.errand()
        assert result.returncode != EXIT_WRONG_ANSWER, "a wrong answer"
        assert result.returncode in (0, 1), f"the client ended with {result.returncode}"
        assert result.returncode == 0 or result.stderr.strip(), "an error without a message"
        assert "Sanitizer" not in result.stderr, result.stderr
        self.evict()
        return result.stderr

    def revive(self):
        """Returns whether the broker had exited."""
        wait_until(lambda: self.answers() or self.daemon.process.poll() is not None)
        status = self.daemon.process.poll()
        assert status in (None, 1), f"the broker ended with {status}"
        if status is not None:
            assert re.search("anebd( error)?: ", self.daemon.log.read_text()), "a silent exit"
            self.daemon.start()
        return status is not None

    def check_recovery(self):
        rig.require_intact(self.daemon)
        assert rig.cached_programs(self.daemon)[self.pinned]["pinned"]
        result = self.errand()
        assert result.returncode == 0, f"it did not recover: {result.stderr}"
        rig.require_intact(self.daemon)
        self.daemon.stop()
        log = FORTRAN_CRASH.sub("", self.daemon.log.read_text())
        assert not DEATH_BY_SIGNAL.search(log), DEATH_BY_SIGNAL.search(log)[0]
        assert "Sanitizer" not in log and "runtime error" not in log, log

    def trial(self, fault, call):
        """Returns what came of it, the errand's error, and how many calls could have failed."""
        self.copy(self.daemon.home / "first cache", self.daemon.cache)
        self.daemon.log.write_text("")
        self.order.program = PROGRAMS.get(fault, "").encode()
        self.order.failing_call, self.order.calls = call, 0
        self.order.kind = KINDS.get(fault, KINDS["allocation"])
        try:
            error = self.work()
        finally:
            self.order.kind = 0
        calls = self.order.calls
        outcome = "broker exited" if self.revive() else "error" if error else "went on"
        if FORTRAN_CRASH.search(self.daemon.log.read_text()):
            outcome = "libgfortran crashed"
        if self.daemon.device_status()["available"] is False:
            outcome = "device would not open"
            self.daemon.restart()  # Or it would be up to a minute until the next try.
        if fault == "full-disk" and outcome == "error":
            assert "free some disk space" in error, error
        self.check_recovery()
        return outcome, error, calls

    def count_calls(self, fault):
        _, error, calls = self.trial(fault, sys.maxsize)
        assert not error, error
        assert calls > 0, "the shim saw nothing"
        return calls


def sweep_one(sweep, fault, options):
    start = time.monotonic()
    outcomes = collections.Counter()
    calls = sweep.count_calls(fault)
    for call in range(options.first, min(calls, options.last) + 1, options.step):
        try:
            outcomes[sweep.trial(fault, call)[0]] += 1
        except (AssertionError, KeyError, OSError, subprocess.TimeoutExpired) as failure:
            outcomes["FAILED"] += 1
            print(f"{fault}, call {call}: {failure!r}\n{sweep.daemon.log.read_text()}", flush=True)
            if sweep.daemon.process:
                sweep.daemon.kill()
    seconds = time.monotonic() - start
    print(f"{sweep.daemon.device}, {fault}: {calls} calls, {seconds:.0f} s:", dict(outcomes))
    return outcomes["FAILED"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "ane"], default="cpu")
    parser.add_argument("--fault", choices=FAULTS, action="append", help="default: all")
    parser.add_argument("--first", type=int, default=1, help="the first call to fail")
    parser.add_argument("--last", type=int, default=sys.maxsize)
    parser.add_argument("--step", type=int, default=1, help="fail only every STEPth call")
    options = parser.parse_args()
    with rig.own_daemon(options.device) as daemon:
        sweep = Sweep(daemon)
        faults = options.fault or FAULTS
        failures = sum(sweep_one(sweep, fault, options) for fault in faults)
    sys.exit(f"{failures} trials failed" if failures else 0)


if __name__ == "__main__":
    main()
