"""What the long tests share: a daemon of their own, and a look at what it leaves on disk."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import wire
from harness import Daemon

LASTING_FILES = {"lock", "index.sqlite", "index.sqlite-wal", "index.sqlite-shm"}
LASTING_FOLDERS = {"drafts", "files", "programs", "variants", "scratch"}


@contextlib.contextmanager
def own_daemon(device="auto"):
    """One that is not started yet. After a failure its folder, with the log, is kept."""
    home = Path(tempfile.mkdtemp(prefix="aneb-", dir="/tmp")).resolve()
    daemon = Daemon(home, device)
    try:
        yield daemon
        daemon.finish()
    except BaseException:
        print(f"The daemon's log and cache are in {home}")
        if daemon.process:
            daemon.kill()
        raise
    shutil.rmtree(home)


def ask_cache(daemon, action, *arguments, **more):
    with wire.Session(daemon.socket, observer=True) as operator:
        return operator.cache(action, *arguments, **more)


def cached_programs(daemon):
    return {program["id"]: program for program in ask_cache(daemon, "list")["programs"]}


def require_intact(daemon):
    damaged = ask_cache(daemon, "verify")["damaged"]
    assert not damaged, damaged
    assert not (daemon.cache / "index.sqlite.damaged").exists()


def stray_files(daemon):
    """Evicts everything, and lists what is left that an empty cache does not have."""
    ask_cache(daemon, "prune", keep_bytes=0)
    strays = {path.name for path in daemon.cache.iterdir()} - LASTING_FILES - LASTING_FOLDERS
    for folder in LASTING_FOLDERS - {"scratch"}:
        strays |= {f"{folder}/{path.name}" for path in (daemon.cache / folder).iterdir()}
    return strays
