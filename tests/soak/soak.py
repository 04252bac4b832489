"""Many clients check every answer while clients, workers and the broker are killed at random.

The cache is deleted too, and for moments no child can be started.

The soak has three stages, so that each process also lives long enough to show growth: first all
are killed; then the broker is spared; then the workers are too. Each stage has rounds. A round
ends with the faults stopped, when every client must show that its handles still work and then
exit; so no kill can hide a hang. What the daemon then holds is compared with earlier rounds.
"""

import argparse
import collections
import contextlib
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import programs
import rig
import wire
from harness import BIN, BUILD, PATIENCE, descriptor_count, shared_mappings, wait_until
from ledger import Ledger, by_status
from standin import Standin

# Far less room than the clients want, so that programs are always being evicted and reloaded.
OPTIONS = ("--cache-programs", 24, "--cache-bytes", "128K", "--load-slots", 24)
TIME_LIMITS = ("--eval-timeout", 1, "--compile-timeout", 2, "--compile-pause", 0.05)
PASSING_FAULTS = [
    (call, fault)
    for call in ("compile", "load", "eval")
    for fault in ("fail", "silent", "throw", "cancel" if call == "eval" else "busy")
] + [("compile", "refuse")]
FATAL_FAULTS = [
    (call, fault) for call in ("compile", "load", "eval") for fault in ("hang", "crash")
]
# What the allocator may keep after one round that it did not after another.
MEMORY_ALLOWANCE = 1 << 20
TICK = 0.01
SPAWN_OUTAGE = 0.1
AFTERMATH = 0.5


def private_bytes(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) << 10


def is_sanitized(pid):
    return re.search(r"lib[at]san", Path(f"/proc/{pid}/maps").read_text()) is not None


def share(total, parts):
    return -(-total // parts)


class Soak:
    def __init__(self, daemon, options):
        self.daemon = daemon
        self.options = options
        self.random = random.Random(options.seed)
        self.ledger = Ledger.create(daemon.home / "ledger")
        self.standin = Standin(Path(daemon.places["ANEB_STANDIN_DIR"]))
        self.clients = []
        self.counts = collections.Counter()
        self.holdings = {}
        self.memory = collections.defaultdict(list)
        self.cleared_at = 0
        self.installed = shutil.copytree(BIN, daemon.home / "bin")

    def start_broker(self):
        self.daemon.start(*OPTIONS, *TIME_LIMITS, program=self.installed / "anebd")
        self.ledger.broker_pid = self.daemon.pid

    def start_client(self):
        seed = str(self.random.getrandbits(63))
        command = [BUILD / "tests/bin/soak_client", self.daemon.home / "ledger", seed]
        return subprocess.Popen(command, env=self.daemon.env)

    def worker_pids(self):
        devices = self.daemon.status()["devices"]
        return {entry["name"]: entry["worker_pid"] for entry in devices if entry["worker_pid"]}

    # Each of these events returns whether it could happen now.

    def kill_client(self):
        """Half are spared, so that a client that hangs is not always put out of its misery."""
        index = self.random.randrange(share(len(self.clients), 2))
        self.clients[index].kill()
        assert self.clients[index].wait() == -signal.SIGKILL, "a client failed"
        self.clients[index] = self.start_client()
        return True

    def kill_worker(self):
        pids = list(self.worker_pids().values())
        with contextlib.suppress(IndexError, ProcessLookupError):
            pid = self.random.choice(pids)
            os.kill(pid, signal.SIGKILL)
            return wait_until(lambda: pid not in self.worker_pids().values())
        return False

    def kill_broker(self):
        self.counts["evictions"] += self.daemon.status()["cache"]["evictions"]
        self.ledger.broker_pid = 0
        self.daemon.kill()
        self.start_broker()
        return True

    @contextlib.contextmanager
    def mishap(self):
        """A new load may share an import that began during it, so it lasts a little longer."""
        self.ledger.mishaps += 1
        yield
        time.sleep(AFTERMATH)
        self.ledger.mishaps += 1

    def delete_cache(self):
        """The daemon writes meanwhile, so some of it is left, and damaged."""
        with self.mishap():
            shutil.rmtree(self.daemon.cache, ignore_errors=True)
            rig.ask_cache(self.daemon, "verify")
        return True

    def fail_spawns(self):
        children = [self.installed / name for name in ("aneb-import", "aneb-worker")]
        with self.mishap():
            for path in children:
                path.chmod(0o644)
            self.kill_worker()
            time.sleep(SPAWN_OUTAGE)
            for path in children:
                path.chmod(0o755)
        return True

    def tidy_after_deletion(self):
        """Apple collects copies whose source has gone. A new worker makes its self-test's again."""
        wait_until(lambda: not rig.stray_files(self.daemon))
        self.standin.drop_cache()
        for pid in self.worker_pids().values():
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda pid=pid: pid not in self.worker_pids().values())

    def passing_fault(self):
        if self.random.random() < 0.1:
            self.standin.forget_loads()
        else:
            self.standin.inject(*self.random.choice(PASSING_FAULTS), self.random.randint(1, 3))
        return True

    def fatal_fault(self):
        """They take turns. Another fault of the same call would replace it, so it is waited for."""
        call, fault = FATAL_FAULTS[self.counts["fatal_fault"] % len(FATAL_FAULTS)]
        self.standin.set(**{call: None})
        before = self.standin[f"{call}_faults"]
        self.standin.inject(call, fault)
        return wait_until(lambda: self.watch() or self.standin[f"{call}_faults"] > before)

    def lift_quarantines(self):
        """The faults strike at random, so in time they would have every program shut out."""
        self.cleared_at = time.monotonic()
        for program in rig.cached_programs(self.daemon).values():
            if program["verdicts"]:
                with contextlib.suppress(wire.DaemonError):  # It has been evicted since.
                    rig.ask_cache(self.daemon, "clear", program["id"])

    def watch(self):
        assert self.daemon.process.poll() is None, "the broker died by itself"
        for client in self.clients:
            assert client.poll() != -signal.SIGALRM, f"client {client.pid} hung"
            assert client.poll() in (None, 0), f"client {client.pid} failed"
        if time.monotonic() - self.cleared_at > 0.5:
            self.lift_quarantines()

    def work(self, evals, events):
        """Events are spread over the evals, not over time, so that any machine sees as many."""
        first = self.ledger.checked_evals
        due = [(self.random.randrange(evals), name) for name, n in events.items() for _ in range(n)]
        due = [*sorted(due), (evals, None)]
        for threshold, name in due:
            limit = time.monotonic() + PATIENCE
            while self.ledger.checked_evals - first < threshold or not self.happen(name):
                assert time.monotonic() < limit, "the evals have stopped"
                time.sleep(TICK)
                self.watch()

    def happen(self, name):
        happened = name is None or getattr(self, name)()
        self.counts[name] += bool(name and happened)
        return happened

    def calm_down(self):
        self.standin.set(compile=None, load=None, eval=None)
        self.ledger.is_ending = 1
        wait_until(
            lambda: self.watch() or all(client.poll() == 0 for client in self.clients), 2 * PATIENCE
        )
        self.ledger.is_ending = 0

    def start_workers(self):
        """So that there is one of each to measure."""
        for device in ("ane", "cpu"):
            with wire.Session(self.daemon.socket, device=device) as session:
                session.load(programs.adder())

    def held_now(self, pids):
        held = {
            name: {"descriptors": descriptor_count(pid), "mappings": shared_mappings(pid)}
            for name, pid in pids.items()
        }
        held["scratch files"] = len(list((self.daemon.cache / "scratch").rglob("*")))
        held["compiled copies"] = self.standin.compiled_copies()
        held["stray files"] = rig.stray_files(self.daemon)
        return held

    def measure(self):
        """The first time is before any fault, and sets what the daemon must come back to."""
        self.start_workers()
        rig.require_intact(self.daemon)
        pids = {"broker": self.daemon.pid, **self.worker_pids()}
        if not self.holdings:
            wait_until(lambda: not rig.stray_files(self.daemon))
            time.sleep(0.2)
            self.holdings = self.held_now(pids)
        try:
            wait_until(lambda: self.held_now(pids) == self.holdings, PATIENCE / 4)
        except AssertionError:
            raise AssertionError(
                f"it held {self.holdings}, and now {self.held_now(pids)}"
            ) from None
        for name, pid in pids.items():
            if self.ledger.checked_evals and not is_sanitized(pid):
                self.memory[name, pid].append(private_bytes(pid))

    def check_memory(self):
        for (name, pid), sizes in self.memory.items():
            if len(sizes) > 2:
                print(f"{name} {pid}, KiB after each round:", *(size >> 10 for size in sizes))
                later = sizes[(len(sizes) - 1) // 2 :]  # The first rounds warm it up.
                assert later[-1] - later[0] <= MEMORY_ALLOWANCE, f"the {name} grew"

    def rounds(self):
        options, each = self.options, self.options.rounds
        spared = {
            "kill_client": share(options.client_kills, 3 * each),
            "passing_fault": share(options.passing_faults, 3 * each),
        }
        workers = {
            **spared,
            "kill_worker": share(options.worker_kills, 2 * each),
            "fatal_fault": share(options.fatal_faults, 2 * each),
            "fail_spawns": share(options.mishaps, 2 * each),
        }
        everything = {
            **workers,
            "kill_broker": share(options.broker_kills, each),
            "delete_cache": share(options.mishaps, each),
        }
        return [everything] * each + [workers] * each + [spared] * each

    def run(self):
        start = time.monotonic()
        self.start_broker()
        self.measure()
        for number, events in enumerate(self.rounds(), 1):
            self.clients = [self.start_client() for _ in range(self.options.clients)]
            self.work(share(self.options.evals, len(self.rounds())), events)
            self.calm_down()
            if events.get("delete_cache"):
                self.tidy_after_deletion()
            self.measure()
            evals, seconds = self.ledger.checked_evals, time.monotonic() - start
            print(f"Round {number}: {evals} evals checked, {seconds:.0f} s", flush=True)
        self.report()
        self.check_memory()
        assert self.ledger.split_loads > 0, "no model was split"

    def report(self):
        self.counts["evictions"] += self.daemon.status()["cache"]["evictions"]
        print("Events:", {name: count for name, count in self.counts.items() if name})
        print("Sessions:", self.ledger.sessions)
        print("Evals:", by_status(self.ledger.evals))
        print("Loads:", by_status(self.ledger.loads), f"of which {self.ledger.split_loads} split")
        print("Stand-in:", {call: self.standin[f"{call}_faults"] for call, _ in FATAL_FAULTS})
        print("Held at rest, every round:", self.holdings)

    def end_clients(self):
        for client in self.clients:
            client.kill()
            client.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evals", type=int, default=1_000_000, help="with checked answers")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--client-kills", type=int, default=1000)
    parser.add_argument("--worker-kills", type=int, default=200)
    parser.add_argument("--broker-kills", type=int, default=20)
    parser.add_argument("--passing-faults", type=int, default=600, help="of the stand-in")
    parser.add_argument("--fatal-faults", type=int, default=24, help="its hangs and crashes")
    parser.add_argument("--mishaps", type=int, default=16, help="deleted caches; failed spawns")
    parser.add_argument("--rounds", type=int, default=4, help="in each of the three stages")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with rig.own_daemon() as daemon:
        soak = Soak(daemon, options)
        try:
            soak.run()
        finally:
            soak.end_clients()
    print("The soak passed.")


if __name__ == "__main__":
    main()
