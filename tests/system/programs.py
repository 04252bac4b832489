"""Small programs that both devices run, as dicts of files. Their answers are exact in float16."""

import struct

import numpy as np

SHAPE = (1, 8, 1, 32)


def tensor(shape, dtype="fp16"):
    return f"tensor<{dtype}, {list(shape)}>"


def text(inputs, statements, outputs):
    body = "".join(f"    {statement};\n" for statement in statements)
    return f"program(1.3)\n{{\n  func main<ios18>({inputs}) {{\n{body}  }} -> ({outputs});\n}}\n"


def weight_file(array):
    """One float16 record, at offset 64."""
    data = array.astype("<f2").tobytes()
    header = struct.pack("<II56x", 1, 2)
    return header + struct.pack("<IIQQ40x", 0xDEADBEEF, 1, len(data), 128) + data


def adder(amount=1, output="y", shape=SHAPE):
    """output = x + amount. The output's name can carry a marker for the stand-in."""
    statement = f"{tensor(shape)} {output} = add(x = x, y = fp16({amount}))"
    return {"model.mil": text(f"{tensor(shape)} x", [statement], output).encode()}


def kernel_of(weights):
    """The statement that makes them w, for a 1x1 convolution, from the file weights/w.bin."""
    kernel = tensor((*weights.shape, 1, 1))
    blob = 'BLOBFILE(path = string("@model_path/weights/w.bin"), offset = uint64(64))'
    return f"{kernel} w = const()[val = {kernel}({blob})]"


def mixer(weights, width=32):
    """y = weights @ x, as a 1x1 convolution whose weights are in a file."""
    rows, columns = weights.shape
    statements = [kernel_of(weights), f"{tensor((1, rows, 1, width))} y = conv(x = x, weight = w)"]
    source = text(f"{tensor((1, columns, 1, width))} x", statements, "y")
    return {"model.mil": source.encode(), "weights/w.bin": weight_file(weights)}


def sandwich(weights, width=64, tangents=1, product="m"):
    """y = tan(weights @ tan(x)), in three parts, since only the CPU has tan."""
    row = tensor((1, len(weights), 1, width))
    ops = ["tan(x = {})"] * tangents
    ops = [*ops, "conv(x = {}, weight = w)", *ops]
    names = ["x", *(f"t{number}" for number in range(1, len(ops))), "y"]
    names[tangents + 1] = product
    chain = [f"{row} {names[i + 1]} = {op.format(names[i])}" for i, op in enumerate(ops)]
    source = text(f"{row} x", [kernel_of(weights), *chain], "y")
    return {"model.mil": source.encode(), "weights/w.bin": weight_file(weights)}


def counter(width=65536):
    """y = x + turns, by a loop of small ops. Only the CPU runs it."""
    row, one = tensor([width], "fp32"), tensor([1], "int32")
    loop = f"""{one} done, {row} y = while_loop(loop_vars = (zero, x))
      ({one} i, {row} v) {{
        {tensor([1], "bool")} below = less(x = i, y = turns);
        bool more = squeeze(x = below);
      }} -> (more)
      ({one} i, {row} v) {{
        {one} j = add(x = i, y = int32(1));
        {row} w = add(x = v, y = fp32(1));
      }} -> (j, w)"""
    statements = [f"{one} zero = const()[val = {one}([0])]", loop]
    return {"model.mil": text(f"{row} x, {one} turns", statements, "y").encode()}


def small_integers(seed, shape=SHAPE):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(np.float16)


def mixed(weights, x):
    """What mixer() must give."""
    return np.einsum("oc,ncij->noij", weights.astype(np.float64), x.astype(np.float64))


def save(program, folder):
    for path, data in program.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder
