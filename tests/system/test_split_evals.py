"""How the ane worker runs a model of several parts. What is split, and why, is tested elsewhere."""

import numpy as np
import pytest
from harness import wait_until
from programs import adder, kernel_of, mixed, sandwich, tensor, text, weight_file
from wire import DaemonError, name_of, outputs_of, port_of

pytestmark = pytest.mark.ane_only

CHANNELS = 128
WEIGHTS = np.random.default_rng(1).normal(0, 0.05, (CHANNELS, CHANNELS)).astype(np.float16)
HANGING = adder(output="y_standin_dispatch_us_600000000")


def numbers(width=64):
    return np.random.default_rng(width).uniform(-0.5, 0.5, (1, CHANNELS, 1, width)).astype("f2")


def through_sandwich(x):
    return np.tan(mixed(WEIGHTS, np.tan(x.astype(float))))


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0.02, atol=0.005)


def around_conv(inputs, statements, outputs):
    """A program whose first op, m = weights @ x, is worth an ANE part."""
    row = tensor(numbers().shape)
    first = [kernel_of(WEIGHTS), f"{row} m = conv(x = x, weight = w)"]
    source = text(", ".join([f"{row} x", *inputs]), [*first, *statements], outputs)
    return {"model.mil": source.encode(), "weights/w.bin": weight_file(WEIGHTS)}


def load(session, program, *devices):
    model = session.load(program, device="auto")
    assert tuple(name_of("Device", part.device) for part in model.parts) == devices
    return model


def load_sandwich(session, width=64):
    return load(session, sandwich(WEIGHTS, width), "cpu", "ane", "cpu")


class Recording:
    def __init__(self, daemon):
        self._observer = daemon.connect(observer=True)
        self._observer.call(trace={})
        self._events = []

    def evals(self, app):
        self._events += self._observer.call(trace={}).events
        return [event for event in self._events if event.kind == 0 and event.app == app]

    def devices(self, app):
        return [name_of("Device", event.device) for event in self.evals(app)]


@pytest.mark.parametrize("width", [64, 45], ids=["packed rows", "padded rows"])
def test_each_part_is_traced_and_only_the_ane_s_is_charged(daemon, width):
    session, recording = daemon.connect(app="split"), Recording(daemon)
    x = numbers(width)
    assert_close(session.run(load_sandwich(session, width), x=x)["y"], through_sandwich(x))
    assert recording.devices("split") == ["cpu", "ane", "cpu"]
    (usage,) = next(app for app in daemon.status()["apps"] if app["name"] == "split")["devices"]
    on_ane = recording.evals("split")[1].duration_ns / 1e9
    assert (usage["evals"], usage["device_seconds"]) == (1, pytest.approx(on_ane, abs=1e-6))


def test_an_eval_between_two_parts_is_lost_with_its_worker(daemon, standin):
    session, other = daemon.connect(app="split"), daemon.connect(app="other")
    model, recording = load_sandwich(session), Recording(daemon)
    other.submit(other.bind(other.load(HANGING))[0])
    wait_until(lambda: daemon.device_status()["running"])
    request = session.submit(session.bind(model)[0])
    assert wait_until(lambda: recording.devices("split")) == ["cpu"]

    daemon.kill_worker()
    assert session.outcome(request) == "lost"
    assert_close(session.run(model, x=numbers())["y"], through_sandwich(numbers()))


def start_endless_cpu_part(daemon):
    """Returns a session, its eval's request, and a way to read that eval's output."""
    row, one = tensor(numbers().shape), tensor([1], "int32")
    loop = f"""{one} done, {row} y = while_loop(loop_vars = (start, m))
      ({one} i, {row} v) {{
        {tensor([1], "bool")} below = less(x = i, y = int32(90000000));
        bool more = squeeze(x = below);
      }} -> (more)
      ({one} i, {row} v) {{
        {one} j = add(x = i, y = int32(1));
        {row} u = sin(x = v);
      }} -> (j, u)"""
    session = daemon.connect(app="split")
    model = load(session, around_conv([f"{one} start"], [loop], "y"), "ane", "cpu")
    plan, surfaces = session.bind(model)
    session.write(surfaces["x"], numbers())
    recording, request = Recording(daemon), session.submit(plan)
    wait_until(lambda: "cpu" in recording.devices("split"))
    return session, request, lambda: session.read(surfaces["y"], port_of(model, "y"))


def test_others_have_the_ane_during_a_cpu_part_which_can_be_cancelled(daemon):
    session, request, output = start_endless_cpu_part(daemon)
    other = daemon.connect(app="other", priority="background")
    assert_close(other.run(load_sandwich(other), x=numbers())["y"], through_sandwich(numbers()))
    session.call(cancel={"request": request})
    assert session.outcome(request) == "cancelled"
    assert not output().any()


def test_a_worker_that_must_be_replaced_does_not_wait_for_a_long_part(unstarted, standin):
    daemon = unstarted.start("--eval-timeout", 0.5, "--compile-timeout", 1)
    other = daemon.connect()
    model = load_sandwich(other)
    session, request, _ = start_endless_cpu_part(daemon)
    standin.inject("compile", "hang")
    with pytest.raises(DaemonError, match="compile-timeout"):
        other.load(adder())
    assert_close(other.run(model, x=numbers())["y"], through_sandwich(numbers()))
    assert session.outcome(request) == "lost"


def test_a_forgotten_load_starts_the_step_again_even_in_place(daemon, standin):
    session, recording = daemon.connect(app="split"), Recording(daemon)
    model, both = load_sandwich(session), session.surface(numbers().nbytes)
    plan = session.plan((model, {"x": both, "y": both})).handle
    session.write(both, numbers())
    standin.forget_loads()
    session.eval(plan)
    assert_close(session.read(both, port_of(model, "y")), through_sandwich(numbers()))
    assert recording.devices("split") == ["cpu", "ane", "cpu", "ane", "cpu"]


def test_splits_take_turns_at_one_slot_without_losing_it_between_parts(unstarted):
    daemon = unstarted.start("--load-slots", 1)
    sessions = {width: daemon.connect(app=str(width)) for width in (64, 45, 96)}
    models = {width: load_sandwich(session, width) for width, session in sessions.items()}
    recording = Recording(daemon)
    requests = [
        (width, session.send(run=session.run_request(models[width], x=numbers(width))))
        for _ in range(4)
        for width, session in sessions.items()
    ]
    for width, request in requests:
        y = outputs_of(models[width], sessions[width].wait(request))["y"]
        assert_close(y, through_sandwich(numbers(width)))
    assert all(recording.devices(str(width)) == ["cpu", "ane", "cpu"] * 4 for width in sessions)


def test_a_stuck_cpu_part_is_timed_out_and_blamed(unstarted):
    """One product of two trillion operations, which cannot pause."""
    square, flat = tensor((10000, 10000), "fp32"), tensor((1, 1), "fp32")
    statements = [
        f"{tensor((1, 1))} sum = reduce_sum(x = m, axes = tensor<int32, [2]>([1, 3]))",
        f'{flat} wide = cast(x = sum, dtype = string("fp32"))',
        f"{square} a = tile(x = wide, reps = tensor<int32, [2]>([10000, 10000]))",
        f"{square} b = matmul(x = a, y = a)",
        "fp32 y = reduce_max(x = b)",
    ]
    daemon = unstarted.start("--eval-timeout", 0.3)
    session = daemon.connect()
    plan, _ = session.bind(load(session, around_conv([], statements, "y"), "ane", "cpu"))
    assert session.outcome(session.submit(plan)) == "lost"
    (verdict,) = wait_until(lambda: session.cache("list")["programs"][0]["verdicts"])
    assert "a CPU part on the ane device took over 0.3 s" in verdict["message"]


def test_a_session_pays_for_the_tensors_between_parts(unstarted):
    size = numbers().nbytes
    session = unstarted.start("--max-surface-bytes", 7 * size).connect()
    model = load_sandwich(session)
    kind = {"kind": "SURFACE_KIND_IOSURFACE"}
    step = (model, {"x": session.surface(size, **kind), "y": session.surface(size, **kind)})
    first, _ = session.plan(step), session.plan(step)
    with pytest.raises(DaemonError, match="max-surface-bytes"):
        session.plan(step)
    session.free(first.handle)
    session.eval(session.plan(step).handle)


def test_what_the_parts_compiled_to_is_verified_and_purged(daemon, standin):
    with daemon.connect() as session:
        load_sandwich(session)
    operator = daemon.connect(observer=True)
    wait_until(lambda: not operator.cache("list")["programs"][0]["in_use"])
    copies = standin.compiled_copies()
    operator.cache("prune", keep_bytes=0)
    assert standin.compiled_copies() == copies - 1

    load_sandwich(daemon.connect())
    assert not operator.cache("verify")["damaged"]
    (constants,) = daemon.cache.glob("variants/*/parts/*/cpu/constants.bin")
    constants.write_bytes(constants.read_bytes() + b"more")
    (finding,) = operator.cache("verify")["damaged"]
    assert "constants.bin" in finding["message"]
