"""Usage: make_seeds.py FOLDER. Writes the seeds and dictionaries that are not kept as files."""

import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import request_seeds

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS / "system"))

import interface_writer as iw  # noqa: E402
import package_writer as pw  # noqa: E402

C_STRINGS = r'((?:"(?:[^"\\]|\\.)*"\s*)+)'
WORD = re.compile(r"[A-Za-z_]\w+")


def join_strings(source: str) -> str:
    return "".join(re.findall(r'"((?:[^"\\]|\\.)*)"', source)).replace('\\"', '"')


def expand_macros(path: Path) -> str:
    source = re.sub(r"(?m)^#include.*", "", path.read_text())
    return subprocess.check_output(["cc", "-E", "-P", "-xc", "-"], input=source, text=True)


def programs() -> Iterator[bytes]:
    """The cases of the cpu engine's unit tests, so that every op has a seed."""
    for path in sorted((TESTS / "unit" / "cpu").glob("test_*.c")):
        for inputs, body in re.findall(
            r"\{" + C_STRINGS + r",\s*" + C_STRINGS, expand_macros(path)
        ):
            ports = ", ".join(port.split("=")[0] for port in join_strings(inputs).split(";"))
            results = re.findall(r"(\w+) = \w+\(\w* ?[=)]", join_strings(body))
            if results:
                output = "y" if "y" in results else results[-1]
                text = f"func main<ios18>({ports}) {{ {join_strings(body)} }} -> ({output});"
                text = re.sub(r"\b([a-z]+\d+|bool)(\[[\d,? ]*\])", r"tensor<\1, \2>", text)
                yield f"program(1.3) {{ {text} }}".encode()


def elementwise_programs() -> Iterator[bytes]:
    """Their unit tests are generated, so these come from the table of ops' arguments."""
    table = (TESTS.parent / "daemon/mil/signatures.c").read_text()
    for operations, arguments in re.findall(r"\{" + C_STRINGS + r",\s*" + C_STRINGS, table):
        names = re.sub(r"[=?@]\S*", "", join_strings(arguments)).split()
        if not set(names) <= {"x", "y", "alpha", "beta", "epsilon"}:
            continue
        call = ", ".join(f"{name} = {'x' if name in 'xy' else 'fp32(0.5)'}" for name in names)
        for name in join_strings(operations).split():
            body = f"{{ tensor<fp32, [2, 9]> y = {name}({call}); }} -> (y)"
            yield f"program(1.3) {{ func main<ios18>(tensor<fp32, [2, 9]> x) {body}; }}".encode()


def packages() -> Iterator[bytes]:
    row = pw.tensor_type(pw.FP32, [1, 4])
    rows = pw.tensor_type(pw.FP32, [None, 4])
    weights = pw.const("w", pw.FP32, [4, 4], pw.blob(pw.FP32, [4, 4], 64))
    linear = pw.operation("linear", {"y": rows}, x="x", weight="w", bias=pw.floats([1] * 4, [4]))
    flexible = pw.function({"x": rows}, [weights, linear], ["y"])
    yield pw.model({"main": flexible}, [pw.array_feature("x", [1, 4], ranges=[(1, 8), (4, 4)])])
    listed = pw.array_feature("x", [1, 4], listed=[[1, 4], [2, 4]])
    yield pw.model({"first": flexible, "second": flexible}, [listed], default="second")

    stateful = [
        pw.operation("read_state", {"old": row}, input="s"),
        pw.operation("concat", {"y": rows}, values=["old", "x"], axis=pw.integers([0], [])),
        pw.operation("write_state", {}, input="s", data="x"),
    ]
    inputs = {"x": row, "s": pw.state_type(pw.FP32, [1, 4])}
    yield pw.model({"main": pw.function(inputs, stateful, ["y"])})

    branch = pw.block([pw.operation("relu", {"z": row}, x="x")], ["z"])
    results = {"label": pw.tensor_type(pw.STRING), "scores": pw.dict_type()}
    classifier = [
        pw.operation("cond", {"y": row}, blocks=[branch, branch], pred=pw.boolean(True)),
        pw.operation("classify", results, probabilities="y", classes=pw.labels(list("abcd"))),
    ]
    yield pw.model({"main": pw.function({"x": row}, classifier, list(results), "CoreML6")})

    image = pw.tensor_type(pw.FP16, [1, 3, None, None])
    operands = {
        "quantized_data": pw.dense(pw.INT8, [3, 1, 1], b"\x01\x02\xff"),
        "zero_point": pw.dense(pw.INT8, [], b"\x00"),
        "scale": pw.dense(pw.FP16, [], b"\x00\x38"),
        "axis": pw.integers([0], []),
    }
    scales = {"w": pw.tensor_type(pw.FP16, [3, 1, 1])}
    scaling = [
        pw.operation("constexpr_affine_dequantize", scales, attributes=operands),
        pw.operation("mul", {"y.1": image}, x="x", y="w"),
    ]
    feature = pw.image_feature("x", 2, 2, listed=[(2, 2), (4, 6)])
    yield pw.model({"main": pw.function({"x": image}, scaling, ["y.1"], "CoreML7")}, [feature])


DESCRIPTION = iw.description(
    {"x": iw.array([1, 4], default=2.5), "image": iw.image("bgr", 2, 2, sizes=(1, 4))},
    {"label": iw.TEXT, "scores": iw.DICTIONARY, "y": iw.image("gray", 1, 4)},
    about={"x": "Rows"},
    label="label",
    metadata=pw.field(1, "A seed") + pw.field(3, "Nobody") + pw.entry(100, "key", "value"),
)


def described_packages() -> Iterator[bytes]:
    row = pw.tensor_type(pw.FP32, [1, 4])
    results = {"label": pw.tensor_type(pw.STRING), "scores": pw.dict_type()}
    for labels in pw.labels("abcd"), iw.number_labels([1, 2, 3, -4]):
        operations = [
            pw.operation("softmax", {"y": row}, x="x"),
            pw.operation("classify", results, probabilities="y", classes=labels),
        ]
        inputs = {"x": row, "image": pw.tensor_type(pw.FP16, [1, 3, None, None])}
        classifier = iw.program(DESCRIPTION, pw.function(inputs, operations, [*results, "y"]))
        yield classifier
        yield iw.pipeline(DESCRIPTION, iw.pipeline(DESCRIPTION, classifier))

    rows = pw.tensor_type(pw.FP16, [3, 4])
    found = {"boxes": iw.array([3, 4]), "scores": iw.array([3, 4])}
    operations = [pw.operation("relu", {name: rows}, x="x") for name in found]
    inputs = {"x": iw.array([3, 4]), "overlap": iw.REAL, "least": iw.REAL}
    for opset, kept in ("CoreML5", iw.array([2, 4])), ("CoreML8", iw.array(ranges=[(0, -1)])):
        outputs = {"confidence": kept, "coordinates": iw.array(dtype=iw.FLOAT64)}
        network = iw.program(b"", pw.function({"x": rows}, operations, found, opset))
        last = iw.suppression(iw.description(found, outputs), 0.5, 0.25, True, "abcd")
        yield iw.pipeline(iw.description(inputs, outputs), network, last)
        yield last


def descriptions() -> Iterator[bytes]:
    for labels in [], list("abcd"), [1, 2, 3, -4]:
        yield iw.compiled_description(DESCRIPTION, labels, "y")


def weight_files() -> Iterator[bytes]:
    """Each starts with what fuzz_weights.c reads: a dtype, a count and an offset for two values."""
    fp16, int8, uint6 = 2, 7, 15
    on_spec, (first, second) = pw.weight_file((pw.BLOB_FP16, bytes(10)), (pw.BLOB_INT8, b"abc"))
    yield struct.pack("<BBHBBH", fp16, 5, first, int8, 3, second) + on_spec
    yield struct.pack("<BBHBBH", uint6, 5, 64, uint6, 4, 64) + pw.weight_file((13, b"abcd"))[0]
    headless = struct.pack("<IIQ48x", 0xDEADBEEF, 1, 524288) + b"abcdefgh"
    yield struct.pack("<BBHBBH", int8, 8, 0, fp16, 4, 0) + headless


def npy_files() -> Iterator[bytes]:
    shapes = ["()", "(5,)", "(2, 3)", "(2L, 1L, 2L)", "(0, 7)"]
    kinds = ["|b1", "|i1", ">i2", "<u4", "<i8", ">u8", "<f2", "<f4", ">f8", "<f16", "<c8"]
    for number, kind in enumerate(kinds):
        header = f"'descr': '{kind}', 'fortran_order': {number % 2 == 0}, 'shape': "
        text = ("{" + header + shapes[number % len(shapes)] + ", }\n").encode()
        version = 1 + number % 3
        length = struct.pack("<H" if version == 1 else "<I", len(text))
        yield b"\x93NUMPY" + bytes([version, 0]) + length + text + b"\x01" + bytes(95)


def write_seeds(folder: Path, seeds: list[bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / str(number)).write_bytes(seed)


def write_dictionary(path: Path, texts: list[bytes]) -> None:
    words = {word for text in texts for word in WORD.findall(text.decode())}
    extremes = ["-1", "0", "2147483647", "-2147483648", "65536", "1099511627776", "inf", "nan", "?"]
    path.write_text("".join(f'"{word}"\n' for word in sorted(words) + extremes if len(word) < 60))


def main(folder: Path) -> None:
    texts = [path.read_bytes() for path in sorted((TESTS / "fuzz" / "seeds" / "mil").iterdir())]
    texts += [*programs(), *elementwise_programs()]
    write_seeds(folder / "program", texts)
    write_seeds(folder / "package", [*packages(), *described_packages()])
    write_seeds(folder / "description", list(descriptions()))
    write_seeds(folder / "weights", list(weight_files()))
    write_seeds(folder / "npy", list(npy_files()))
    write_seeds(folder / "requests", list(request_seeds.sessions()))
    write_seeds(folder / "lane", list(request_seeds.lane_scripts()))
    for name in ("mil", "program"):
        write_dictionary(folder / f"{name}.dict", texts)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
