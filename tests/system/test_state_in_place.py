"""A state that is changed in slices is changed where it lies, on the CPU."""

import numpy as np
import pytest
from binding import import_aneb
from numpy.testing import assert_array_equal
from programs import tensor

aneb = import_aneb()
pytestmark = pytest.mark.cpu_only

SHAPE = (4, 8)
KIND = tensor(SHAPE)
ONES = np.ones(SHAPE, np.float16)


def program(first_source, second_source):
    """Each state becomes its source, with the first row of x in its own row."""
    updates = "".join(
        f"""{KIND} next_{name} = slice_update(x = old_{source}, update = row,
            begin = tensor<int32, [2]>([{row}, 0]), end = tensor<int32, [2]>([{row + 1}, 8]));
        write_state(data = next_{name}, input = {name});"""
        for row, (name, source) in enumerate([("a", first_source), ("b", second_source)])
    )
    return f"""program(1.3) {{ func main<ios18>({KIND} x, state<{KIND}> a, state<{KIND}> b) {{
        {KIND} old_a = read_state(input = a);
        {KIND} old_b = read_state(input = b);
        {tensor((1, 8))} row = slice_by_size(x = x, begin = tensor<int32, [2]>([0, 0]),
            size = tensor<int32, [2]>([1, 8]));
        {KIND} y = add(x = old_a, y = old_b);
        {updates}
    }} -> (y); }}"""


@pytest.mark.parametrize(("sources", "copies"), [("ab", False), ("ba", True), ("aa", True)])
def test_only_a_state_made_from_itself_goes_without_a_copy(daemon, sources, copies):
    client = aneb.connect()
    model = client.load(program(*sources), "cpu")
    surfaces = {name: model.surface(name) for name in "xaby"}
    starts = {"x": 7, "a": 1, "b": 2}
    for name, number in starts.items():
        with surfaces[name].view() as array:
            array[...] = number
    plan = client.plan((model, surfaces))
    assert plan.step_copies == [copies]
    plan.run()
    assert_array_equal(surfaces["y"].read(), 3 * ONES)
    for row, (name, source) in enumerate(zip("ab", sources)):
        expected = starts[source] * ONES
        expected[row] = 7
        assert_array_equal(surfaces[name].read(), expected)
