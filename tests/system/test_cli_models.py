"""aneb run, compile, bench, verify and profile."""

import json
import signal

import numpy as np
import package_writer as pw
import pytest
from harness import PATIENCE, wait_until
from programs import SHAPE, adder, mixed, mixer, save, small_integers, tensor, text
from terminal import background, on_terminal

STANDIN_LABEL = "stand-in, not a real ANE"


def given(folder, **arrays):
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return [f"--input={name}={folder}/{name}.npy" for name in arrays]


def written(folder, inputs, statements, outputs="y"):
    return save({"model.mil": text(inputs, statements, outputs).encode()}, folder)


def test_a_model_runs_by_path_and_then_by_id(daemon, home, device):
    weights, x = small_integers(1, (3, 8)), small_integers(2, (1, 8, 1, 21))
    model = save(mixer(weights, width=21), home / "my model.mlmodelc")
    first = daemon.aneb_json("compile", model, "--device", device)
    assert (first["device"], first["cached"]) == (device, False)
    assert [port["shape"] for port in first["ports"]] == [[1, 8, 1, 21], [1, 3, 1, 21]]
    assert daemon.aneb("compile", model, "--device", device).stdout.split()[0] == first["id"]

    words = ["run", first["id"][:8], "--device", device, *given(home, x=x)]
    report, expected = daemon.aneb_json(*words, "-o", home / "out"), mixed(weights, x)
    np.testing.assert_array_equal(np.load(home / "out/y.npy"), expected)
    assert report["cached"] and report["outputs"][0]["argmax"] == expected.argmax()
    summary = daemon.aneb(*words).stdout
    assert "y: float16 [1, 3, 1, 21]" in summary and f"max {expected.max():g} at" in summary


@pytest.mark.cpu_only
def test_wrong_inputs_are_found_before_anything_is_compiled(daemon, home):
    model, x = save(adder(), home / "model"), given(home, x=small_integers(1))
    cases = [([], "missing"), (x + x, "twice"), (["-iX=a"], "no input 'X'"), (["-ix=a"], "No such")]
    for words, cause in cases:
        message = daemon.aneb("run", model, *words, status=1).stderr
        assert cause in message and "'x'" in message and "float16 [1, 8, 1, 32]" in message
    assert "one of 'main'" in daemon.aneb("run", model, "--function=f", status=1).stderr
    assert daemon.status()["cache"]["compiles"] == 0


@pytest.mark.cpu_only
def test_a_fault_in_the_program_is_placed_in_the_users_file(daemon, home):
    model = written(home / "model", f"{tensor([2])} x", [f"{tensor([3])} y = relu(x = x)"])
    message = daemon.aneb("run", model, *given(home, x=[1, 2]), status=1).stderr
    assert f"{model}/model.mil:4:" in message


def test_flexible_shapes_come_from_the_inputs_or_the_option(daemon, home, device):
    row = "tensor<fp16, [1, ?]>"
    model = written(home / "model", f"{row} x", [f"{row} y = add(x = x, y = x)"])
    x = np.arange(5)[None]
    daemon.aneb("run", model, "--device", device, *given(home, x=x), "-o", home)
    np.testing.assert_array_equal(np.load(home / "y.npy"), 2 * x)
    assert daemon.aneb_json("compile", model, "--device", device, "--shape", "x=1x5")["cached"]
    message = daemon.aneb("run", model, "--shape=x=1x6", *given(home, x=x), status=1).stderr
    assert "expects float16 [1, 6]" in message


def test_state_starts_at_zero_and_goes_on_from_its_file(daemon, home, device):
    kind = tensor(SHAPE)
    statements = [
        f"{kind} old = read_state(input = total)",
        f"{kind} y = add(x = old, y = x)",
        "write_state(data = y, input = total)",
    ]
    model = written(home / "model", f"state<{kind}> total, {kind} x", statements)
    x = small_integers(1)
    words = ["run", model, "--device", device, *given(home, x=x), "-o", home / "out"]
    daemon.aneb(*words)
    daemon.aneb(*words, "-i", f"total={home}/out/total.npy")
    np.testing.assert_array_equal(np.load(home / "out/total.npy"), 2 * x)


@pytest.mark.cpu_only
def test_outputs_stay_inside_the_folder_whatever_they_are_called(daemon, home):
    names = ["../up", f"{home}/root", "a%2Fb", "a/b", "\x1b[2J", "n" * 300, "n" * 301, "link"]
    row = pw.tensor_type(pw.FP32, [1])
    steps = [
        pw.operation("add", {name: row}, x="x", y=pw.floats([number], [1]))
        for number, name in enumerate(names)
    ]
    pw.write_package(
        home / "m.mlpackage", pw.model({"main": pw.function({"x": row}, steps, names)})
    )
    out = home / "out"
    out.mkdir()
    (out / "link.npy").symlink_to(home / "target")
    result = daemon.aneb("run", home / "m.mlpackage", *given(home, x=[0]), "-o", out, "--json")
    files = {entry["name"]: entry["file"] for entry in json.loads(result.stdout)["outputs"]}
    assert [np.load(files[name])[0] for name in names] == list(range(len(names)))
    assert sorted(map(str, out.iterdir())) == sorted(files.values())
    assert not (home / "target").exists() and "\x1b" not in result.stdout + result.stderr


def test_a_fallback_is_reported_with_its_reason(daemon, home, standin):
    model, x = save(adder(output="y_standin_compile_refuse"), home / "m"), small_integers(1)
    result = daemon.aneb("run", model, *given(home, x=x), "--json")
    report = json.loads(result.stdout)
    assert report["device"] == "cpu" and not report["standin"]
    assert f"fell back to the CPU: {report['fallback_reason']}" in result.stderr
    daemon.aneb("run", model, *given(home, x=x), "--device=ane", status=1)


def test_a_long_compile_shows_progress_and_outlives_ctrl_c(daemon, home, standin):
    model = save(adder(output="y_standin_compile_ms_900"), home / "model")
    with on_terminal(daemon, "compile", model) as screen:
        screen.wait_for("Compiling, ")
        wait_until(lambda: standin["compiles"])
        screen.process.send_signal(signal.SIGINT)
        assert screen.finish() == -signal.SIGINT
    result = daemon.aneb("compile", model)
    assert STANDIN_LABEL in result.stdout and not result.stderr
    assert standin["compiles"] == 1


@pytest.mark.parametrize(("transport", "depth"), [("lane", 1), ("lane", 127), ("socket", 3)])
def test_bench_agrees_with_the_daemons_counters(daemon, home, device, transport, depth):
    words = ["--device", device, "--transport", transport, "--depth", depth, "--seconds", 0.05]
    report = daemon.aneb_json("bench", save(adder(), home / "m"), *words, "--app=timer")
    (app,) = daemon.status()["apps"]
    (counted,) = app["devices"]
    assert (app["name"], report["transport"]) == ("timer", transport)
    assert report["evals"] == counted["evals"] >= depth
    assert report["device_seconds"] == pytest.approx(counted["device_seconds"], rel=0.05)
    assert report["evals_per_second"] == pytest.approx(report["evals"] / report["seconds"])
    assert 0 < report["p50_us"] <= report["p99_us"] <= report["max_us"] <= report["seconds"] * 1e6


def test_bench_rides_out_a_crash_and_reports_at_ctrl_c(daemon, home, standin):
    standin.set(dispatch_us=2000)
    with background(daemon, "bench", save(adder(), home / "m"), "--seconds=600") as bench:
        wait_until(lambda: standin["evals"])
        standin.inject("eval", "crash")
        wait_until(lambda: daemon.device_status()["restarts"])
        before = daemon.device_status()["evals"]
        wait_until(lambda: daemon.device_status()["evals"] > before + 2)
        bench.send_signal(signal.SIGINT)
        out, errors = bench.communicate(timeout=PATIENCE)
    assert bench.returncode == 0 and "lost evals: 1" in errors
    assert STANDIN_LABEL in out and "Round trip  p50" in out


@pytest.mark.cpu_only
def test_bench_makes_up_indices_that_any_table_has(daemon, home):
    inputs = f"{tensor([1, 4])} table, {tensor([64], 'int32')} rows"
    lookup = "gather(x = table, indices = rows, axis = int32(0), validate_indices = bool(true))"
    model = written(home / "model", inputs, [f"{tensor([64, 4])} y = {lookup}"])
    assert daemon.aneb_json("bench", model, "--device=cpu", "--seconds=0.01")["evals"] > 0


def test_verify_passes_a_sound_model_and_fails_a_wrong_device(daemon, home, standin):
    weights, x = small_integers(1, (8, 8)), small_integers(2)
    model = save(mixer(weights), home / "model")
    assert STANDIN_LABEL in daemon.aneb("verify", model).stdout
    standin.set(sleep=1)  # The outputs stay zero.
    (output,) = daemon.aneb_json("verify", model, *given(home, x=x), status=1)["outputs"]
    assert not output["ok"] and output["relative_error"] == 1
    assert output["max_error"] == abs(mixed(weights, x)).max()


@pytest.mark.cpu_only
def test_verify_counts_nans_and_infinities(daemon, home):
    kind = tensor([4])
    statements = [f"{kind} y = sqrt(x = x)", f"{kind} z = exp(x = x)"]
    model = written(home / "model", f"{kind} x", statements, "y, z")
    words = ["verify", model, "--device=cpu", *given(home, x=[-1, -2, 4, 100])]
    outputs = daemon.aneb_json(*words, status=1)["outputs"]
    found = [(each["ok"], each["nans"], each["reference_infinities"]) for each in outputs]
    assert found == [(False, 2, 0), (True, 0, 1)]


def test_profile_measures_every_row_and_leaves_nothing_behind(daemon, device):
    report = daemon.aneb_json("profile", "--device", device, "--largest=32", "--seconds=0.001")
    assert (report["device"], report["standin"]) == (device, daemon.device_status()["standin"])
    rows = report["rows"]
    if device == "cpu" or report["standin"]:  # A real ANE may refuse some.
        assert [row for row in rows if "error" in row] == []
    tests = ["dispatch", "compile", "matmul", "conv", "chain", "int8", "depth"]
    assert list(dict.fromkeys(row["test"] for row in rows)) == tests
    assert [row["depth"] for row in rows if row["test"] == "depth"][::7] == [1, 127]
    matmul = next(row for row in rows if row["test"] == "matmul")
    assert matmul["tflops"] == pytest.approx(2 * 32**3 * matmul["evals_per_second"] / 1e12)
    cache = daemon.status()["cache"]
    assert (cache["programs"], cache["hits"]) == (0, 1)
