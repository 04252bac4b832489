"""`aneb inspect` and `aneb check`."""

import re

import pytest
from harness import ROOT
from programs import mixer, save, small_integers, text

pytestmark = pytest.mark.cpu_only

X = "fp16[1, 8, 1, 32]"


def write(home, inputs, statements, outputs="y"):
    """`fp16[2, 3]` is short for `tensor<fp16, [2, 3]>`. The first statement is on line 4."""
    source = re.sub(r"(\w+)(\[[\d?, ]+\])", r"tensor<\1, \2>", text(inputs, statements, outputs))
    return save({"model.mil": source.encode()}, home / "model")


def stored(kind, offset=64):
    return f'{kind}(BLOBFILE(path = string("@model_path/absent.bin"), offset = uint64({offset})))'


def test_inspect_counts_without_weights_or_a_daemon(unstarted, home):
    statements = [
        f"fp16[2, 4096, ?, ?] a = conv(x = x, weight = {stored('fp16[4096, 1024, 3, 3]')}, "
        "groups = int32(2))",
        "fp16[2, 4096, 3, 3] b = matmul(x = a, y = a, transpose_x = bool(true))",
        f"fp16[2, 4096, 3, 7] y = linear(x = b, weight = {stored('fp16[7, 3]', 128)})",
        "fp16[2, 4096, 3, 7] dead = relu(x = y)",
    ]
    model = write(home, "fp16[2, 2048, 6, 5] x", statements)
    report = unstarted.aneb_json("inspect", model)
    (function,) = report["functions"]
    kernel, convolved = 4096 * 1024 * 9, 2 * 4096 * 4 * 3
    products = convolved * 1024 * 9 + 2 * 4096 * 9 * 4 + 2 * 4096 * 3 * 7 * 3
    assert function["flops"] == 2 * products
    assert function["ops"] == {"conv": 1, "matmul": 1, "linear": 1}
    arguments = 4 * (1 + 2 + 2 + 4)  # groups, and the default strides, dilations and pad
    assert function["working_set_bytes"] == 2 * (2 * 2048 * 30 + kernel + convolved) + arguments
    assert function["largest_op"]["line"] == 4
    assert report["weight_bytes"] == 2 * (kernel + 21) + arguments + 2
    assert [port["shape"] for port in function["ports"]] == [[2, 2048, 6, 5], [2, 4096, 3, 7]]
    shown = unstarted.aneb("inspect", model)
    assert "above the ANE's roughly 32" in shown.stdout
    assert "absent.bin is missing" in shown.stderr
    assert not unstarted.answers()


def test_a_shape_settles_what_is_unknown(unstarted, home):
    model = write(home, "fp16[?, 4] x", ["fp16[?, ?] y = matmul(x = x, y = fp16[4, 1]([1,2,3,4]))"])
    (function,) = unstarted.aneb_json("inspect", model)["functions"]
    assert (function["flops"], function["ports"][0]["shape"]) == (None, [None, 4])
    (function,) = unstarted.aneb_json("inspect", model, "--shape", "x=5,4")["functions"]
    assert (function["flops"], function["ports"][1]["shape"]) == (40, [5, 1])


def test_mil_is_what_the_engines_get_by_path_and_by_id(daemon, home):
    model = save(mixer(small_integers(1, (8, 8))), home / "-a model")
    program = daemon.aneb_json("compile", model, "--device", "cpu")["id"]
    (imported,) = daemon.cache.glob("**/program/model.mil")
    assert daemon.aneb("inspect", "--mil", model).stdout == imported.read_text()
    assert daemon.aneb("inspect", "--mil", program[:8]).stdout == imported.read_text()
    assert daemon.aneb_json("inspect", program)["warnings"] == []


def convolution(kernel, x="fp16[1, 8, 1, 32]", more=""):
    result = "fp16[" + ", ".join("?" * (kernel.count(",") + 1)) + "]"
    return f"{x} x", [f"{result} y = conv(x = x, weight = {stored(kernel)}{more})"]


def unary(call, kind=X):
    return f"{kind} x", [f"{kind} y = {call}"]


def dequantising(kind):
    operands = f"quantized_data = {stored(kind + '[32]')}, zero_point = {kind}(0), scale = fp16(1)"
    statement = f"fp16[32] y = constexpr_affine_dequantize()[{operands}, axis = int32(0)]"
    return f"{X} x", [statement]


def slicing(begin):
    call = f"slice_by_size(x = x, begin = int32[2]({begin}), size = int32[2]([1, 32]))"
    return "fp16[2, 64] x", [f"fp16[1, 32] y = {call}"]


def adding_stored(count):
    statements = [f"{X} v{i + 1} = add(x = v{i}, y = {stored(X, 64 + i)})" for i in range(count)]
    return f"{X} v0", [*statements, f"{X} y = relu(x = v{count})"]


ATTENTION = "scaled_dot_product_attention(query = x, key = x, value = x"
PLAIN = convolution("fp16[8, 8, 1, 1]")
# For each rule, a program that breaks it, and a near one that does not.
RULES = {
    "dynamic-shape": (unary("relu(x = x)", "fp16[?]"), PLAIN),
    "fp32": (
        unary("relu(x = x)", "fp32[32]"),
        ("fp32[32] x", ['fp16[32] y = cast(x = x, dtype = string("fp16"))']),
    ),
    "wide-kernel": (convolution("fp16[8, 8, 1, 16]"), convolution("fp16[8, 8, 1, 15]")),
    "wide-kernel-m1": (convolution("fp16[8, 8, 1, 14]"), convolution("fp16[8, 8, 1, 13]")),
    "rank": (unary("abs(x = x)", "fp16[1,1,1,1,1,1]"), unary("abs(x = x)", "fp16[1,1,1,1,1]")),
    "empty-axis": (unary("abs(x = x)", "fp16[0]"), PLAIN),
    "long-axis": (unary("abs(x = x)", "fp16[16385]"), unary("abs(x = x)", "fp16[16385, 1, 16384]")),
    "bf16": ((f"{X} x", ["bf16[32] a = narrow(x = x)", f"{X} y = widen(x = a)"]), PLAIN),
    "conv-3d": (convolution("fp16[8, 8, 1, 1, 1]", "fp16[1, 8, 2, 2, 32]"), PLAIN),
    "conv-runtime-weights": tuple(
        (f"fp16[{batch}, 1, 1, 1] x", ["fp16[?, ?, 1, 1] y = conv(x = x, weight = x)"])
        for batch in (2, 1)
    ),
    "conv-bias": (convolution("fp16[1, 8, 1, 1]", more=", bias = fp16[1]([1])"), PLAIN),
    "many-weights": (adding_stored(17), adding_stored(16)),
    "gelu": (unary("gelu(x = x)"), unary("relu(x = x)")),
    "only-elementwise": (unary("relu(x = x)"), PLAIN),
    "long-sum": tuple(
        (f"fp16[{size}] x", [f"fp16[1] y = linear(x = x, weight = {stored(f'fp16[1, {size}]')})"])
        for size in (32768, 32767)
    ),
    "tiny-factor": (unary("mul(x = x, y = fp16(1e-5))"), unary("mul(x = x, y = fp16(1e-4))")),
    "last-axis-slice": (slicing([0, 1]), slicing([1, 0])),
    "long-softmax": tuple(
        unary(f"softmax(x = x, axis = int32({axis}))", "fp16[15744, 32]") for axis in (0, -1)
    ),
    "weight-type": (dequantising("uint8"), dequantising("int8")),
    "identity-output": (unary("identity(x = x)"), PLAIN),
    "output-is-read": ((f"{X} x", [f"{X} y = abs(x = x)", f"{X} z = abs(x = y)"], "y, z"), PLAIN),
    "attention-mask": (unary(f"{ATTENTION}, attn_mask = fp16[1, 1]([0]))"), unary(f"{ATTENTION})")),
    "state": ((f"state<{X}> x", [f"{X} y = read_state(input = x)"]), PLAIN),
    "fp32-port": (unary("abs(x = x)", "fp32[32]"), PLAIN),
    "port-width": (unary("abs(x = x)", "fp16[2, 21]"), unary("abs(x = x)", "fp16[1, 21]")),
}


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_fires_only_past_its_bound(unstarted, home, rule):
    for program, is_broken in zip(RULES[rule], (True, False)):
        findings = unstarted.aneb_json("check", write(home, *program))["findings"]
        assert (rule in [finding["rule"] for finding in findings]) == is_broken


def test_check_gives_lines_cures_doubts_and_a_verdict(unstarted, home):
    statements = [
        "fp32[32] a = abs(x = x)",
        "fp32[32] b = abs(x = a)",
        'fp16[32] c = cast(x = b, dtype = string("fp16"))',
        "fp16[32] d = gelu(x = c)",
        "fp16[32] y = private_op(x = d)",
    ]
    model = write(home, "fp32[32] x", statements)
    report = unstarted.aneb_json("check", model)
    assert (report["blocking_ops"], report["doubtful_ops"]) == (["abs"], ["gelu"])
    assert [(each["op"], each["line"]) for each in report["cpu_refusals"]] == [("private_op", 8)]
    shown = unstarted.aneb("check", model).stdout
    assert re.search(r"model.mil:4:28: warning: .* \[fp32\]\n  cure: .*\n  also: line 5\n", shown)
    assert re.search(r"model.mil:7:28: warning: .* \[gelu, disputed\]\n", shown)
    assert shown.endswith("ANE: kept off it by abs\nANE: in doubt: gelu\nCPU: cannot run it\n")


def test_the_manual_names_every_rule():
    source = (ROOT / "daemon/import/check/constraints.c").read_text()
    rules = re.findall(r'\{"([\w-]+)",\s+EFFECT_', source)
    manual = (ROOT / "docs/writing-programs.md").read_text()
    assert set(RULES) <= set(rules)
    assert [rule for rule in rules if f"`{rule}`" not in manual] == []


def test_every_corpus_entry_can_be_inspected_and_checked(unstarted, corpus):
    models = [*corpus.glob("**/model.mil"), *corpus.glob("**/*.mlpackage")]
    assert len(models) >= 35
    for model in models:
        if "mnist-lut" in model.parts:
            assert "needs 2560 bytes" in unstarted.aneb("check", model, status=1).stderr
            continue
        assert all(each["ops"] for each in unstarted.aneb_json("inspect", model)["functions"])
        assert "findings" in unstarted.aneb_json("check", model)
