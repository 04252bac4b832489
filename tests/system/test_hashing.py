"""A model's bytes are read and hashed no more often than they must be, and never wrongly."""

import hashlib
import os
import re
from pathlib import Path

import numpy as np
import pytest
from binding import import_aneb
from programs import adder, save, tensor, text, weight_file
from wire import DaemonError

aneb = import_aneb()
pytestmark = pytest.mark.cpu_only

COUNT = 3 << 20
SIZE = 128 + 2 * COUNT
# Between two of the places that a stamp samples.
PLACE = 1000
KIND = tensor([COUNT])
BLOB = 'BLOBFILE(path = string("@model_path/w.bin"), offset = uint64(64))'
TEXT = text(
    f"{KIND} x",
    [f"{KIND} w = const()[val = {KIND}({BLOB})]", f"{KIND} y = add(x = x, y = w)"],
    "y",
)


def save_model(folder, value=1):
    return save({"model.mil": TEXT.encode(), "w.bin": weight_file(np.full(COUNT, value))}, folder)


def weights_of(folder):
    return aneb.load(folder, "cpu")(x=np.zeros(COUNT, np.float16))["y"]


def own_reads():
    """Bytes that this process has read from files."""
    return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])


def times_read(folder):
    before = own_reads()
    aneb.load(folder, "cpu")
    return round((own_reads() - before) / SIZE)


@pytest.mark.linux_only
def test_a_new_model_is_read_once_and_then_never_again(daemon, home):
    assert times_read(save_model(home / "model")) == 1
    assert times_read(home / "model") == 0
    # The seal of the variant has the weights' true hash, though nobody computed that twice.
    assert daemon.aneb_json("cache", "verify")["damaged"] == []
    digest = hashlib.sha256((home / "model/w.bin").read_bytes()).hexdigest()
    assert any(digest in seal.read_text() for seal in daemon.cache.glob("variants/*.seal"))


@pytest.mark.linux_only
def test_another_process_remembers_and_a_copy_is_not_uploaded(daemon, home):
    daemon.aneb("compile", save_model(home / "model"), "--device=cpu")
    uploaded = daemon.status()["cache"]["uploaded_bytes"]
    assert times_read(home / "model") == 0
    assert times_read(save_model(home / "copy")) == 1
    assert daemon.status()["cache"]["uploaded_bytes"] == uploaded


def test_a_change_in_place_that_keeps_size_and_date_is_noticed(daemon, home):
    path = save_model(home / "model") / "w.bin"
    dates = path.stat()
    for value in (2, 3):
        weights_of(path.parent)
        with path.open("r+b") as file:
            file.seek(128 + 2 * PLACE)
            file.write(np.float16(value).tobytes())
        os.utime(path, ns=(dates.st_atime_ns, dates.st_mtime_ns))
        assert weights_of(path.parent)[PLACE] == value


def test_weights_that_are_updated_through_a_mapping_are_noticed(daemon, home):
    weights = np.memmap(save_model(home / "model") / "w.bin", np.float16, "r+", offset=128)
    for value in (2, 3):  # The second time, the pages are dirty already, and no date moves.
        weights[:] = value
        assert (weights_of(home / "model") == value).all()


@pytest.mark.linux_only
def test_a_memo_that_others_can_write_or_that_is_damaged_is_not_believed(daemon, home):
    aneb.load(save_model(home / "model"), "cpu")
    memo = Path(f"{daemon.socket}.hashes")
    memo.chmod(0o666)
    assert times_read(home / "model") == 1
    memo.chmod(0o600)
    memo.write_bytes(memo.read_bytes()[:-64] + bytes(32) + memo.read_bytes()[-32:])
    assert [times_read(home / "model") for _ in range(2)] == [1, 0]


def test_the_daemon_itself_hashes_what_comes_without_a_hash(daemon):
    session, data = daemon.connect(), bytes(range(256)) * (1 << 14)
    chunk = session.welcome.limits.chunk_bytes
    for at in range(0, len(data), chunk):
        reply = session.call(
            upload={"size": len(data), "offset": at, "data": data[at : at + chunk]}
        )
    assert reply == hashlib.sha256(data).digest()
    request = session.load_request(adder())
    request["source"]["files"] += [
        {"path": p, "size": len(data) + (p == "new")} for p in ("old", "new")
    ]
    needs = session.call(load=request)
    assert (needs.offer, needs.upload) == (["old"], ["new"])


@pytest.mark.linux_only
@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [("w.bin", 17 << 30, "max-model-bytes"), ("model.mil", 3 << 30, "2 GiB")],
)
def test_a_file_that_is_too_large_is_refused_unread(daemon, home, name, size, cause):
    os.truncate(save_model(home / "model") / name, size)
    before = own_reads()
    with pytest.raises(aneb.Error, match=cause):
        aneb.load(home / "model")
    assert own_reads() - before < 1 << 20


def test_the_daemon_refuses_too_much_text_before_its_upload(daemon):
    source = {"files": [{"path": "model.mil", "sha256": bytes(32), "size": 3 << 30}]}
    with pytest.raises(DaemonError, match="2 GiB"):
        daemon.connect().call(load={"source": source})
