"""`aneb check`: the plan that it shows, with no daemon, and the parts that it writes."""

import csv
import re

import numpy as np
import pytest
from graphs import Graph, assert_near, transformer
from harness import ROOT
from programs import save
from test_inspect import stored, write

pytestmark = pytest.mark.cpu_only

TARGETS = ["m2-macos14", "m2-macos27", "m4-macos27"]
X = "fp16[1, 8, 1, 32]"


@pytest.fixture
def check(unstarted, home):
    def check(files, *options, target="m4-macos27"):
        return unstarted.aneb_json(
            "check", save(files, home / "model"), "--target", target, *options
        )

    return check


def devices(report):
    return [part["device"] for part in report["parts"]]


def convolution(kernel, x=X, more="", op="conv"):
    result = "fp16[" + ", ".join("?" * (kernel.count(",") + 1)) + "]"
    return f"{x} x", [f"{result} y = {op}(x = x, weight = {stored(kernel)}{more})"]


def unary(call, kind=X, result=None):
    return f"{kind} x", [f"{result or kind} y = {call}"]


def weighted(statement):
    return "fp16[1, 32] x", [
        f"fp16[32, 32] w = {statement}",
        "fp16[1, 32] y = linear(x = x, weight = w)",
    ]


def dequantising(kind):
    operands = (
        f"quantized_data = {stored(kind + '[32, 32]')}, zero_point = {kind}(0), scale = fp16(1)"
    )
    return weighted(f"constexpr_affine_dequantize()[{operands}, axis = int32(0)]")


def blockwise(scales):
    operands = f"data = {stored('int8[32, 32]')}, scale = {stored(f'fp16{scales}', 4096)}"
    return weighted(f"constexpr_blockwise_shift_scale({operands})")


def palette(tables):
    operands = (
        f"indices = {stored('uint4[32, 32]')}, lut = {stored(f'fp16[{tables}, 1, 16, 1]', 4096)}"
    )
    return weighted(f"constexpr_lut_to_dense({operands})")


def slicing(begin, stride=1):
    bounds = f"begin = int32[2]({begin}), end = int32[2]([2, 32]), stride = int32[2]([1, {stride}])"
    return "fp16[2, 64] x", [f"fp16[?, ?] y = slice_by_index(x = x, {bounds})"]


def pooling(size):
    call = f"max_pool(x = x, kernel_sizes = int32[2]([1, {size}]))"
    return unary(call, result="fp16[?, ?, ?, ?]")


def recurrent(op):
    weights = f"weight_ih = {stored('fp16[4, 4]')}, weight_hh = {stored('fp16[4, 4]')}"
    call = f"{op}(x = x, initial_h = {stored('fp16[1, 4]')}, {weights})"
    return "fp16[2, 1, 4] x", [f"fp16[?, ?, ?] y, fp16[?, ?] h = {call}"]


def multiplying(flag):
    return unary(f"matmul(x = x, y = {stored('fp16[32, 32]')}, transpose_y = bool({flag}))")


ATTENTION = "scaled_dot_product_attention(query = x, key = x, value = x"
PLAIN = convolution("fp16[8, 8, 1, 1]")
# For each rule, a program that breaks it on an M2, and a near one that does not.
RULES = {
    "dynamic-shape": (unary("relu(x = x)", "fp16[?]"), PLAIN),
    "bf16": ((f"{X} x", ["bf16[32] a = narrow(x = x)", f"{X} y = widen(x = a)"]), PLAIN),
    "gather": (unary("gather(x = x, indices = int32[1]([0]))"), PLAIN),
    "recurrent": (recurrent("rnn"), PLAIN),
    "op": (unary("tan(x = x)"), unary("tanh(x = x)")),
    "unprobed-op": (unary("private_op(x = x)"), unary("tan(x = x)")),
    "rough-op": (unary("atan(x = x)"), unary("tan(x = x)")),
    "fp32": (
        unary("relu(x = x)", "fp32[32]"),
        unary('cast(x = x, dtype = string("fp16"))', "fp32[32]", "fp16[32]"),
    ),
    "unchecked": (unary("relu(x = x, strength = fp16(1))"), unary("relu(x = x)")),
    "integers": (unary("abs(x = x)", "int32[32]"), unary("abs(x = x)", "fp16[32]")),
    "bools": (unary("logical_not(x = x)", "bool[32]"), PLAIN),
    "output-type": (unary("less(x = x, y = x)", "fp16[32]", "bool[32]"), PLAIN),
    "conv-3d": (convolution("fp16[8, 8, 1, 1, 1]", "fp16[1, 8, 2, 2, 32]"), PLAIN),
    "rank": (unary("abs(x = x)", "fp16[1,1,1,1,1,1]"), unary("abs(x = x)", "fp16[1,1,1,1,1]")),
    "empty-axis": (unary("abs(x = x)", "fp16[0]"), PLAIN),
    "scalar": (unary("abs(x = x)", "fp16"), unary("abs(x = x)", "fp16[1]")),
    "long-axis": (unary("abs(x = x)", "fp16[16385]"), unary("abs(x = x)", "fp16[16385, 1, 16384]")),
    "conv-runtime-weights": tuple(
        (f"fp16[{batch}, 1, 1, 1] x", ["fp16[?, ?, 1, 1] y = conv(x = x, weight = x)"])
        for batch in (2, 1)
    ),
    "many-channels": (convolution("fp16[32769, 8, 1, 1]"), convolution("fp16[32768, 8, 1, 1]")),
    "wide-kernel": (convolution("fp16[8, 8, 1, 14]"), convolution("fp16[8, 8, 1, 13]")),
    "kernel-16": tuple(
        convolution(f"fp16[8, 8, {height}, 16]", "fp16[1, 8, 32, 32]") for height in (16, 15)
    ),
    "dilation": tuple(
        convolution("fp16[8, 8, 1, 2]", more=f", dilations = int32[2]([1, {gap}])")
        for gap in (9, 8)
    ),
    "pool-window": (pooling(30), pooling(29)),
    "constant-operand": (multiplying("false"), multiplying("true")),
    "attention-mask": (unary(f"{ATTENTION}, attn_mask = fp16[1, 1]([0]))"), unary(f"{ATTENTION})")),
    "backward-slice": (slicing([0, 40], -1), slicing([0, 0], 2)),
    "last-axis-slice": (slicing([0, 1]), slicing([1, 0])),
    "long-softmax": tuple(
        unary(f"softmax(x = x, axis = int32({axis}))", "fp16[15744, 32]") for axis in (0, -1)
    ),
    "softplus": (unary("softplus(x = x)"), unary("softsign(x = x)")),
    "blockwise": (blockwise([32, 2]), blockwise([32, 1])),
    "weight-form": (palette(2), palette(1)),
    "weight-type": (dequantising("uint8"), dequantising("int8")),
    "long-sum": tuple(
        convolution(f"fp16[1, {channels}, 8, 8]", f"fp16[1, {channels}, 8, 8]")
        for channels in (512, 511)
    ),
    "tiny-factor": (unary("mul(x = x, y = fp16(1e-5))"), unary("mul(x = x, y = fp16(1e-4))")),
    "fp32-port": (unary('cast(x = x, dtype = string("fp16"))', "fp32[32]", "fp16[32]"), PLAIN),
    "port-width": (unary("abs(x = x)", "fp16[2, 21]"), unary("abs(x = x)", "fp16[1, 21]")),
}


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_fires_only_past_its_bound(unstarted, home, rule):
    for program, is_broken in zip(RULES[rule], (True, False)):
        report = unstarted.aneb_json("check", write(home, *program), "--target", "m2-macos27")
        assert (rule in [finding["rule"] for finding in report["findings"]]) == is_broken


def test_the_manual_names_every_rule():
    source = "".join(path.read_text() for path in (ROOT / "daemon/import").glob("*/*.c"))
    rules = re.findall(r'\{\s*"([\w-]+)",\s+EFFECT_', source)
    manual = (ROOT / "docs/splitting.md").read_text()
    assert set(RULES) <= set(rules)
    assert [rule for rule in rules if f"`{rule}`" not in manual] == []


def test_the_verdict_comes_first_and_then_causes_by_their_share(unstarted, home):
    graph = Graph()
    small = graph.linear(
        x=graph.input(np.zeros((8, 512), np.float32)),
        weight=np.zeros((64, 512), np.float32),
        of="fp32",
    )
    x = graph.tan(x=graph.cast(x=small, dtype="fp16"))
    x = graph.tan(x=graph.dense(graph.gelu(x=graph.tan(x=x)), 64, 1536))
    model = save(graph.files(x), home / "model")
    shown = unstarted.aneb("check", model, "--target", "m4-macos27").stdout
    assert shown.startswith(
        "m4-macos27: 75% of the arithmetic runs on the Neural Engine, in 1 of 3 parts\n"
    )
    assert re.search(
        r"model.mil:3:\d+: warning: linear: .* \[fp32\]\n  cost: 25% .*\n  cure: .*\n"
        r".*model.mil:5:\d+: note: tan: .* \[op\]\n  cure: .*\n  also: line 6, 9\n",
        shown,
    )
    report = unstarted.aneb_json("check", model)
    assert (report["blocking_ops"], report["doubtful_ops"]) == (["linear", "tan"], [])
    assert [(part["op"], part["line"], part["flops"]) for part in report["parts"]] == [
        ("linear", 3, 2 * 8 * 512 * 64),
        (None, None, 2 * 8 * 64 * 1536),
        ("tan", 9, 0),
    ]


def test_what_the_cpu_lacks_is_named(unstarted, home):
    model = write(home, f"{X} x", [f"{X} d = gelu(x = x)", f"{X} y = private_op(x = d)"])
    report = unstarted.aneb_json("check", model)
    assert [(each["op"], each["line"]) for each in report["cpu_refusals"]] == [("private_op", 5)]
    assert "the CPU cannot run some of it" in unstarted.aneb("check", model).stdout


def test_fp16_is_offered_with_what_it_would_gain_and_min_share_fails_a_build(unstarted, home):
    graph = Graph()
    x = graph.input(np.zeros((64, 256), np.float32))
    model = save(
        graph.files(graph.linear(x=x, weight=np.eye(256, dtype=np.float32), of="fp32")), home / "m"
    )
    failed = unstarted.aneb("check", model, "--min-share", 0.9, status=1)
    assert (
        ": none of it runs on the Neural Engine\nWith --precision fp16, 100% would.\n"
        in failed.stdout
    )
    assert "--min-share asks for 90%" in failed.stderr
    assert (
        ": all of it runs"
        in unstarted.aneb("check", model, "--min-share", 1, "--precision", "fp16").stdout
    )


@pytest.mark.parametrize(
    ("target", "taken"),
    [("m2-macos27", False), ("m4-macos27", True), ("m5-macos27", True), ("m3-macos27", False),
     ("m4-macos15", False), ("m1-macos13", False)],
)  # fmt: skip
def test_an_unprobed_machine_takes_only_what_its_neighbours_do(check, target, taken):
    graph = Graph()
    report = check(graph.files(graph.sin(x=graph.input(graph.normal(32)))), target=target)
    assert (report["target"], report["ane_share"]) == (target, taken)


@pytest.mark.parametrize("target", ["m4", "m9-macos27", "m4-macos2", "m4-macos3 ", ""])
def test_a_wrong_target_is_a_usage_error(unstarted, home, target):
    assert (
        "--target"
        in unstarted.aneb("check", write(home, *PLAIN), "--target", target, status=2).stderr
    )


def test_cpu_work_gathers_at_the_ends(check):
    """Each layer has a mask that needs the CPU twice, and a side output that needs it too."""
    graph = Graph()
    x, raw = graph.input(graph.normal(64, 128)), graph.input(graph.normal(64, 128))
    outputs = []
    for _ in range(4):
        x = graph.add(x=graph.dense(x, 128, 128), y=graph.tan(x=graph.abs(x=graph.tan(x=raw))))
        outputs.append(graph.reduce_argmax(x=x, of="int32", rank=1))
    report = check(graph.files(*outputs))
    assert devices(report) == ["cpu", "ane", "cpu"]
    assert [part["ops"] for part in report["parts"][::2]] == [
        {"tan": 8, "abs": 4},
        {"reduce_argmax": 4},
    ]


def test_a_part_that_is_not_worth_a_dispatch_stays_on_the_cpu(check):
    graph = Graph()
    x = graph.tan(x=graph.dense(graph.input(graph.normal(64, 128)), 128, 128))
    x = graph.tan(x=graph.relu(x=graph.tan(x=graph.dense(x, 128, 8))))
    report = check(graph.files(x))
    assert devices(report) == ["ane", "cpu"]
    assert report["ane_share"] == pytest.approx(128 / 136)
    assert report["findings"][0]["rule"] == "small-part"


def test_a_part_with_too_many_ports_goes_to_the_cpu(check):
    graph = Graph()
    x = graph.input(graph.normal(32))
    outputs = [graph.add(x=x, y=float(number)) for number in range(256)]
    assert devices(check(graph.files(*outputs[1:]))) == ["ane"]
    report = check(graph.files(*outputs))
    assert (devices(report), report["findings"][0]["rule"]) == (["cpu"], "many-ports")


def test_light_work_at_an_end_needs_no_cure(check):
    graph = Graph()
    x = graph.dense(graph.tan(x=graph.input(graph.normal(64, 128))), 128, 128)
    x = graph.dense(graph.atan(x=x), 128, 128)
    cut, at_start = check(graph.files(x))["findings"]
    assert (cut["rule"], cut["harmless"], cut["cure"]) == (
        "rough-op",
        False,
        "write it with other ops",
    )
    assert at_start["harmless"] and at_start["cure"].startswith("none needed")


def test_a_chain_is_cut_by_depth_and_by_weights(unstarted, home):
    chain = [f"{X} v{i + 1} = relu(x = v{i})" for i in range(3100)]
    report = unstarted.aneb_json("check", write(home, f"{X} v0", chain, "v3100"))
    assert [part["ops"]["relu"] for part in report["parts"]] == [1500, 1500, 100]
    wide, weight = "fp16[1, 16000]", stored("fp16[16000, 16000]")
    chain = [
        f"{wide} v{i + 1} = linear(x = v{i}, weight = {weight.replace('(64)', f'({64 + i})')})"
        for i in range(3)
    ]
    assert (
        devices(unstarted.aneb_json("check", write(home, f"{wide} v0", chain, "v3"))) == ["ane"] * 3
    )


def test_the_emitted_parts_run_in_turn_and_give_the_models_answer(daemon, home, check):
    graph = Graph()
    y = transformer(graph, 2)
    files = graph.files(y, graph.reduce_argmax(x=y, of="int32", rank=2, name="best"))
    check(files, "--emit", home / "the parts")
    parts = sorted((home / "the parts").iterdir())
    assert [part.name for part in parts] == ["01-cpu", "02-ane", "03-cpu"]
    tensors = home / "tensors"
    tensors.mkdir()
    np.save(tensors / "ids.npy", graph.inputs["ids"])
    for part in parts:
        ports = daemon.aneb_json("inspect", part)["functions"][0]["ports"]
        names = [port["name"] for port in ports if port["role"] == "input"]
        daemon.aneb(
            "run", part, "-o", tensors, *(f"-i{name}={tensors}/{name}.npy" for name in names)
        )
    session = daemon.connect()
    expected = session.run(session.load(files), **graph.inputs)
    assert_near(np.load(tensors / "y.npy"), expected["y"])
    assert (np.load(tensors / "best.npy") == np.load(tensors / "y.npy").argmax(-1)).all()
    again = daemon.aneb("check", home / "model", "--emit", home / "the parts", status=1)
    assert "is not empty" in again.stderr


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "pattern", ["clip-image-pkg/*.mlpackage", "distilbert-pkg/*.mlpackage", "parakeet-encoder"]
)
def test_exported_models_go_to_the_engine_with_only_probed_ops(
    unstarted, home, corpus, pattern, target
):
    with (corpus.parent / "ane-ops/ops.tsv").open() as table:
        taken = {
            row["op"]
            for row in csv.DictReader(table, delimiter="\t")
            if row[target] in ("yes", "some")
        }
    (model,) = corpus.glob(pattern)
    report = unstarted.aneb_json("check", model, "--target", target, "--emit", home / "parts")
    assert report["ane_share"] >= 0.97 and devices(report).count("ane") <= 2
    for part in (home / "parts").glob("*-ane/model.mil"):
        made = re.findall(r"^ +(.*) \w+ = (\w+)\(", part.read_text(), re.MULTILINE)
        computed = [(kind, op) for kind, op in made if op != "const"]
        assert {op for _, op in computed} <= taken
        assert [kind for kind, _ in computed if re.search("int|fp32", kind)] == []
