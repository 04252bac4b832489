"""`aneb inspect`."""

import re

import pytest
from programs import mixer, save, small_integers, text

pytestmark = pytest.mark.cpu_only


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


def test_every_corpus_entry_can_be_inspected_and_checked(unstarted, corpus):
    models = [*corpus.glob("**/model.mil"), *corpus.glob("**/*.mlpackage")]
    assert len(models) >= 35
    for model in models:
        if "mnist-lut" in model.parts:
            assert "needs 2560 bytes" in unstarted.aneb("check", model, status=1).stderr
            continue
        assert all(each["ops"] for each in unstarted.aneb_json("inspect", model)["functions"])
        assert "findings" in unstarted.aneb_json("check", model)
