"""The ane engine through the daemon. Tests that take `standin` need its controls, and so Linux."""

import numpy as np
import pytest
from binding import SANITIZED
from harness import wait_until
from iosurface import OwnSurface
from programs import SHAPE, adder, mixed, mixer, small_integers, tensor, text
from wire import DaemonError, name_of, port_of

pytestmark = pytest.mark.ane_only

RAGGED = (1, 3, 2, 21)
IOSURFACE = "SURFACE_KIND_IOSURFACE"


def program(inputs, statements, outputs):
    return {"model.mil": text(inputs, statements, outputs).encode()}


def failure(action, *arguments, **options):
    with pytest.raises(DaemonError) as caught:
        action(*arguments, **options)
    return caught.value


def check_adder(session, amount=1, **options):
    model = session.load(adder(amount), **options)
    x = small_integers(amount)
    np.testing.assert_array_equal(session.run(model, x=x)["y"], x + amount)
    return model


def device_of(model):
    return name_of("Device", model.device)


def floats(*statements):
    """A program from x to y, both float32."""
    return program(f"{tensor(SHAPE, 'fp32')} x", statements, "y")


CAST_AT_THE_PORTS = floats(
    f'{tensor(SHAPE)} half = cast(x = x, dtype = string("fp16"))',
    f"{tensor(SHAPE)} twice = add(x = half, y = half)",
    f'{tensor(SHAPE, "fp32")} y = cast(x = twice, dtype = string("fp32"))',
)
FLOAT_ARITHMETIC = floats(f"{tensor(SHAPE, 'fp32')} y = add(x = x, y = x)")


@pytest.mark.parametrize("options", [[], ["--ane-in-memory"]], ids=["client", "in-memory"])
def test_two_inputs_and_three_outputs_21_wide_are_right_by_name(unstarted, options):
    kind = tensor(RAGGED)
    statements = [
        f"{kind} v = sub(x = right, y = left)",
        f"{kind} q = add(x = right, y = left)",
        f"{kind} k = mul(x = right, y = left)",
    ]
    session = unstarted.start(*options).connect()
    model = session.load(program(f"{kind} right, {kind} left", statements, "q, k, v"))
    left, right = small_integers(1, RAGGED), small_integers(2, RAGGED)
    found = session.run(model, left=left, right=right)
    assert device_of(model) == "ane"
    assert port_of(model, "q").device_strides[2] == 64
    np.testing.assert_array_equal(found["q"], right + left)
    np.testing.assert_array_equal(found["k"], right * left)
    np.testing.assert_array_equal(found["v"], right - left)


def test_the_in_memory_route_can_be_forced(unstarted, standin):
    weights, x = small_integers(1, (8, 8)), small_integers(2)
    session = unstarted.start("--ane-in-memory").connect()
    np.testing.assert_array_equal(
        session.run(session.load(mixer(weights)), x=x)["y"], mixed(weights, x)
    )
    assert standin["in_memory_models"] > 0


def test_only_a_matching_iosurface_goes_to_the_device_uncopied(daemon, standin):
    session = daemon.connect()
    model = session.load(adder(shape=RAGGED))
    port = port_of(model, "x")
    x = small_integers(1, RAGGED)

    def evaluate(data, **options):
        request = {"bytes": port.device_bytes, **options}
        made = {name: session.call(create_surface=request) for name in "xy"}
        plan = session.plan((model, {name: each.handle for name, each in made.items()}))
        session.write(made["x"].handle, data)
        session.eval(plan.handle)
        result = session.call(surface_read={"surface": made["y"].handle, "length": data.nbytes})
        y = np.frombuffer(result, np.float16).reshape(data.shape)[..., : RAGGED[-1]]
        np.testing.assert_array_equal(y, x + 1)
        return plan.step_copies[0], standin.surfaces() == [
            each.iosurface_id for each in made.values()
        ]

    padded = np.pad(x, [(0, 0), (0, 0), (0, 0), (0, 32 - RAGGED[-1])])
    strides = list(port.device_strides)
    assert evaluate(padded, kind=IOSURFACE, strides=strides) == (False, True)
    assert evaluate(x, kind=IOSURFACE) == (True, False)
    assert evaluate(padded, strides=strides) == (True, False)


def test_a_clients_own_iosurface_is_used_in_place_and_kept_alive(daemon):
    session = daemon.connect()
    model = session.load(adder())
    x, own = small_integers(1), OwnSurface(16384)
    surfaces = {
        "x": session.surface(x.nbytes, kind=IOSURFACE, iosurface_id=own.id),
        "y": session.surface(x.nbytes, kind=IOSURFACE),
    }
    own.write(x.tobytes())
    own.release()
    plan = session.plan((model, surfaces))
    assert list(plan.step_copies) == [False]
    for _ in range(2):
        session.eval(plan.handle)
        np.testing.assert_array_equal(session.read(surfaces["y"], port_of(model, "y")), x + 1)
        daemon.kill_worker()


@pytest.mark.parametrize(
    ("is_global", "size", "cause"),
    [(False, 64, "kIOSurfaceIsGlobal"), (True, 20000, "16384 bytes")],
)
def test_an_unfit_iosurface_is_refused_with_the_cause(daemon, is_global, size, cause):
    own = OwnSurface(16384, is_global)
    error = failure(daemon.connect().surface, size, kind=IOSURFACE, iosurface_id=own.id)
    own.release()
    assert cause in str(error)


def test_a_request_is_built_once_a_plan(daemon, standin):
    session = daemon.connect()
    plan, _ = session.bind(session.load(adder()))
    session.eval(plan)
    before = standin["requests"]
    for _ in range(20):
        session.eval(plan)
    assert (standin["requests"], standin["evals"]) == (before, 21)


def test_one_client_runs_a_thousand_programs(daemon):
    """It keeps more handles than the device has slots."""
    count = 210 if SANITIZED else 1000  # Starting a sanitized importer is ten times as slow.
    session = daemon.connect()
    first, *_ = [check_adder(session, amount) for amount in range(1, 201)]
    for amount in range(201, count + 1):
        session.free(check_adder(session, amount).handle)
    x = small_integers(0)
    np.testing.assert_array_equal(session.run(first, x=x)["y"], x + 1)
    status = daemon.device_status()
    assert (status["compiles"], status["errors"], status["restarts"]) == (count, 0, 0)


@pytest.mark.parametrize("options", [[], ["--ane-in-memory"]], ids=["client", "in-memory"])
def test_no_objective_c_object_is_leaked(unstarted, standin, options):
    standin.set(count_objects=1)
    session = unstarted.start("--load-slots", 3, *options).connect()
    objects = []
    for amount in range(1, 21):
        check_adder(session, amount)
        objects.append(standin["objects"])
    assert 0 < objects[19] == objects[9]
    session.close()
    wait_until(lambda: standin["live_requests"] == standin["live_surfaces"] == 0)
    wait_until(lambda: standin["live_models"] == standin["loaded"])


def test_slots_that_other_processes_took_are_not_noticed(daemon, standin):
    standin.set(load_cap=3)
    session = daemon.connect()
    for amount in [*range(1, 9), 1]:
        check_adder(session, amount)
    assert standin["most_loaded"] == 3


def test_attention_heeds_its_mask(daemon):
    shape, mask_shape = (1, 2, 32, 32), (1, 1, 32, 32)
    kind = tensor(shape)
    call = "scaled_dot_product_attention(query = q, key = k, value = v, attn_mask = mask)"
    inputs = f"{kind} q, {kind} k, {kind} v, {tensor(mask_shape)} mask"
    q, k, v = (small_integers(seed, shape) / 4 for seed in range(3))
    mask = np.triu(np.full(mask_shape, -1000, np.float16), 1)
    session = daemon.connect()
    model = session.load(program(inputs, [f"{kind} y = {call}"], "y"))
    scores = np.exp(q.astype(float) @ k.astype(float).swapaxes(2, 3) / np.sqrt(32) + mask)
    expected = scores / scores.sum(axis=3, keepdims=True) @ v.astype(float)
    np.testing.assert_allclose(
        session.run(model, q=q, k=k, v=v, mask=mask)["y"], expected, atol=0.01
    )


def test_an_input_that_the_compiler_drops_can_still_be_given(daemon):
    kind = tensor(SHAPE)
    session = daemon.connect()
    model = session.load(
        program(f"{kind} unused, {kind} x", [f"{kind} y = add(x = x, y = x)"], "y")
    )
    x = small_integers(1)
    np.testing.assert_array_equal(session.run(model, x=x, unused=x + 1)["y"], 2 * x)


@pytest.mark.parametrize("target", ["m4-macos27", "m2-macos27"])
def test_float32_ports_stay_on_the_engine(daemon, standin, target):
    standin.set(target=target)
    session = daemon.connect()
    model = session.load(CAST_AT_THE_PORTS, device="auto")
    x = small_integers(1).astype(np.float32)
    assert device_of(model) == "ane"
    np.testing.assert_array_equal(session.run(model, x=x)["y"], 2 * x)
    assert standin["compiles"] == 1


def test_a_refusal_is_remembered_until_the_os_changes(daemon, standin):
    for _ in range(2):
        error = failure(daemon.connect().load, FLOAT_ARITHMETIC)
        assert error.code == "refused"
        assert "stand-in M4 (h16g)" in str(error) and "CompilationFailure" in str(error)
        assert "Device auto would run it on the CPU: model.mil:4:" in str(error)
        daemon.restart()
    model = daemon.connect().load(FLOAT_ARITHMETIC, device="auto")
    assert device_of(model) == "cpu" and "--precision fp16" in model.fallback_reason
    assert standin["compiles"] == 1
    standin.set(os_build="0B1")
    assert failure(daemon.restart().connect().load, FLOAT_ARITHMETIC).code == "refused"
    assert standin["compiles"] == 2


@pytest.mark.parametrize(("fault", "cause"), [("fail", "4097"), ("throw", "exception")])
def test_a_passing_failure_is_not_remembered(daemon, standin, fault, cause):
    session = daemon.connect()
    standin.inject("compile", fault)
    error = failure(session.load, adder())
    assert error.code == "device" and cause in str(error)
    assert device_of(check_adder(session, device="auto")) == "ane"
    assert daemon.device_status()["restarts"] == 0


def test_apples_cache_has_the_last_word(daemon, standin):
    assert not check_adder(daemon.connect()).cached
    assert check_adder(daemon.restart().connect()).cached
    standin.drop_cache()
    assert not check_adder(daemon.restart().connect()).cached
    assert standin["compiles"] == 2


def test_a_wrong_self_test_keeps_the_device_closed(daemon, standin):
    standin.set(self_test="wrong")
    session = daemon.connect()
    assert failure(session.load, adder()).code == "unavailable"
    model = check_adder(session, device="auto")
    assert device_of(model) == "cpu" and "self-test" in model.fallback_reason


def test_status_tells_of_the_standin(daemon, standin):
    check_adder(daemon.connect())
    assert daemon.device_status()["standin"] is True
    assert "stand-in" in daemon.aneb("status").stdout
