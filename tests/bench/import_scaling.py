"""Measures aneb-import's peak memory against a model's size, and its time against the op count.

Usage: import_scaling.py [BUILD_FOLDER]
"""

import os
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "system"))

import package_writer as pw  # noqa: E402

MB = 1_000_000
WIDTH = 2048
LAYER_BYTES = 2 * WIDTH * WIDTH
LAYERS = 36  # 302 MB of fp16.
FEW_OPS = 10_000
FEW_SPLIT_OPS = 5_000
ROUNDS = 7
MOST_TIME_RATIO = 12
OP_BYTES = 1000  # An op and its constant are nodes of a graph, however short their text.
VERDICTS: list[bool] = []


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def text_chain(folder: Path, width: int, statements: list[str]) -> None:
    row = f"tensor<fp16, [1, {width}]>"
    body = "".join(f"{row} v{i + 1} = {call};\n" for i, call in enumerate(statements))
    function = f"func main<ios18>({row} v0) {{\n{body}}} -> (v{len(statements)});"
    (folder / "model.mil").write_text(f"program(1.3) {{\n{function}\n}}\n")


def package_chain(folder: Path, width: int, name: str, key: str, constants: list[bytes]) -> None:
    row = pw.tensor_type(pw.FP16, [1, width])
    operations = [
        pw.operation(name, {f"v{i + 1}": row}, x=f"v{i}", **{key: constant})
        for i, constant in enumerate(constants)
    ]
    function = pw.function({"v0": row}, operations, [f"v{len(constants)}"])
    (folder / "model.mlmodel").write_bytes(pw.model({"main": function}))


def write_weights(folder: Path, on_spec: bool) -> list[int]:
    offsets = [64 + layer * (64 + LAYER_BYTES) for layer in range(LAYERS)]
    (folder / "weights").mkdir()
    with (folder / "weights" / "weight.bin").open("wb") as file:
        file.write(struct.pack("<II56x", LAYERS, 2))
        for offset in offsets:
            data_offset = offset + 64 if on_spec else 0
            file.write(struct.pack("<IIQQ40x", 0xDEADBEEF, 1, LAYER_BYTES, data_offset))
            file.write(b"\x00\x14" * (LAYER_BYTES // 2))
    return offsets


def package_with_weight_file(folder: Path) -> None:
    blobs = [pw.blob(pw.FP16, [WIDTH, WIDTH], at) for at in write_weights(folder, on_spec=True)]
    package_chain(folder, WIDTH, "linear", "weight", blobs)


def package_with_inline_weights(folder: Path) -> None:
    weights = pw.dense(pw.FP16, [WIDTH, WIDTH], b"\x00\x14" * (LAYER_BYTES // 2))
    package_chain(folder, WIDTH, "linear", "weight", [weights] * LAYERS)


def text_with_off_spec_weights(folder: Path) -> None:
    calls = [
        f"linear(x = v{i}, weight = tensor<fp16, [{WIDTH}, {WIDTH}]>(BLOBFILE("
        f'path = string("{pw.WEIGHT_PATH}"), offset = uint64({offset}))))'
        for i, offset in enumerate(write_weights(folder, on_spec=False))
    ]
    text_chain(folder, WIDTH, calls)


def text_with_inline_weights(folder: Path) -> None:
    weights = f"tensor<fp16, [{WIDTH}, {WIDTH}]>([{', '.join(['0x1.5p-7'] * WIDTH * WIDTH)}])"
    text_chain(folder, WIDTH, [f"linear(x = v{i}, weight = {weights})" for i in range(3)])


def text_with_ops(count: int) -> Callable[[Path], None]:
    calls = [f"add(x = v{i}, y = fp16(1))" for i in range(count)]
    return lambda folder: text_chain(folder, 64, calls)


def text_to_split(count: int) -> Callable[[Path], None]:
    """Each hundred ops have a product, twenty to rewrite, and one for the CPU."""
    weight = f'BLOBFILE(path = string("{pw.WEIGHT_PATH}"), offset = uint64(64))'
    product = f"linear(x = X, weight = tensor<fp16, [{WIDTH}, {WIDTH}]>({weight}))"
    hundred = [product, *["softplus(x = X)"] * 20, "tan(x = X)", *["add(x = X, y = fp16(1))"] * 78]
    calls = [hundred[i % 100].replace("= X", f"= v{i}") for i in range(count)]

    def write(folder: Path) -> None:
        write_weights(folder, on_spec=True)
        text_chain(folder, WIDTH, calls)

    return write


def package_with_ops(count: int) -> Callable[[Path], None]:
    constants = [pw.dense(pw.FP16, [], b"\x00\x3c")] * count
    return lambda folder: package_chain(folder, 64, "add", "y", constants)


def make_model(folder: Path, write: Callable[[Path], None]) -> int:
    """Writes in a child, because a process's peak memory is handed down to those it starts."""
    folder.mkdir()
    child = os.fork()
    if child == 0:
        write(folder)
        os._exit(0)
    if os.waitpid(child, 0)[1] != 0:
        sys.exit(f"cannot write {folder}")
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def run_import(importer: Path, folder: Path, *options: str) -> Cost:
    with tempfile.TemporaryDirectory(dir=folder.parent) as variant:
        command = [str(importer), "import", str(folder), variant, *options]
        child = subprocess.Popen(command, stdout=subprocess.PIPE)
        answer = child.stdout.read() if child.stdout else b""
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode or answer:
            sys.exit(f"the import of {folder} failed: {answer!r}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit)


def verdict(is_met: bool) -> str:
    VERDICTS.append(is_met)
    return "met" if is_met else "MISSED"


def measure_memory(importer: Path) -> None:
    print(
        f"{'Peak memory':32} {'model':>8} {'peak':>8}   target (1.5 x model + 32 MB + 1 KB an op)"
    )
    for name, write, count in [
        ("package with a weight file", package_with_weight_file, LAYERS),
        ("package with inline weights", package_with_inline_weights, LAYERS),
        ("text with off-spec weights", text_with_off_spec_weights, LAYERS),
        ("text with inline weights", text_with_inline_weights, 3),
        (f"text of {FEW_OPS:,} ops", text_with_ops(FEW_OPS), FEW_OPS),
        (f"text of {10 * FEW_OPS:,} ops", text_with_ops(10 * FEW_OPS), 10 * FEW_OPS),
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            size = make_model(Path(scratch) / "model", write)
            peak = run_import(importer, Path(scratch) / "model").peak_bytes
        most = 1.5 * size + 32 * MB + count * OP_BYTES
        figures = f"{size / MB:5.0f} MB {peak / MB:5.0f} MB {most / MB:5.0f} MB"
        print(f"{name:32} {figures} {verdict(peak < most)}")


def measure_time(importer: Path) -> None:
    print(f"\n{'CPU time':10} {'ops':>7} {'time':>9} {'10 x ops':>9}   ratio (at most 12)")
    for name, writer, count, options in [
        ("text", text_with_ops, FEW_OPS, []),
        ("package", package_with_ops, FEW_OPS, []),
        ("split", text_to_split, FEW_SPLIT_OPS, ["--target", "m2-macos14"]),
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch) / "few", Path(scratch) / "many"]
            make_model(folders[0], writer(count))
            make_model(folders[1], writer(10 * count))
            rounds = [
                [run_import(importer, each, *options).seconds for each in folders]
                for _ in range(ROUNDS)
            ]
        few, many = (statistics.median(times) for times in zip(*rounds))
        figures = f"{count:7,} {few * 1e3:6.0f} ms {many * 1e3:6.0f} ms {many / few:7.1f}"
        print(f"{name:10} {figures} {verdict(many / few <= MOST_TIME_RATIO)}")


if __name__ == "__main__":
    build = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build"
    measure_memory(build / "bin" / "aneb-import")
    measure_time(build / "bin" / "aneb-import")
    sys.exit(0 if all(VERDICTS) else 1)
