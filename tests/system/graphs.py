"""Writes MIL programs from Python, for tests of the planner. Shapes are left to the importer."""

import struct

import numpy as np

NAMES = {"float16": "fp16", "float32": "fp32", "int32": "int32", "uint32": "uint32", "bool": "bool"}
NAMES |= {"int8": "int8", "uint8": "uint8"}
BLOB_TYPES = {"fp16": 1, "fp32": 2, "uint8": 3, "int8": 4, "int4": 8, "uint4": 11}
LARGEST_INLINE = 32


def spelt(dtype, shape):
    return f"tensor<{dtype}, [{', '.join(map(str, shape))}]>"


class Variable(str):
    """A name, or a constant's text."""

    rank = 0


class Graph:
    """graph.relu(x=x) adds an op. Its result is float16 of the rank of `x`, unless `of` and `rank`
    say otherwise; a list of ranks gives several results."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.inputs = {}
        self.parameters = []
        self.statements = []
        self.weights = bytearray(struct.pack("<II56x", 0, 2))

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def normal(self, *shape, scale=1):
        return (self.random.standard_normal(shape, np.float32) * scale).astype(np.float16)

    def input(self, array, name=None, is_state=False):
        variable = self._variable(name or f"x{len(self.inputs)}", array.ndim)
        kind = spelt(NAMES[array.dtype.name], array.shape)
        self.inputs[str(variable)] = array
        self.parameters.append(f"{f'state<{kind}>' if is_state else kind} {variable}")
        return variable

    def stored(self, dtype, shape, data):
        self.weights += bytes(-len(self.weights) % 64)
        at = len(self.weights)
        self.weights += struct.pack("<IIQQ40x", 0xDEADBEEF, BLOB_TYPES[dtype], len(data), at + 64)
        self.weights += data
        struct.pack_into("<I", self.weights, 0, struct.unpack_from("<I", self.weights)[0] + 1)
        blob = f'BLOBFILE(path = string("@model_path/w.bin"), offset = uint64({at}))'
        return self._variable(f"{spelt(dtype, shape)}({blob})", len(shape))

    def constant(self, value):
        if isinstance(value, Variable):
            return value
        if isinstance(value, str):
            return f'string("{value}")'
        if isinstance(value, tuple):
            return f"({', '.join(map(self.constant, value))})"
        array = np.asarray(value)
        array = array.astype(
            {"float64": "float16", "int64": "int32"}.get(array.dtype.name, array.dtype)
        )
        dtype = NAMES[array.dtype.name]
        if array.size > LARGEST_INLINE and dtype in BLOB_TYPES:
            return self.stored(dtype, array.shape, array.tobytes())
        elements = str(array.tolist()).lower()
        return self._variable(f"{spelt(dtype, array.shape)}({elements})", array.ndim)

    def __getattr__(self, op):
        def add(of="fp16", rank=None, name=None, **arguments):
            given = {key: value for key, value in arguments.items() if value is not None}
            texts = {key: self.constant(value) for key, value in given.items()}
            ranks = (
                max(getattr(texts.get(key), "rank", 0) for key in "xy") if rank is None else rank
            )
            results = [
                self._variable(name or f"v{len(self.statements)}_{number}", each)
                for number, each in enumerate(ranks if isinstance(ranks, list) else [ranks])
            ]
            declared = ", ".join(f"{spelt(of, '?' * each.rank)} {each}" for each in results)
            listed = ", ".join(f"{key} = {text}" for key, text in texts.items())
            self.statements.append(f"{declared} = {op}({listed})" if results else f"{op}({listed})")
            return results if isinstance(ranks, list) else results[0]

        return add

    def dense(self, x, inputs, outputs):
        return self.linear(x=x, weight=self.normal(outputs, inputs, scale=inputs**-0.5))

    def files(self, *outputs):
        """The first statement is on line 3."""
        body = "".join(f"  {statement};\n" for statement in self.statements)
        head = f"program(1.3) {{\nfunc main<ios18>({', '.join(self.parameters)}) {{\n"
        files = {"model.mil": f"{head}{body}}} -> ({', '.join(outputs)});\n}}\n".encode()}
        return files | ({"w.bin": bytes(self.weights)} if len(self.weights) > 64 else {})

    @staticmethod
    def _variable(text, rank):
        variable = Variable(text)
        variable.rank = rank
        return variable


def transformer(graph, layers, width=64, length=32, words=100):
    """Token ids in, and a vector for each out. Each layer is about 3 MFLOP."""
    ids = graph.input(graph.random.integers(0, words, (1, length), np.int32), "ids")
    x = graph.gather(x=graph.normal(words, width), indices=ids, axis=0, rank=3)
    for _ in range(layers):
        normed = graph.layer_norm(x=x, axes=[-1])
        query, key, value = (graph.dense(normed, width, width) for _ in range(3))
        scores = graph.mul(x=graph.matmul(x=query, y=key, transpose_y=True), y=width**-0.5)
        mixed = graph.matmul(x=graph.softmax(x=scores), y=value)
        x = graph.add(x=x, y=graph.dense(mixed, width, width))
        hidden = graph.gelu(x=graph.dense(graph.layer_norm(x=x, axes=[-1]), width, 4 * width))
        x = graph.add(x=x, y=graph.dense(hidden, 4 * width, width))
    return graph.layer_norm(x=x, axes=[-1], name="y")


def assert_near(found, expected, share=0.01):
    """Within a share of the peak, or the least float16. Infinities must match."""
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(found[~finite], expected[~finite])
    found, expected = found[finite].astype(np.float64), expected[finite].astype(np.float64)
    tolerance = max(share * np.abs(expected).max(initial=0), 2.0**-24)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
