"""aneb cache, app and trace."""

import json
import signal

import pytest
from harness import PATIENCE, wait_until
from programs import adder, mixer, save, small_integers
from terminal import background


@pytest.mark.cpu_only
def test_pinned_programs_outlast_a_prune(daemon):
    with daemon.connect() as session:
        kept, other, third = [session.supply(adder(amount)) for amount in range(3)]
    daemon.aneb("cache", "pin", kept[:8])
    line = next(row for row in daemon.aneb("cache", "ls").stdout.splitlines() if kept[:12] in row)
    assert "pinned" in line
    assert daemon.aneb_json("cache", "rm", other)["removed"] == [other]
    assert "cache ls" in daemon.aneb("cache", "rm", other, status=1).stderr
    assert daemon.aneb_json("cache", "prune", "--keep", "0.5MiB")["removed"] == []
    assert daemon.aneb_json("cache", "prune")["removed"] == [third]
    daemon.aneb("cache", "unpin", kept)
    assert "Removed 1 program," in daemon.aneb("cache", "prune").stdout


@pytest.mark.cpu_only
def test_the_listed_total_counts_shared_weights_once(daemon, home):
    weights = small_integers(1, (128, 128))
    for width in (32, 64):
        daemon.aneb("compile", save(mixer(weights, width), home / str(width)))
    listing = daemon.aneb_json("cache", "ls")
    shared = -(-len(mixer(weights)["weights/w.bin"]) // 4096) * 4096  # In blocks of the disk.
    assert listing["bytes"] == sum(program["bytes"] for program in listing["programs"]) - shared
    total = daemon.aneb("cache", "ls").stdout.splitlines()[-1].rstrip(".")
    assert f"Cache: {total} of" in daemon.aneb("status").stdout


@pytest.mark.cpu_only
def test_cache_verify_exits_1_on_damage(daemon, home):
    program = mixer(small_integers(1, (8, 8)))
    daemon.aneb("compile", save(program, home / "victim"))
    assert "0 damaged" in daemon.aneb("cache", "verify").stdout
    weights = program["weights/w.bin"]
    stored = next(file for file in daemon.cache.rglob("w.bin") if file.read_bytes() == weights)
    stored.chmod(0o600)
    stored.write_bytes(weights[:-1] + b"\x55")
    assert "(victim)" in daemon.aneb("cache", "verify", status=1).stdout
    daemon.aneb("cache", "verify")


def test_cache_clear_has_a_refused_program_tried_again(daemon, home, standin):
    words = ["compile", save(adder(), home / "model"), "--device=ane"]
    standin.inject("compile", "refuse")
    daemon.aneb(*words, status=1)
    listing = daemon.aneb("cache", "ls").stdout
    assert "ane: refused" in listing
    daemon.aneb(*words, status=1)
    daemon.aneb("cache", "clear", listing.splitlines()[1].split()[0])
    daemon.aneb(*words)


@pytest.mark.cpu_only
def test_an_override_holds_until_it_is_reset(daemon):
    def rank():
        (client,) = daemon.status()["clients"]
        return client["priority"], client["weight"]

    daemon.connect(app="indexer", priority="interactive", weight=7)
    assert daemon.aneb_json("app", "set", "indexer", "--priority=default")["sessions"] == 1
    assert rank() == ("default", 7)
    daemon.aneb("app", "--weight", 2, "set", "indexer")
    daemon.restart().connect(app="indexer", priority="interactive", weight=7)
    assert rank() == ("default", 2)
    daemon.aneb("app", "reset", "indexer")
    assert rank() == ("interactive", 7)
    assert "1 session ended" in daemon.aneb("app", "kick", "indexer").stdout
    assert daemon.status()["clients"] == []


def test_a_trace_has_each_apps_work_and_survives_ctrl_c(daemon, home, device):
    path = home / "trace.json"
    with background(daemon, "trace", "--seconds=600", "-o", path, "--json") as recorder:
        wait_until(path.exists)
        assert "trac" in daemon.aneb("trace", "-o", home / "second", status=1).stderr
        for count, app in enumerate(['say "hi"\n', "other"], 2):
            session = daemon.connect(app=app)
            plan, _ = session.bind(session.load(adder(count)))
            for _ in range(count):
                session.eval(plan)
        recorder.send_signal(signal.SIGINT)
        report = json.loads(recorder.communicate(timeout=PATIENCE)[0])
    assert (recorder.returncode, report["dropped"]) == (0, 0)

    events = json.loads(path.read_text())["traceEvents"]
    apps = {each["pid"]: each["args"]["name"] for each in events if each["name"] == "process_name"}

    def owners(kind, phase):
        return [
            apps[each["pid"]] for each in events if (each.get("cat"), each["ph"]) == (kind, phase)
        ]

    assert owners("eval", "X") == 2 * ['say "hi"\n'] + 3 * ["other"]
    assert owners("queue", "b") == owners("queue", "e") == owners("eval", "X")
    assert owners("load", "X") == owners("compile", "X") == ['say "hi"\n', "other"]
    label = device + " (stand-in)" * daemon.device_status()["standin"]
    assert {each["args"]["device"] for each in events if each["ph"] == "X"} == {label}
