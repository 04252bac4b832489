"""Shapes that depend on values. NumPy gives what is expected."""

import numpy as np
import pytest
from binding import import_aneb
from graphs import Graph, assert_near
from programs import save, text
from wire import port_of

aneb = import_aneb()
pytestmark = pytest.mark.filterwarnings("ignore:running on the CPU")


@pytest.fixture
def load(daemon, home, device):
    wanted = "auto" if device == "ane" else "cpu"
    with aneb.connect(start=False) as client:
        yield lambda files: client.load(save(files, home / "model"), wanted)


def rows_above(graph, x, level):
    """x[x[:, 0] > level], as the converter writes it, and the rows' places."""
    first = graph.slice_by_size(x=x, begin=[0, 0], size=[-1, 1])
    mask = graph.greater(x=graph.squeeze(x=first, axes=[1], rank=1), y=level, of="bool")
    places = graph.non_zero(x=mask, of="int32", rank=2, name="places")
    return graph.gather_nd(x=x, indices=places, name="rows"), places


def test_an_output_has_the_length_that_the_values_give_it(load):
    graph = Graph()
    x = graph.normal(9, 3)
    model = load(graph.files(*rows_above(graph, graph.input(x), graph.input(x[0, :1], "level"))))
    for level in (-9, 0, 9, 0.5):
        found = model(x0=x, level=[level])
        assert list(found) == ["rows", "places"]
        np.testing.assert_array_equal(found["rows"], x[x[:, 0] > level], strict=True)
        np.testing.assert_array_equal(found["places"], np.argwhere(x[:, 0] > level))


def test_the_port_has_the_largest_shape_and_nothing_of_an_earlier_eval(daemon):
    graph, session = Graph(), daemon.connect()
    x = np.array([[1, 2], [-3, 4], [5, 6]], np.float16)
    model = session.load(graph.files(rows_above(graph, graph.input(x), 0.0)[0]), device="auto")
    port = port_of(model, "rows")
    assert (list(port.shape), port.shape_port) == ([3, 2], "rows_shape")
    assert session.run(model, x0=abs(x))["rows_shape"].tolist() == [3, 2]
    found = session.run(model, x0=x)
    assert found["rows"].tolist() == [[1, 2], [5, 6], [0, 0]]
    assert found["rows_shape"].tolist() == [2, 2]


def test_a_masked_assignment_has_fixed_ports_and_leaves_the_rest_to_the_ane(load, device):
    graph = Graph()
    x, weights = graph.normal(64, 128), graph.normal(128, 128, scale=0.1)
    given = graph.input(x)
    rows, places = rows_above(graph, given, 0.0)
    updates = graph.linear(x=rows, weight=weights)
    data = graph.scatter_nd(data=given, indices=places, updates=updates, mode="update", rank=2)
    model = load(graph.files(graph.linear(x=data, weight=weights, name="y")))
    assert list(model.outputs) == ["y"]
    assert model.parts[-1]["device"] == device
    expected = np.where(x[:, :1] > 0, x.astype(float) @ weights.T, x) @ weights.T.astype(float)
    assert_near(model(x0=x)["y"], expected.astype(np.float16))


def test_slices_take_computed_bounds_on_any_axes(load):
    graph = Graph()
    x = graph.normal(5, 6)
    begin, end = (graph.input(np.zeros(2, np.int32), name) for name in ("begin", "end"))
    box = graph.slice_by_index(x=graph.input(x, "x"), begin=begin, end=end)
    model = load(graph.files(graph.transpose(x=box, perm=[1, 0], name="y")))
    assert model.outputs["y"].shape == (6, 5)
    for top, left, bottom, right in graph.random.integers(-7, 8, (30, 4)):
        found = model(x=x, begin=[top, left], end=[bottom, right])["y"]
        np.testing.assert_array_equal(found, x[top:bottom, left:right].T, strict=True)


def filled(inputs="", statements=(), output="y"):
    first = "tensor<fp32, [?, ?]> y = fill(shape = sizes, value = fp32(2))"
    source = text(f"tensor<int32, [2]> sizes{inputs}", [first, *statements], output)
    return {"model.mil": source.encode()}


@pytest.mark.cpu_only
def test_memory_is_bounded_and_a_failure_spoils_only_its_own_eval(load):
    model = load(filled())
    past = {"`y` .*room for 4194304": [2049, 2048], "y = fill.*past the limit": [30000, 30000]}
    for cause, sizes in past.items():
        with pytest.raises(aneb.Error, match=cause) as caught:
            model(sizes=sizes)
        assert caught.value.code == "limit"
    with pytest.raises(aneb.InvalidArgument, match=r"y = fill.*would have size -1"):
        model(sizes=[-1, 2])
    assert model(sizes=[2, 3])["y"].tolist() == [[2, 2, 2], [2, 2, 2]]


LOOP = """int32 n, tensor<fp32, [?, ?]> z = while_loop(loop_vars = (turns, y))
    (int32 i, tensor<fp32, [?, ?]> a) { bool more = not_equal(x = i, y = int32(0)); } -> (more)
    (int32 j, tensor<fp32, [?, ?]> b) {
      int32 k = sub(x = j, y = int32(1));
      tensor<fp32, [?, ?]> c = concat(values = (b, y), axis = int32(0));
    } -> (k, c)"""
BRANCH = """tensor<fp32, [?, ?]> w = cond(pred = flag)
    { tensor<fp32, [?, ?]> p = square(x = z); } -> (p)
    { tensor<fp32, [?, ?]> q = transpose(x = z, perm = tensor<int32, [2]>([1, 0])); } -> (q)"""


@pytest.mark.cpu_only
def test_loops_and_branches_take_such_shapes(load):
    model = load(filled(", int32 turns, bool flag", [LOOP, BRANCH], "w"))
    assert model(sizes=[1, 2], turns=2, flag=True)["w"].tolist() == [[4, 4]] * 3
    assert model(sizes=[1, 2], turns=0, flag=False)["w"].tolist() == [[2], [2]]


@pytest.mark.cpu_only
def test_a_flexible_model_can_have_such_an_output(load):
    source = text("tensor<fp32, [?]> x", ["tensor<int32, [?, 1]> y = non_zero(x = x)"], "y")
    model = load({"model.mil": source.encode()})
    assert model(x=[0, 1, 2])["y"].tolist() == [[1], [2]]
    assert model(x=[3, 0, 0, 0, 4])["y"].tolist() == [[0], [4]]


def test_unseeded_noise_is_new_in_each_eval_of_a_split_model(load, device):
    graph = Graph()
    noise = graph.random_normal(shape=[64, 128], mean=0.0, stddev=1.0, rank=2)
    x = graph.add(x=graph.input(graph.normal(64, 128)), y=noise)
    model = load(graph.files(graph.dense(x, 128, 128)))
    assert model.device == device
    (first,), (second,) = (model(graph.inputs).values() for _ in range(2))
    assert 1.3 < np.std(first - second) < 1.55


@pytest.mark.cpu_only
def test_the_command_line_gives_the_true_shape(daemon, home):
    model = save(filled(), home / "model")
    np.save(home / "sizes.npy", [3, 2])
    report = daemon.aneb_json("run", model, f"-isizes={home}/sizes.npy", "-o", home / "out")
    assert [(each["name"], each["shape"]) for each in report["outputs"]] == [("y", [3, 2])]
    assert np.load(home / "out/y.npy").tolist() == [[2, 2]] * 3
