"""Starting, stopping and upgrading the daemon."""

import os
import shutil
import signal
import stat
import subprocess

import pytest
from harness import BIN, PATIENCE, is_running, wait_until
from programs import adder, small_integers
from wire import DaemonError

pytestmark = pytest.mark.cpu_only


def anebd(daemon, *options):
    command = [BIN / "anebd", *map(str, options)]
    return subprocess.run(command, env=daemon.env, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.own_socket
def test_the_socket_and_the_cache_are_private(daemon):
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o600
    assert stat.S_IMODE(daemon.cache.stat().st_mode) == 0o700


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
def test_another_user_is_turned_away_even_if_the_socket_is_open(daemon):
    daemon.home.chmod(0o755)
    daemon.socket.chmod(0o666)
    os.seteuid(65534)
    try:
        stranger = daemon.connect(greet=False)
    finally:
        os.seteuid(0)
    with pytest.raises(DaemonError, match=r"denied.*serves only user 0"):
        stranger.wait(1)


def test_a_second_daemon_says_so_and_leaves_the_first_alone(daemon, home):
    for options in ([], ["--cache-dir", home / "another"]):
        second = anebd(daemon, *options)
        assert (second.returncode, "already running" in second.stderr) == (1, True)
    assert anebd(daemon, "--detach").returncode == 0
    assert daemon.status()["pid"] == daemon.pid


@pytest.mark.own_socket
def test_a_stale_socket_is_replaced_but_a_file_is_not(daemon):
    daemon.kill()
    assert daemon.socket.exists()
    daemon.start().stop()
    daemon.socket.write_text("mine")
    assert "is not a socket" in anebd(daemon).stderr
    assert daemon.socket.read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "status", "complaint"),
    [
        (["--cache-bytes", "lots"], 2, "--cache-bytes takes a size such as"),
        (["--max-clients", "0"], 2, "at least 1"),
        (["--eval-timeout", "nan"], 2, "a number of seconds"),
        (["--socket", "/tmp/" + "long" * 30], 1, "choose another with ANEB_SOCKET"),
    ],
)
def test_a_bad_setting_is_named(unstarted, options, status, complaint):
    result = anebd(unstarted, *options)
    assert (result.returncode, complaint in result.stderr) == (status, True)


def test_a_flag_overrides_its_variable(unstarted):
    variables = {"ANEB_CACHE_BYTES": "1.5GiB", "ANEB_MAX_CLIENTS": "7"}
    settings = unstarted.start("--max-clients", 9, env=variables).status()["settings"]
    assert (settings["cache-bytes"], settings["max-clients"]) == (3 << 29, 9)


@pytest.mark.own_socket
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_client_hangs_and_no_child_is_left_when_the_daemon_goes(daemon, ending):
    session = daemon.connect()
    plan, _ = session.bind(session.load(adder()))
    worker = daemon.worker_pid()
    if ending == signal.SIGKILL and os.uname().sysname == "Linux":
        os.kill(worker, signal.SIGSTOP)
    daemon.process.send_signal(ending)
    assert daemon.process.wait(PATIENCE) == (0 if ending == signal.SIGTERM else -ending)
    daemon.process = None
    with pytest.raises((DaemonError, OSError)):
        session.eval(plan)
    wait_until(lambda: not is_running(worker))
    assert daemon.socket.exists() == (ending == signal.SIGKILL)


def test_it_exits_when_idle_but_not_under_a_client(unstarted):
    daemon = unstarted.start("--idle-exit", 0.5)
    session = daemon.connect()
    with pytest.raises(subprocess.TimeoutExpired):
        daemon.process.wait(0.7)
    session.close()
    assert daemon.process.wait(PATIENCE) == 0


def test_it_drains_and_exits_after_an_upgrade_on_disk(unstarted, home):
    installed = home / "bin"
    installed.mkdir()
    for name in ("anebd", "aneb-worker", "aneb-import"):
        shutil.copy(BIN / name, installed)
    daemon = unstarted.start(program=installed / "anebd")
    session = daemon.connect()
    model = session.load(adder())
    build_id = subprocess.check_output(["ps", "-ww", "-o", "args=", "-p", str(daemon.worker_pid())])
    importer = installed / "aneb-import"
    importer.write_bytes(importer.read_bytes().replace(build_id.split()[-1], b"f" * 16))
    if os.uname().sysname == "Darwin":
        subprocess.run(["codesign", "--force", "--sign", "-", importer], check=True)
    queued = session.send(run=session.run_request(model, x=small_integers(0)))
    with pytest.raises(DaemonError, match=r"disconnected.*upgraded"):
        session.load(adder(2))
    assert session.outcome(queued) == "ok"
    assert daemon.process.wait(PATIENCE) == 0
    assert "upgraded on disk" in daemon.log.read_text()


def test_the_log_stays_small_and_has_no_control_characters(unstarted, home):
    log = home / "own.log"
    log.write_bytes(b"old\n" * 300_000)
    session = unstarted.start("--log-file", log).connect(app="a\n\x1b[31mb")
    with pytest.raises(DaemonError):
        session.free(99)
    assert log.stat().st_size < 4096 < log.with_suffix(".log.old").stat().st_size
    assert "warning: a\\n\\x1b[31mb: this session has no object" in log.read_text()
