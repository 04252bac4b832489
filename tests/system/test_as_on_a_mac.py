"""What launchd and the Mac's kernel do differently, played on Linux."""

import json
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from binding import SANITIZED
from harness import BIN, BUILD, PATIENCE, wait_until
from programs import adder, save

pytestmark = [pytest.mark.cpu_only, pytest.mark.linux_only]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can play launchd")
needs_preload = pytest.mark.skipif(SANITIZED is not None, reason="a sanitizer must be loaded first")

NOBODY = 65534
FORKED_WITHOUT_EXEC = 0x40
QUIRKS = {"LD_PRELOAD": str(BUILD / "tests/lib/libmac_quirks.so")}


@pytest.fixture
def as_user(unstarted, home):
    """Runs `aneb` as a user whose daemon got its socket from root."""
    programs = shutil.copytree(BIN, home / "bin")
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": home}
    unstarted.gets_its_socket = True
    os.chown(home, NOBODY, NOBODY)
    unstarted.spawn(program=programs / "anebd", **user)
    os.chown(unstarted.socket, NOBODY, NOBODY)

    def run(*arguments):
        how = {"env": unstarted.env, "capture_output": True, "text": True, "timeout": PATIENCE}
        return subprocess.run([programs / "aneb", *arguments], **how, **user)

    yield run
    unstarted.kill()


@needs_root
def test_a_socket_that_root_made_for_the_user_is_trusted(as_user, unstarted, home):
    result = as_user("compile", "--json", save(adder(), home / "model"))
    assert result.returncode == 0, result.stderr
    assert json.loads(as_user("status", "--json").stdout)["pid"] == unstarted.pid


@needs_root
@pytest.mark.parametrize(("owner", "mode"), [(NOBODY, 0o770), (NOBODY, 0o1777), (1, 0o755)])
def test_roots_socket_is_not_trusted_where_another_could_have_put_it(as_user, home, owner, mode):
    assert as_user("status").returncode == 0
    os.chown(home, owner, NOBODY)
    home.chmod(mode)
    result = as_user("status")
    assert (result.returncode, "only you can write" in result.stderr) == (1, True)


@needs_root
def test_roots_socket_is_not_trusted_through_anothers_link(as_user, home):
    (home / "link").symlink_to(home)
    os.lchown(home / "link", 1, 1)
    assert "only you can write" in as_user("status", "--socket", home / "link/s").stderr


def start_by_a_client(daemon, *wrapper):
    command = [*wrapper, BIN / "aneb", "cache", "ls"]
    subprocess.run(command, env=daemon.env, check=True, capture_output=True, timeout=PATIENCE)
    return daemon.status()["pid"]


def test_a_detached_daemon_is_a_new_program_and_not_a_fork(unstarted):
    pid = start_by_a_client(unstarted)
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    assert not int(fields[6]) & FORKED_WITHOUT_EXEC
    assert os.getsid(pid) == pid


def test_a_background_app_does_not_pass_its_priority_on_to_the_daemon(unstarted):
    pid = start_by_a_client(unstarted, "nice", "-n", "19", "chrt", "--batch", "0", "ionice", "-c3")
    assert os.sched_getscheduler(pid) == os.SCHED_OTHER
    assert "idle" not in subprocess.check_output(["ionice", "-p", str(pid)], text=True)
    is_still_low = os.getpriority(os.PRIO_PROCESS, pid) > 0  # Undoing that takes a privilege.
    assert ("aneb service install" in (unstarted.cache / "anebd.log").read_text()) == is_still_low


@needs_preload
def test_a_full_backlog_is_not_taken_for_a_dead_daemon(daemon):
    env = {**daemon.env, **QUIRKS, "MAC_FULL_BACKLOG": "3"}
    assert daemon.aneb_json("status", env=env)["pid"] == daemon.pid


@needs_preload
def test_running_out_of_descriptors_is_never_blamed_on_the_daemon(daemon, home):
    model = save(adder(), home / "model")
    complaints = []
    for most in range(5, 20):
        result = daemon.aneb(
            *("bench", model, "--device", "cpu", "--seconds", 0.01),
            status=None,
            env={**daemon.env, **QUIRKS},
            preexec_fn=lambda most=most: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most)),
        )
        if result.returncode == 0:
            break
        complaints.append(result.stderr)
    assert any("to receive" in complaint for complaint in complaints)
    assert all("ulimit -n" in complaint for complaint in complaints), complaints


@needs_preload
def test_sleep_times_out_neither_an_import_nor_a_frame(unstarted, home):
    programs = shutil.copytree(BIN, home / "bin")
    (programs / "aneb-import").write_text(
        f'#!/bin/sh\necho $$ > "{home}/pid"\n'
        f'until [ -e "{home}/go" ]; do sleep 0.01; done\nexec "{BIN}/aneb-import" "$@"\n'
    )
    env = {**QUIRKS, "MAC_HAS_SLEPT": str(home / "slept")}
    daemon = unstarted.start(program=programs / "anebd", env=env)
    slow, loading = daemon.connect(), daemon.connect()
    request = slow.encode(status={})
    slow.socket.sendall(request[:5])
    loading.upload(adder()["model.mil"])
    load = loading.send(load=loading.load_request(adder()))
    wait_until((home / "pid").exists)
    (home / "slept").touch()
    for _ in range(2):  # The loop reads its clock, and then runs its timers.
        daemon.status()
    (home / "go").touch()
    slow.socket.sendall(request[5:])
    assert slow.receive().WhichOneof("body") == "json"
    assert loading.wait(load).handle
