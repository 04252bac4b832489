"""The daemon mends what it can of its surroundings, and `aneb status --check` names the rest."""

import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import BIN, wait_until
from programs import adder, small_integers
from wire import DaemonError

X = small_integers(0)


def works(session, model, amount=1):
    return np.array_equal(session.run(model, x=X)["y"], X + amount)


def check(daemon, status):
    """Waits for that verdict, and returns its line."""
    wait_until(lambda: daemon.aneb("status", "--check", status=None).returncode == status, 10)
    return daemon.aneb("status", "--check", status=status).stdout


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.fixture
def installed(home):
    """A copy of the programs, which a test may damage."""
    return shutil.copytree(BIN, home / "bin")


@pytest.mark.parametrize(
    "lost",
    [
        ".",
        *(
            pytest.param(name, marks=pytest.mark.cpu_only)
            for name in ("drafts", "files", "programs", "variants", "index.sqlite", "lock")
        ),
    ],
)
def test_what_is_deleted_from_under_the_daemon_is_made_again(daemon, lost):
    session = daemon.connect()
    model = session.load(adder())
    daemon.aneb("app", "set", "indexer", "--weight", 7)
    remove((daemon.cache / lost).resolve())
    assert works(session, session.load(adder(2)), 2)
    assert works(session, session.load(adder())) and works(session, model)
    assert session.cache("verify")["damaged"] == []
    rival = subprocess.run(
        [BIN / "anebd", "--socket", daemon.socket], capture_output=True, text=True
    )
    assert "already running on the cache" in rival.stderr
    daemon.restart().connect(app="indexer")
    status = daemon.status()
    assert (status["cache"]["programs"], status["clients"][0]["weight"]) == (2, 7)


@pytest.mark.cpu_only
def test_a_log_in_a_deleted_cache_is_begun_again(unstarted):
    daemon = unstarted.start("--log-file", unstarted.cache / "anebd.log")
    daemon.cache.rename(daemon.home / "gone")  # The daemon may still be writing there.
    shutil.rmtree(daemon.home / "gone", ignore_errors=True)
    daemon.connect().load(adder())
    assert "made it again" in (daemon.cache / "anebd.log").read_text()


@pytest.mark.cpu_only
def test_a_cache_that_cannot_be_made_again_is_critical_until_it_can(daemon):
    session = daemon.connect()
    model = session.load(adder())
    daemon.cache.rename(daemon.home / "elsewhere")
    daemon.cache.write_text("in the way")
    assert "cannot be made again" in check(daemon, 2)
    with pytest.raises(DaemonError, match=r"io: .*cannot be made again"):
        session.load(adder(2))
    assert works(session, model)
    daemon.cache.unlink()
    check(daemon, 0)
    assert works(session, session.load(adder(2)), 2)


@pytest.mark.cpu_only
@pytest.mark.linux_only
def test_a_disk_that_takes_no_writes_is_critical_before_any_load_fails(daemon):
    unlimited = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (0, unlimited[1]))
    assert "new models cannot be loaded: cannot write" in check(daemon, 2)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, unlimited)
    check(daemon, 0)


@pytest.mark.cpu_only
@pytest.mark.linux_only
def test_a_full_disk_is_critical(unstarted):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not mount a small disk")
    unstarted.cache.mkdir()
    script = 'mount -t tmpfs -o size=4M small "$ANEB_CACHE_DIR" && exec "$0" --disk-floor 0'
    daemon = unstarted.start(
        "-cm", "--keep-caps", "sh", "-c", script, BIN / "anebd", program="unshare"
    )
    check(daemon, 0)
    ballast = f"/proc/{daemon.pid}/root{daemon.cache}/ballast"
    with open(ballast, "wb", buffering=0) as file:
        file.write(bytes(4 << 20))
    assert "is full; free some disk space" in check(daemon, 2)
    os.unlink(ballast)
    check(daemon, 0)


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", ["aneb-import", "aneb-worker"])
def test_a_program_that_cannot_be_run_is_critical_before_any_load_fails(unstarted, installed, name):
    daemon = unstarted.start(program=installed / "anebd")
    (installed / name).chmod(0o644)
    assert f"cannot start {installed / name}" in check(daemon, 2)
    (installed / name).chmod(0o755)
    check(daemon, 0)


@pytest.mark.cpu_only
def test_an_importer_that_lacks_a_library_is_critical_until_it_is_mended(unstarted, installed):
    daemon = unstarted.start(program=installed / "anebd")
    (installed / "aneb-import").write_text("#!/bin/sh\nexit 127\n")
    with pytest.raises(DaemonError):
        daemon.connect().load(adder())
    assert "lacks a library" in check(daemon, 2)
    (installed / "aneb-import").unlink()
    shutil.copy(BIN / "aneb-import", installed)
    check(daemon, 0)


@pytest.mark.linux_only
def test_sessions_outlive_a_worker_that_dies_while_descriptors_are_short(daemon):
    session = daemon.connect()
    plan, _ = session.bind(session.load(adder()))
    session.eval(plan)
    worker = daemon.worker_pid()
    usual = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    os.kill(worker, 9)
    wait_until(lambda: "worker died" in json.dumps(session.status()["errors"]))
    queued = session.submit(plan)
    wait_until(lambda: "cannot be started" in daemon.log.read_text(), 10)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, usual)
    assert session.outcome(queued) == "ok"


@pytest.mark.cpu_only
def test_idle_sessions_keep_their_handles_while_no_worker_can_start(unstarted, installed):
    daemon = unstarted.start(program=installed / "anebd")
    idle, busy = daemon.connect(), daemon.connect()
    models = [session.load(adder()) for session in (idle, busy)]
    assert works(idle, models[0]) and works(busy, models[1])
    (installed / "aneb-worker").chmod(0o644)
    daemon.kill_worker()
    with pytest.raises(DaemonError, match="cannot start"):
        works(busy, models[1])
    assert "the cpu device is unavailable" in " ".join(daemon.status()["problems"])
    (installed / "aneb-worker").chmod(0o755)
    wait_until(lambda: daemon.device_status()["available"])
    assert works(idle, models[0])


def test_the_power_is_read_by_the_worker_and_never_by_the_broker(daemon, standin):
    session = daemon.connect()
    plan, _ = session.bind(session.load(adder(output="y_standin_dispatch_us_20000")))
    watts = wait_until(lambda: session.eval(plan) and daemon.device_status()["power_watts"])
    assert 0 < watts < 2.2  # The stand-in draws 2 W while it is busy.
    assert "IOReport" not in Path(f"/proc/{daemon.pid}/maps").read_text()
