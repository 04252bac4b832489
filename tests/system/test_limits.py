"""Each limit refuses by the name of its setting, and the defaults admit real work."""

import re
import resource
import subprocess

import numpy as np
import pytest
from harness import BIN, ROOT, wait_until
from programs import adder, mixer, tensor, text
from wire import HEADER, DaemonError, offer

pytestmark = pytest.mark.cpu_only


def load_twice(session):
    session.load(adder())
    session.load(adder())


def load_three_ops(session):
    statements = [f"{tensor([1])} x{n + 1} = relu(x = x{n})" for n in range(3)]
    session.load({"model.mil": text(f"{tensor([1])} x0", statements, "x3").encode()})


def load_at_once(session):
    request = session.load_request(session.supply(adder()))
    session.socket.sendall(session.encode(load=request) + session.encode(load=request))
    errors = [reply.error for reply in (session.receive(), session.receive())]
    raise DaemonError(max(errors, key=lambda error: error.code))


def send_large_frame(session):
    session.socket.sendall(HEADER.pack(65537, 0))
    session.wait(1)


@pytest.mark.parametrize(
    ("setting", "value", "exceed"),
    [
        ("max-frame-bytes", "64K", send_large_frame),
        ("max-model-bytes", 300, lambda session: session.load(mixer(np.eye(8)))),
        ("max-model-files", 1, lambda session: session.load(mixer(np.eye(8)))),
        ("max-ops", 2, load_three_ops),
        ("max-models", 1, load_twice),
        ("max-loads", 1, load_at_once),
        ("max-requests", 1, load_at_once),
        ("max-surfaces", 2, lambda session: [session.surface(1) for _ in range(3)]),
        ("max-surface-bytes", 100, lambda session: [session.surface(51) for _ in range(2)]),
        ("max-bindings", 1, lambda session: session.bind(session.load(adder()))),
    ],
)
def test_a_refusal_names_its_setting(unstarted, setting, value, exceed):
    daemon = unstarted.start(f"--{setting}", value)
    with pytest.raises(DaemonError, match=f"limit.*{setting}"):
        exceed(daemon.connect())
    assert daemon.connect().surface(1)


def test_the_defaults_admit_a_trainer_and_a_4_gib_model(daemon):
    session = daemon.connect()
    for _ in range(256):
        session.surface(8 << 20)
    assert daemon.status()["clients"][0]["surface_bytes"] == 2 << 30
    session.supply(mixer(np.eye(8)))
    request = session.load_request(mixer(np.eye(8)))
    request["source"]["files"][1] = {**offer("weights/w.bin", b"huge"), "size": 4 << 30}
    assert session.call(load=request).upload == ["weights/w.bin"]
    request["source"]["files"][1]["size"] = 2**64 - 1
    with pytest.raises(DaemonError, match="max-model-bytes"):
        session.call(load=request)


def test_a_surface_is_paid_for_until_its_last_plan_goes(unstarted):
    session = unstarted.start("--max-surfaces", 2).connect()
    plan, surfaces = session.bind(session.load(adder()))
    session.free(surfaces["x"])
    with pytest.raises(DaemonError, match="max-surfaces"):
        session.surface(1)
    session.free(plan)
    session.surface(1)


def test_status_answers_when_no_more_clients_can_connect(unstarted):
    daemon = unstarted.start("--max-clients", 2)
    first, _ = daemon.connect(), daemon.connect()
    with pytest.raises(DaemonError, match="max-clients"):
        daemon.connect()
    assert len(daemon.aneb_json("status")["clients"]) == 2
    first.close()
    wait_until(lambda: len(daemon.status()["clients"]) == 1)
    daemon.connect()


def test_status_answers_and_work_goes_on_when_descriptors_are_used_up(unstarted):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (160, 160))

    daemon = unstarted.start(preexec_fn=lower_limit)
    working, greedy = daemon.connect(), daemon.connect()
    plan, _ = working.bind(working.load(adder()))
    working.eval(plan)
    for take in (lambda: greedy.surface(1), daemon.connect):
        with pytest.raises(DaemonError, match=r"limit.*ulimit -n"):
            for _ in range(160):
                take()
    for _ in range(100):
        daemon.connect(greet=False)
    assert daemon.aneb_json("status")["pid"] == daemon.pid
    daemon.kill_worker()
    working.eval(plan)


def test_the_documented_defaults_are_the_real_ones():
    page = (ROOT / "docs" / "limits.md").read_text()
    documented = dict(re.findall(r"\| `--([a-z-]+)` \| (\w+)", page))
    printed = subprocess.check_output([BIN / "anebd", "--help"], text=True)
    real = dict(re.findall(r"--([a-z-]+) .*\[(\w+)\]", printed))
    assert documented == {name: real[name] for name in real.keys() - {"log-level", "idle-exit"}}
