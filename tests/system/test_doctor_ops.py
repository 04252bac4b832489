"""aneb doctor --ops, on the stand-in."""

import csv
import fcntl
import json
import os
import time

import numpy as np
import pytest
from harness import CORPUS
from programs import tensor, text, weight_file
from wire import name_of

PUBLISHED = CORPUS.parent / "ane-ops" / "ops.tsv"


def rows(table):
    return list(csv.DictReader(table.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))


def probe(daemon, *arguments, status=0):
    report = json.loads(daemon.aneb("doctor", "--ops", "--json", *arguments, status=status).stdout)
    return {op["name"]: (op["verdict"], op["note"]) for op in report["ops"]}


def verdicts(daemon, *arguments):
    return {name: verdict for name, (verdict, _) in probe(daemon, *arguments).items()}


@pytest.mark.parametrize("target", ["m2-macos14", "m2-macos27", "m4-macos27"])
def test_it_reproduces_the_published_column(unstarted, standin, target):
    if not PUBLISHED.exists():
        pytest.skip("the probes of real chips are not at ../shared/ane-ops")
    standin.set(target=target)
    result = unstarted.aneb("doctor", "--ops")
    found = [(row["op"], row[target]) for row in rows(result.stdout)]
    assert found == [(row["op"], row[target]) for row in rows(PUBLISHED.read_text())]
    assert "stand-in" in result.stderr
    assert standin.compiled_copies() == 1, "only the self-test's copy may stay with Apple"
    assert not unstarted.answers()


@pytest.mark.parametrize("route", [[], ["--in-memory"]], ids=["client", "in-memory"])
def test_it_finds_surprises_even_after_an_earlier_run(unstarted, standin, route):
    ops = ["gelu", "relu", "softmax"]
    assert verdicts(unstarted, *route, *ops) == dict.fromkeys(ops, "yes")
    standin.set(refuse_op="gelu", wrong_op="softmax")
    assert verdicts(unstarted, *route, *ops) == {"gelu": "no", "relu": "yes", "softmax": "rough"}
    assert bool(standin["in_memory_models"]) == bool(route)


def test_it_pauses_after_each_refusal(unstarted, standin):
    start = time.monotonic()
    found = verdicts(unstarted, "--pause", "0.3", "acos", "add", "asin", "tanh")
    assert time.monotonic() - start >= 0.6
    assert found == {"acos": "no", "add": "yes", "asin": "no", "tanh": "yes"}
    assert standin["failed_compiles"] == 2


@pytest.mark.parametrize(
    ("call", "fault", "times", "expected"),
    [
        ("compile", "crash_elsewhere", 1, ("yes", "")),
        ("eval", "crash", 2, ("no", "it crashes")),
        ("compile", "hang", 2, ("no", "it hangs")),
        ("compile", "fail", 1, ("yes", "")),
    ],
)
def test_it_outlives_a_probe(unstarted, standin, call, fault, times, expected):
    standin.inject(call, fault, times)
    limit = ["--timeout", "2"] if fault == "hang" else []
    assert probe(unstarted, *limit, "abs", "add") == {"abs": expected, "add": ("yes", "")}


def test_a_passing_failure_is_no_verdict(unstarted, standin):
    standin.inject("compile", "fail", 2)
    found = probe(unstarted, "abs", "add", status=1)
    assert found["abs"][0] == "unknown" and "4097" in found["abs"][1]
    kept = (unstarted.cache / "doctor" / "ops.tsv").read_text().splitlines()
    assert kept[1:] == ["add\tyes"]


@pytest.mark.parametrize(
    ("controls", "cause"),
    [({"compile": "crash"}, "in a row"), ({"has_ane": 0}, "no Neural Engine")],
)
def test_an_unwell_machine_teaches_nothing(unstarted, standin, controls, cause):
    standin.set(**controls)
    result = unstarted.aneb("doctor", "--ops", status=1)
    assert cause in result.stderr and not result.stdout
    assert not (unstarted.cache / "doctor" / "ops.tsv").exists()


def test_wrong_use_is_explained(unstarted, standin):
    assert "no probe of `gleu`" in unstarted.aneb("doctor", "--ops", "gleu", status=1).stderr
    assert "--ops" in unstarted.aneb("doctor", "gelu", status=2).stderr
    other_run = os.open(unstarted.cache / "doctor", os.O_RDONLY)
    fcntl.flock(other_run, fcntl.LOCK_EX)
    assert "is running" in unstarted.aneb("doctor", "--ops", status=1).stderr
    os.close(other_run)


def layers(*ops):
    """Two convolutions, each worth a dispatch, with those ops between them."""
    block, kernel = tensor((1, 128, 1, 256)), tensor((128, 128, 1, 1))
    blob = 'BLOBFILE(path = string("@model_path/w.bin"), offset = uint64(64))'
    statements = [f"{kernel} w = const()[val = {kernel}({blob})]"]
    for i, call in enumerate(["conv(weight = w, ", *ops, "conv(weight = w, "]):
        statements.append(f"{block} x{i + 1} = {call}x = x{i})")
    source = text(f"{block} x0", statements, f"x{len(ops) + 2}")
    return {"model.mil": source.encode(), "w.bin": weight_file(np.eye(128))}


def cpu_ops(model):
    parts = [part for part in model.parts if name_of("Device", part.device) == "cpu"]
    return {each.op for part in parts for each in part.ops}


@pytest.mark.parametrize("when", ["before", "after"])
def test_the_daemon_plans_by_the_results(unstarted, standin, when):
    standin.set(refuse_op="gelu", wrong_op="erf")
    if when == "before":
        unstarted.start()
    assert verdicts(unstarted, "erf", "gelu") == {"erf": "rough", "gelu": "no"}
    failed = standin["failed_compiles"]
    if when == "after":
        unstarted.start()
    for _ in range(2):
        model = unstarted.connect().load(layers("gelu(", "erf("), device="auto")
        assert cpu_ops(model) == {"gelu", "erf"} and model.ane_share > 0.9
        assert standin["failed_compiles"] == failed
        unstarted.restart()


def test_an_op_that_the_table_lacks_is_used_once_it_is_found(unstarted, standin):
    """No column covers an M4 on macOS 14, and the M2 there lacks `sin`."""
    standin.set(os_build="23J0")
    daemon = unstarted.start()
    assert cpu_ops(daemon.connect().load(layers("sin("), device="auto")) == {"sin"}
    assert verdicts(daemon, "sin") == {"sin": "yes"}
    assert cpu_ops(daemon.connect().load(layers("sin("), device="auto")) == set()
