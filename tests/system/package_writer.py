"""Writes .mlpackage folders and weight files byte by byte, without coremltools or aneb's code."""

import json
import struct
from pathlib import Path

BOOL, STRING, FP16, FP32, INT8, INT32, UINT8, UINT4 = 1, 2, 10, 11, 21, 23, 31, 35
BLOB_FP16, BLOB_FP32, BLOB_INT8 = 1, 2, 4
WEIGHT_PATH = "@model_path/weights/weight.bin"


def varint(number):
    number &= 2**64 - 1
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def field(number, *parts):
    """An integer field, or one that holds the parts, joined."""
    if parts and isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    data = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(number << 3 | 2) + varint(len(data)) + data


def packed(number, integers):
    return field(number, *map(varint, integers))


def entry(number, key, value):
    return field(number, field(1, key), field(2, value))


def tensor_type(dtype, shape=()):
    """None in the shape stands for an unknown size."""
    sizes = [field(3, field(2) if size is None else field(1, field(1, size))) for size in shape]
    return field(1, field(1, dtype), field(2, len(shape)), *sizes)


def state_type(dtype, shape):
    return field(5, field(1, tensor_type(dtype, shape)))


def dict_type():
    return field(4, field(1, tensor_type(STRING)), field(2, tensor_type(FP32)))


def immediate(dtype, shape, elements):
    return field(2, tensor_type(dtype, shape)) + field(3, field(1, elements))


def floats(values, shape):
    return immediate(FP32, shape, field(1, field(1, struct.pack(f"<{len(values)}f", *values))))


def integers(values, shape):
    return immediate(INT32, shape, field(2, packed(1, values)))


def boolean(value):
    return immediate(BOOL, (), field(3, packed(1, [int(value)])))


def string(text):
    return immediate(STRING, (), field(4, field(1, text)))


def dense(dtype, shape, data):
    return immediate(dtype, shape, field(7, field(1, data)))


def labels(texts):
    list_type = field(2, field(1, tensor_type(STRING)), field(2, field(1, field(1, len(texts)))))
    return field(2, list_type) + field(3, field(3, *[field(1, string(text)) for text in texts]))


def blob(dtype, shape, offset, path=WEIGHT_PATH):
    return field(2, tensor_type(dtype, shape)) + field(5, field(1, path), field(2, offset))


def named(number, variables):
    return b"".join(entry(number, name, kind) for name, kind in variables.items())


def operation(name, outputs, blocks=(), attributes=None, **arguments):
    """An argument is a variable's name, a value's bytes, or a list of those."""
    parts = [field(1, name), named(3, outputs), *[field(4, block) for block in blocks]]
    for key, given in arguments.items():
        bindings = given if isinstance(given, list) else [given]
        encoded = [field(1, field(1 if isinstance(one, str) else 2, one)) for one in bindings]
        parts.append(entry(2, key, b"".join(encoded)))
    return b"".join(parts) + named(5, attributes or {})


def const(name, dtype, shape, value):
    attributes = {"name": string(name), "val": value}
    return operation("const", {name: tensor_type(dtype, shape)}, attributes=attributes)


def block(operations, outputs, inputs=None):
    parts = [field(2, name) for name in outputs] + [field(3, each) for each in operations]
    return named(1, inputs or {}) + b"".join(parts)


def function(inputs, operations, outputs, opset="CoreML8"):
    return named(1, inputs) + field(2, opset) + entry(3, opset, block(operations, outputs))


def array_feature(name, shape, ranges=(), listed=()):
    array = packed(1, shape)
    if ranges:
        array += field(31, *[field(1, field(1, low), field(2, high)) for low, high in ranges])
    if listed:
        array += field(21, *[field(1, packed(1, each)) for each in listed])
    return field(1, name) + field(3, field(5, array))


def image_feature(name, height, width, listed=()):
    """An RGB image. `listed` holds (height, width) pairs."""
    image = field(1, width) + field(2, height) + field(3, 20)
    if listed:
        image += field(21, *[field(1, field(1, each[1]), field(2, each[0])) for each in listed])
    return field(1, name) + field(3, field(4, image))


def model(functions, features=(), default=None):
    description = [field(1, feature) for feature in features]
    if default:
        description.append(field(21, default))
    return field(1, 9) + field(2, *description) + field(502, field(1, 1), named(2, functions))


def weight_file(*records):
    """Takes (type, data) pairs, and returns an on-spec file and the records' offsets."""
    out = bytearray(struct.pack("<II56x", len(records), 2))
    offsets = []
    for kind, data in records:
        out += bytes(-len(out) % 64)
        offsets.append(len(out))
        out += struct.pack("<IIQQ40x", 0xDEADBEEF, kind, len(data), len(out) + 64) + data
    return bytes(out), offsets


def write_package(path, model_bytes, weights=None):
    folder = Path(path) / "Data" / "com.apple.CoreML"
    (folder / "weights").mkdir(parents=True)
    (folder / "model.mlmodel").write_bytes(model_bytes)
    if weights is not None:
        (folder / "weights" / "weight.bin").write_bytes(weights)
    manifest = {
        "fileFormatVersion": "1.0.0",
        "rootModelIdentifier": "root",
        "itemInfoEntries": {"root": {"path": "com.apple.CoreML/model.mlmodel"}},
    }
    (Path(path) / "Manifest.json").write_text(json.dumps(manifest))
    return Path(path)
