"""Broken MIL programs end in exit 1, with the file and the cause named, and harm nothing."""

import pytest
from programs import adder, mixer, save, small_integers, tensor, text

pytestmark = pytest.mark.cpu_only

GOOD = mixer(small_integers(1, (8, 8)))


def edited(old, new):
    assert old in GOOD["model.mil"]
    return {**GOOD, "model.mil": GOOD["model.mil"].replace(old, new)}


BAD_MODELS = {
    "cut-off weights": (
        {**GOOD, "weights/w.bin": GOOD["weights/w.bin"][:-1]},
        ["model.mil:4:", "weights/w.bin is cut off"],
    ),
    "weights in Git LFS": (
        {**GOOD, "weights/w.bin": b"version https://git-lfs.github.com/spec/v1\n"},
        ["model.mil:4:", "weights/w.bin is a Git LFS pointer"],
    ),
    "wrong blob offset": (
        edited(b"uint64(64)", b"uint64(128)"),
        ["model.mil:4:", "weights/w.bin has no record at offset 128", "try 64"],
    ),
    "misspelt op": (edited(b"conv(", b"cnov("), ["model.mil:5:37:", "did you mean `conv`?"]),
    "wrong declared shape": (
        edited(b"32]> y", b"31]> y"),
        ["model.mil:5:37:", "declared as tensor<fp16, [1, 8, 1, 31]>", "[1, 8, 1, 32]"],
    ),
    "overflowing sizes": (
        edited(b"[1, 8, 1, 32]", b"[4294967296, 8, 1, 4294967296]"),
        ["model.mil:3:", "too large"],
    ),
    "nested brackets": (
        edited(b"BLOBFILE", b"[" * 200_000),
        ["model.mil:4:", "nested too deeply"],
    ),
}


@pytest.mark.parametrize("fault", BAD_MODELS)
def test_the_file_and_the_cause_are_named(unstarted, home, fault):
    daemon = unstarted.start("--import-memory", "1G")
    files, parts = BAD_MODELS[fault]
    model = save(files, home / "bad model")
    for command in ["compile", model, "--device", "cpu"], ["check", model]:
        message = daemon.aneb(*command, status=1).stderr
        assert all(part in message for part in [f"{model}/model.mil", *parts]), message
        assert message.rstrip().endswith("^")
    assert daemon.aneb_json("compile", save(GOOD, home / "good"), "--device", "cpu")["id"]


def chain(length):
    statements = [f"{tensor([4])} v{i + 1} = relu(x = v{i})" for i in range(length)]
    return {"model.mil": text(f"{tensor([4])} v0", statements, f"v{length}").encode()}


def test_the_op_limit_names_its_setting(unstarted, home):
    daemon = unstarted.start("--max-ops", 10)
    daemon.aneb("compile", save(chain(10), home / "ten"), "--device", "cpu")
    assert "--max-ops" in daemon.aneb("compile", save(chain(11), home / "more"), status=1).stderr


def test_the_memory_cap_names_its_setting(unstarted, home):
    daemon = unstarted.start("--import-memory", "8M")
    model = save(chain(40_000), home / "long")
    assert "--import-memory" in daemon.aneb("compile", model, status=1).stderr
    daemon.aneb("compile", save(adder(), home / "short"), "--device", "cpu")
