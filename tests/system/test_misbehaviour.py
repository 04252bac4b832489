"""Clients that misbehave or die. Each must harm only itself, so a healthy one runs beside it."""

import contextlib
import hashlib
import mmap
import os
import random
import socket
import struct

import numpy as np
import pytest
from harness import descriptor_count, shared_mappings, wait_until
from programs import adder, mixer, small_integers, tensor, text
from wire import DaemonError, frame, message

X = small_integers(0)
# Offsets in proto/lane_layout.h.
SUBMITTED, DONE, SLOTS, SLOT_BYTES = 0, 128, 640, 64


class Bystander:
    def __init__(self, daemon):
        self.session = daemon.connect(app="bystander")
        self.model = self.session.load(adder(7))
        self.check()

    def check(self):
        np.testing.assert_array_equal(self.session.run(self.model, x=X)["y"], X + 7)


@pytest.fixture
def daemon(unstarted):
    return unstarted.start("--stall-timeout", 0.5, "--max-reply-bytes", "64K")


@pytest.fixture(autouse=True)
def bystander(daemon):
    healthy = Bystander(daemon)
    yield healthy
    healthy.check()
    assert daemon.device_status()["restarts"] == 0


def has_gone(daemon):
    return wait_until(lambda: [c["app"] for c in daemon.status()["clients"]] == ["bystander"])


@pytest.mark.cpu_only
def test_one_that_never_reads_is_dropped(daemon, bystander):
    session = daemon.connect()
    surface = session.surface(1 << 20)
    session.socket.sendall(
        session.encode(surface_read={"surface": surface, "length": 1 << 20}) * 100
    )
    bystander.check()
    assert has_gone(daemon)
    assert "replies unread" in daemon.status()["errors"][-1]["message"]


@pytest.mark.cpu_only
def test_one_that_trickles_or_never_speaks_is_dropped(daemon, bystander):
    silent, trickler = daemon.connect(greet=False), daemon.connect()
    with pytest.raises(OSError):
        for byte in frame(bytes(1 << 20)):
            trickler.socket.send(bytes([byte]))
            bystander.check()
    with pytest.raises(DaemonError, match="stall-timeout"):
        silent.wait(1)


@pytest.mark.cpu_only
def test_a_flood_is_answered_in_full_while_others_are_served(daemon, bystander):
    session = daemon.connect()
    session.socket.sendall(b"".join(session.encode(cancel={}) for _ in range(3000)))
    bystander.check()
    assert [session.receive().id for _ in range(3000)] == list(range(2, 3002))


@pytest.mark.cpu_only
@pytest.mark.linux_only
def test_descriptors_that_a_client_sends_are_closed(daemon):
    session = daemon.connect()
    reading, writing = os.pipe()
    socket.send_fds(session.socket, [session.encode(status={})], [writing] * 200)
    os.close(writing)
    with pytest.raises(DaemonError, match=r"protocol.*descriptors"):
        session.wait(2)
    assert os.read(reading, 1) == b""
    os.close(reading)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "payload",
    [b"\xff" * 40, b"", b"\x08\x01\x62\x80\x80\x80\x01" + b"\x0a\x00" * (1 << 20)],
    ids=["noise", "no id", "a million empty steps"],
)
def test_a_frame_that_is_no_request_ends_the_session(daemon, payload):
    session = daemon.connect()
    session.socket.sendall(frame(payload))
    with pytest.raises(DaemonError, match="protocol"):
        session.wait(1)
    assert has_gone(daemon)


@pytest.mark.cpu_only
def test_an_unknown_request_is_unsupported_and_the_session_goes_on(daemon):
    session = daemon.connect()
    session.socket.sendall(frame(message("Request")(id=9).SerializeToString() + b"\xfa\x7f\x00"))
    with pytest.raises(DaemonError, match="unsupported"):
        session.wait(9)
    assert session.surface(1)
    with pytest.raises(DaemonError, match="must be Hello"):
        daemon.connect(greet=False).status()
    with pytest.raises(DaemonError, match="denied"):
        daemon.connect(observer=True).surface(1)


@pytest.mark.cpu_only
def test_handles_of_another_session_name_nothing(daemon, bystander):
    plan, surfaces = bystander.session.bind(bystander.model)
    session = daemon.connect()
    for request in [
        {"free": {"handle": bystander.model.handle}},
        {"eval": {"plan": plan}},
        {"surface_read": {"surface": surfaces["x"], "length": 1}},
        {"export_surface": {"surface": surfaces["x"]}},
        {"import_surface": {"token": ""}},
    ]:
        with pytest.raises(DaemonError, match="not_found"):
            session.call(**request)


@pytest.mark.ane_only
def test_the_iosurface_id_of_another_session_is_refused(daemon, bystander):
    theirs = bystander.session.call(create_surface={"bytes": 64, "kind": 1}).iosurface_id
    with pytest.raises(DaemonError, match=r"denied.*another session"):
        daemon.connect().surface(64, kind=1, iosurface_id=theirs)


@pytest.mark.cpu_only
def test_ranges_are_checked_against_the_real_size(daemon):
    session = daemon.connect()
    surface = session.surface(16)
    for offset, length in [(0, 17), (17, 0), (2**64 - 1, 2), (8, 2**64 - 4)]:
        with pytest.raises(DaemonError, match="not within"):
            session.call(surface_read={"surface": surface, "offset": offset, "length": length})
    with pytest.raises(DaemonError, match="not within"):
        session.call(surface_write={"surface": surface, "offset": 2**64 - 1, "data": b"ab"})
    assert session.call(surface_read={"surface": session.surface(0)}) == b""


@pytest.mark.cpu_only
def test_shared_memory_cannot_be_shrunk_under_the_daemon(daemon):
    session = daemon.connect()
    session.surface(1 << 20, send_descriptor=True)
    with pytest.raises(OSError):
        os.ftruncate(session.descriptors[0], 0)


@pytest.mark.cpu_only
def test_a_lie_about_a_hash_poisons_nothing(daemon):
    honest, lie = adder(1), adder(2)["model.mil"]
    claimed = hashlib.sha256(honest["model.mil"]).digest()
    session = daemon.connect()
    with pytest.raises(DaemonError, match="do not have the SHA-256"):
        session.call(upload={"sha256": claimed, "size": len(lie), "data": lie})
    with pytest.raises(DaemonError, match="runs past"):
        session.call(upload={"sha256": claimed, "size": 1, "data": lie})
    np.testing.assert_array_equal(session.run(session.load(honest), x=X)["y"], X + 1)


class RawLane:
    def __init__(self, daemon):
        self.session = daemon.connect()
        model = self.session.load(adder())
        self.plan, _ = self.session.bind(model)
        self.session.call(open_lane={"device": model.device, "layout_version": 1})
        memory = self.session.descriptors[0]  # A Mac maps shared memory only at a given size.
        self.memory = mmap.mmap(memory, os.fstat(memory).st_size)

    def publish(self, submitted):
        struct.pack_into("I", self.memory, SUBMITTED, submitted)
        os.write(self.session.descriptors[1], b"!")


def test_impossible_counters_end_only_that_session(daemon):
    lane = RawLane(daemon)
    lane.publish(1 << 31)
    with pytest.raises(DaemonError, match="impossible counters"):
        lane.session.wait(99)


def test_scribbled_slots_complete_as_failures(daemon):
    lane, noise = RawLane(daemon), random.Random(1)
    for place in range(128):
        slot = struct.pack("I", lane.plan) + noise.randbytes(20) + bytes([place % 2]) + bytes(7)
        lane.memory[SLOTS + place * SLOT_BYTES : SLOTS + place * SLOT_BYTES + 32] = slot
    lane.publish(128)
    wait_until(lambda: struct.unpack_from("I", lane.memory, DONE) == (128,))
    codes = [struct.unpack_from("I", lane.memory, SLOTS + n * SLOT_BYTES + 56) for n in (0, 1)]
    assert codes == [(20,), (4,)]  # Cancelled, and unsupported.


def test_ringing_without_end_ends_only_that_session(daemon):
    lane = RawLane(daemon)
    os.write(lane.session.descriptors[1], bytes(2000))
    with pytest.raises(DaemonError, match="keeps ringing"):
        lane.session.wait(99)


@pytest.mark.cpu_only
def test_indices_that_change_during_an_eval_stay_in_bounds(daemon):
    count = 1 << 16
    inputs = f"{tensor([8], 'fp32')} table, {tensor([count], 'int32')} at"
    gather = f"{tensor([count], 'fp32')} y = gather(x = table, indices = at, axis = int32(0))"
    session = daemon.connect()
    model = session.load({"model.mil": text(inputs, [gather], "y").encode()})
    surfaces = {"table": session.surface(32), "y": session.surface(4 * count)}
    surfaces["at"] = session.surface(4 * count, send_descriptor=True)
    indices = np.frombuffer(mmap.mmap(session.descriptors[0], 4 * count), np.int32)
    plan = session.plan((model, surfaces)).handle
    queued = [session.submit(plan) for _ in range(100)]
    while daemon.device_status()["queued"]:
        for value in (3, 2**31 - 1, 3, -(2**31)) * 20:
            indices[:] = value
    assert {session.outcome(request) for request in queued} == {"ok"}


def stages(session):
    """Yields at each point of a client's life at which it could be killed."""
    program = mixer(small_integers(5, (8, 8)))
    session.socket.send(session.encode(hello={"version": 1})[:5])
    yield
    session.socket.send(session.encode(hello={"version": 1})[5:])
    session.welcome = session.receive().welcome
    yield
    session.upload(program["model.mil"])
    yield
    session.call(upload={"sha256": bytes(32), "size": 99, "data": b"part"})
    yield
    session.send(load=session.load_request(session.supply(program)))
    yield
    model = session.load(program)
    plan, _ = session.bind(model)
    session.surface(64, kind=int("iosurface" in session.welcome.features))
    yield
    for _ in range(50):
        session.submit(plan)
        session.send(run=session.run_request(model, x=X))
    yield


@pytest.mark.linux_only
def test_everything_comes_back_after_a_client_dies_at_any_stage(daemon):
    def holdings():
        processes = (daemon.pid, daemon.worker_pid())
        counts = [count(pid) for pid in processes for count in (descriptor_count, shared_mappings)]
        files = [len(os.listdir(daemon.cache / area)) for area in ("files", "drafts")]
        return counts, files, daemon.device_status()["loaded_programs"]

    before = min(holdings() for _ in range(10))
    for last in range(7):
        with contextlib.closing(daemon.connect(greet=False)) as session:
            for _ in zip(range(last + 1), stages(session)):
                pass
        assert has_gone(daemon)
        with daemon.connect(observer=True) as observer:
            wait_until(
                lambda: observer.cache("prune") and len(observer.cache("list")["programs"]) == 1
            )
        wait_until(lambda: holdings() == before)
