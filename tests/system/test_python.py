"""The Python package: what it loads, and what it makes of its arguments."""

import asyncio
import gc
import warnings

import numpy as np
import package_writer as package
import pytest
from binding import import_aneb
from harness import wait_until
from numpy.testing import assert_array_equal
from programs import SHAPE, adder, mixed, mixer, save, small_integers, tensor, text

aneb = import_aneb()

ADDER = adder()["model.mil"].decode()
X = small_integers(0)


def identity(dtype, shape=(2,)):
    kind = tensor(shape, dtype)
    return text(f"{kind} x", [f"{kind} y = identity(x = x)"], "y")


def test_a_model_loads_from_a_path_an_id_and_memory(daemon, home, device):
    weights = small_integers(1, (8, 8))
    files = mixer(weights)
    source = files["model.mil"].decode()
    packed = aneb.WeightFile()
    assert packed.add(weights) == 64
    first = aneb.load(save(files, home / "my model"), device)
    forms = [
        first.id,
        aneb.Program(source, {"weights/w.bin": np.asfortranarray(weights).astype(">f2")}),
        aneb.Program(source, {"@model_path/weights/w.bin": packed}),
        aneb.Program(source, {"weights/w.bin": files["weights/w.bin"]}),
    ]
    for model in [first, *(aneb.load(form, device) for form in forms)]:
        assert (model.id, model.device, model.cached) == (first.id, device, model is not first)
        assert_array_equal(model(x=X)["y"], mixed(weights, X))


@pytest.mark.cpu_only
def test_a_coremltools_model_loads_from_its_spec_and_weights(daemon, home):
    weights, (offset,) = package.weight_file((2, np.float32([10, 20]).tobytes()))
    (home / "weight.bin").write_bytes(weights)
    kind = package.tensor_type(package.FP32, [2])
    operations = [
        package.const("w", package.FP32, [2], package.blob(package.FP32, [2], offset)),
        package.operation("add", {"y": kind}, x="x", y="w"),
    ]

    class MLModel:
        weights_dir = str(home)

        def get_spec(self):
            return self

        def SerializeToString(self, deterministic):
            return package.model({"main": package.function({"x": kind}, operations, ["y"])})

    assert_array_equal(aneb.load(MLModel(), "cpu")(x=[1, 2])["y"], [11, 22])


@pytest.mark.parametrize("shape", [(1, 3, 1, 21), (1, 64, 1, 32)])
def test_inputs_are_converted_and_results_are_copies(daemon, device, shape):
    model = aneb.load(adder(shape=shape)["model.mil"].decode(), device)
    x = small_integers(0, shape)
    wide = np.repeat(x.astype(np.float32), 2, axis=3)
    forms = [x, x.astype(np.float32), x.astype(">f8"), x.astype(np.int64), x.tolist()]
    results = [model({"x": form})["y"] for form in (*forms, np.asfortranarray(x), wide[..., ::2])]
    model(x=np.zeros(shape))
    for result in results:
        assert result.dtype == np.float16 and result.flags.c_contiguous
        assert_array_equal(result, x + 1)


@pytest.mark.cpu_only
def test_values_that_do_not_fit_are_refused_by_name(daemon):
    cases = {
        "fp16": ([np.inf, 65504], [np.float32([0, 65520]), [0, -1e9], [0, 70000]]),
        "int32": (np.int64([-(2**31), 2**31 - 1]), [[0, 2**31], np.uint32([0, 2**31]), [0, 0.5]]),
        "bool": ([1, 0], [[0, 2], [0, np.nan]]),
    }
    for dtype, (fitting, unfitting) in cases.items():
        model = aneb.load(identity(dtype), "cpu")
        for values in unfitting:
            with pytest.raises(aneb.InvalidArgument, match=r'"x" is \w+, which cannot hold'):
                model(x=values)
        assert_array_equal(model(x=fitting)["y"], fitting)


@pytest.mark.cpu_only
def test_mistakes_get_errors_that_name_them(daemon, home):
    model = aneb.load(ADDER, "cpu")
    (home / "bad.mil").write_text(ADDER.replace("x = x", "x = z"))
    mistakes = [
        (lambda: model(), aneb.InvalidArgument, '"x" is missing: float16'),
        (lambda: model(x=X, z=X), aneb.InvalidArgument, 'no input "z"; it has x'),
        (lambda: model(z=X), aneb.InvalidArgument, 'no input "z"'),
        (lambda: model(X), aneb.InvalidArgument, "by name: x"),
        (lambda: model(x=X[0]), aneb.InvalidArgument, r"must be float16 \[1, 8, 1, 32\]"),
        (lambda: model(x=X * 1j), aneb.InvalidArgument, "real numbers"),
        (lambda: model(x=[[1], [2, 3]]), aneb.InvalidArgument, '"x"'),
        (lambda: aneb.load(ADDER, "gpu"), aneb.InvalidArgument, "auto, ane, cpu"),
        (lambda: aneb.load(ADDER, shapes={"x": [-1]}), aneb.InvalidArgument, "sizes"),
        (lambda: aneb.load(ADDER, shapes={"x": 128}), aneb.InvalidArgument, "sizes"),
        (lambda: aneb.load(ADDER, shapes=(1, 128)), aneb.InvalidArgument, "by name"),
        (lambda: aneb.load(ADDER, function="f"), aneb.NotFound, "main"),
        (lambda: aneb.load(7), aneb.InvalidArgument, "not int"),
        (lambda: aneb.load(home / "absent"), aneb.NotFound, "absent"),
        (lambda: aneb.load(home / "bad.mil"), aneb.InvalidModel, r"bad\.mil:4:\d+"),
        (lambda: aneb.connect(socket=home / "none", start=False), aneb.NoDaemon, "none"),
    ]
    for mistake, kind, message in mistakes:
        with pytest.raises(kind, match=message):
            mistake()
    assert_array_equal(model(x=X)["y"], X + 1)


def test_flexible_shapes_follow_each_call(daemon, device):
    kind = "tensor<fp16, [1, 2, 1, ?]>"
    source = text(f"{kind} x", [f"{kind} y = add(x = x, y = x)"], "y")
    model = aneb.load(source, device)
    for width in (3, 40, 3, 40):
        x = small_integers(width, (1, 2, 1, width))
        assert_array_equal(model(x=x)["y"], 2 * x)
    assert daemon.status()["clients"][0]["models"] == 2
    fixed = aneb.load(source, device, shapes={"x": (1, 2, 1, 3)})
    with pytest.raises(aneb.InvalidArgument, match=r"\[1, 2, 1, 3\]"):
        fixed(x=x)


def test_two_functions_share_a_state(daemon, device):
    kind = tensor(SHAPE)
    functions = "".join(
        f"""func {name}<ios18>(state<{kind}> total, {kind} x) {{
            {kind} old = read_state(input = total);
            {kind} y = {name}(x = old, y = x);
            write_state(data = y, input = total);
        }} -> (y);"""
        for name in ("add", "mul")
    )
    add, mul = (
        aneb.load(f"program(1.3) {{{functions}}}", device, function=f) for f in ("add", "mul")
    )
    state = add.make_state()
    add.run({"x": X}, state)
    mul.run({"x": X}, state)
    assert_array_equal(state["total"].read(), X * X)
    add(x=X)
    assert_array_equal(add(x=X)["y"], 2 * X)
    add.reset_state()
    assert_array_equal(add(x=X)["y"], X)


@pytest.mark.parametrize("transport", ["lane", "socket"])
def test_a_plan_works_on_shared_views(daemon, device, transport):
    client, other = aneb.connect(transport=transport), aneb.connect()
    model = client.load(ADDER, device)
    x, middle, y = model.surface("x"), model.surface("y"), client.surface(SHAPE, np.float16)
    plan = client.plan((model, {"x": x, "y": middle}), (model, {"x": middle, "y": y}))
    assert plan.step_copies == [False, False]
    with x.view() as array:
        array[...] = X
    with pytest.raises(aneb.Error) as caught:
        plan.run(deadline=1e-9)
    assert caught.value.code == "expired"
    assert plan.run().run > 0
    with other.import_surface(y.export(), SHAPE, np.float16).view() as seen:
        del other
    client.close()
    gc.collect()
    assert_array_equal(seen, X + 2)
    with pytest.raises(aneb.Disconnected, match="closed"):
        model(x=X)


def test_collected_objects_give_their_handles_back(daemon, device):
    def held():
        return [entry[kind] for entry in daemon.status()["clients"] for kind in kinds]

    kinds = ("models", "surfaces", "plans")
    client = aneb.connect(app="collector")
    model = client.load(ADDER, device)
    model(x=X)
    model.pin()
    assert held() == [1, 2, 1]
    assert client.status()["clients"][0]["app"] == "collector"
    del model
    wait_until(lambda: held() == [0, 0, 0])
    del client
    wait_until(lambda: held() == [])


def test_asyncio(daemon, device):
    async def main():
        loads = (aneb.load_async(adder(n)["model.mil"].decode(), device) for n in range(2))
        models = await asyncio.gather(*loads)
        return await asyncio.gather(*(models[n % 2].run_async(x=X + n) for n in range(8)))

    for n, result in enumerate(asyncio.run(main())):
        assert_array_equal(result["y"], X + n + n % 2)


@pytest.mark.ane_only
def test_a_fallback_warns_once(daemon):
    source = text("tensor<fp32, [2]> x", ["tensor<bool, [2]> y = less(x = x, y = fp32(0))"], "y")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for model in (aneb.load(source), aneb.load(source)):
            assert_array_equal(model(x=[-1, 1])["y"], [True, False])
    assert model.device == "cpu"
    assert [(each.category, each.filename) for each in caught] == [(aneb.FallbackWarning, __file__)]
    assert model.fallback_reason in str(caught[0].message)
