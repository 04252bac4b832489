"""Writes what surrounds a Core ML program: descriptions, pipelines and an .mlmodelc's files."""

import struct

import package_writer as pw
from package_writer import field, packed

COLORS = {"gray": 10, "rgb": 20, "bgr": 30, "gray_float": 40}
FLOAT16, FLOAT32, FLOAT64 = 65552, 65568, 65600
INTEGER, REAL, TEXT, DICTIONARY = field(1), field(2), field(3), field(6, field(2))


def real(number, value):
    return pw.varint(number << 3 | 1) + struct.pack("<d", value)


def array(shape=(), dtype=FLOAT32, default=None, ranges=()):
    """The type of a feature, which is optional if it has a default."""
    parts = packed(1, shape) + field(2, dtype)
    if ranges:
        parts += field(31, *[field(1, field(1, low), field(2, high)) for low, high in ranges])
    if default is None:
        return field(5, parts)
    return field(5, parts, pw.varint(51 << 3 | 5), struct.pack("<f", default)) + field(1000, 1)


def image(color, height, width, sizes=None):
    """`sizes` is the least and the most pixels on each side."""
    ranges = [field(side, field(1, sizes[0]), field(2, sizes[1])) for side in (1, 2) if sizes]
    parts = field(1, width), field(2, height), field(3, COLORS[color])
    return field(4, *parts, *([field(31, *ranges)] if sizes else []))


def description(inputs, outputs, about=None, label=None, metadata=b""):
    """`inputs` and `outputs` are types by name, and `about` has words on some of them."""
    features = [
        field(number, field(1, name), field(2, (about or {}).get(name, "")), field(3, kind))
        for number, side in ((1, inputs), (10, outputs))
        for name, kind in side.items()
    ]
    return b"".join(features) + (field(11, label) if label else b"") + field(100, metadata)


def model(described, number, *body):
    return field(1, 9) + field(2, described) + field(number, *body)


def program(described, function):
    return model(described, 502, field(1, 1), pw.named(2, {"main": function}))


def pipeline(described, *stages):
    return model(described, 202, *[field(1, stage) for stage in stages])


def suppression(described, overlap, confidence, per_class=False, labels=()):
    names = {200: "scores", 201: "boxes", 202: "overlap", 203: "least"}
    names |= {210: "confidence", 211: "coordinates"}
    return model(
        described,
        610,
        field(1, field(1, int(per_class))),
        field(100, *[field(1, label) for label in labels]),
        real(110, overlap),
        real(111, confidence),
        *[field(number, name) for number, name in names.items()],
    )


def number_labels(numbers):
    scalar = pw.tensor_type(24)
    items = [
        field(1, field(2, scalar), field(3, field(1, field(5, packed(1, [n]))))) for n in numbers
    ]
    return field(2, field(2, field(1, scalar))) + field(3, field(3, *items))


def sized(data):
    return struct.pack("<Q", len(data)) + data


def compiled_description(described, labels=(), probabilities=""):
    """The bytes of coremldata.bin."""
    head = struct.pack("<II20x", 502, 9) + sized(b"generic") + struct.pack("<I28x", 9)
    if not labels:
        return head + sized(described) + struct.pack("<I12x", 502)
    is_text = isinstance(labels[0], str)
    items = [sized(each.encode()) if is_text else struct.pack("<q", each) for each in labels]
    kind = struct.pack("<QQQ", 403, 100 if is_text else 101, len(labels))
    tail = kind + b"".join(items) + sized(probabilities.encode()) + bytes(8)
    return head + sized(described) + tail
