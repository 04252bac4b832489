"""Ids and indices come through the converter's 16-bit casts whole. The programs are in the form
that coremltools 9 writes."""

import numpy as np
import pytest
from graphs import Graph

IDS = np.array([1, 32767, 50256, 151001, -40000, 65536], np.int32)
LONG = 70000


def cast(graph, x, dtype):
    return graph.cast(x=x, dtype=dtype, of=dtype)


def gathered_ids(graph):
    short = cast(graph, graph.input(IDS), "int16")
    taken = graph.gather(x=short, indices=[[2], [3], [4]], of="int16", rank=2)
    flat = graph.squeeze(x=cast(graph, taken, "uint16"), of="uint16", rank=1)
    return cast(graph, flat, "int32"), IDS[2:5]


def indices_into_a_long_table(graph):
    table = np.arange(LONG, dtype=np.float32).reshape(-1, 1)
    places = np.array([[40000], [69999]], np.int32)
    short = cast(graph, graph.input(places), "int16")
    return graph.gather_nd(x=graph.input(table), indices=short, of="fp32"), places


def ranked_ids(graph):
    short = cast(graph, graph.input(IDS), "int16")
    values, _ = graph.topk(x=short, k=2, of="int16", rank=[1, 1])
    graph.statements[-1] = graph.statements[-1].replace(", tensor<int16", ", tensor<int32", 1)
    return cast(graph, values, "int32"), [151001, 65536]


def best_places_of_many(graph):
    x = np.zeros(LONG, np.float16)
    x[[69999, 5]] = 2, 1
    _, places = graph.topk(x=graph.input(x), k=2, output_indices_dtype="uint16", rank=[1, 1])
    graph.statements[-1] = graph.statements[-1].replace(", tensor<fp16", ", tensor<uint16", 1)
    return cast(graph, places, "int32"), [69999, 5]


def ids_sliced_as_halves(graph):
    halves = cast(graph, graph.input(IDS.astype(np.float32)), "fp16")
    return cast(graph, graph.slice_by_size(x=halves, begin=[1], size=[3]), "int32"), IDS[1:4]


def sampled_token(graph):
    logits = np.full(LONG, -np.inf, np.float16)
    logits[50257] = 0
    return cast(graph, graph.random_categorical(x=graph.input(logits)), "int32"), [50257]


def wrapping_that_the_author_asked_for(graph):
    return cast(graph, cast(graph, graph.input(IDS), "int16"), "int32"), IDS.astype(np.int16)


CASES = [
    gathered_ids,
    indices_into_a_long_table,
    ranked_ids,
    best_places_of_many,
    ids_sliced_as_halves,
    sampled_token,
    wrapping_that_the_author_asked_for,
]


@pytest.mark.parametrize("case", CASES)
def test_the_value_is_what_the_author_meant(daemon, case):
    graph, session = Graph(), daemon.connect()
    output, expected = case(graph)
    model = session.load(graph.files(output), device="auto")
    np.testing.assert_array_equal(session.run(model, **graph.inputs)[output], expected)
