"""A detector: a pipeline of a network and a suppression stage."""

import interface_writer as iw
import numpy as np
import package_writer as pw
import pytest
from binding import import_aneb
from numpy.testing import assert_array_equal
from suppression import suppress

aneb = import_aneb()

BOXES, CLASSES, FEATURES = 64, 3, 2048
_random = np.random.default_rng(5)
# Sizes are odd sixty-fourths, and best scores differ, so float16 holds them all and nothing ties.
CANDIDATES = np.hstack(
    [
        _random.integers(16, 48, (BOXES, 2)) / 64,
        _random.integers(4, 12, (BOXES, 2)) / 32 + 1 / 64,
        _random.permutation(BOXES * CLASSES).reshape(BOXES, CLASSES) / 256,
    ]
)
FEATURE_ROWS = np.pad(CANDIDATES, [(0, 0), (0, FEATURES - CANDIDATES.shape[1])])


def detector(home, rows=(0, -1), opset="CoreML8", per_class=False):
    """Its network picks the candidates out of its input, with enough work for the ANE."""
    widths = {"boxes": 4, "scores": CLASSES}
    picks = {"boxes": np.eye(4, FEATURES), "scores": np.eye(CLASSES, FEATURES, 4)}
    operations = [
        pw.operation(
            "linear",
            {name: pw.tensor_type(pw.FP16, [BOXES, widths[name]])},
            x="x",
            weight=pw.dense(pw.FP16, pick.shape, pick.astype("<f2").tobytes()),
        )
        for name, pick in picks.items()
    ]
    function = pw.function(
        {"x": pw.tensor_type(pw.FP16, FEATURE_ROWS.shape)}, operations, picks, opset
    )
    fixed = isinstance(rows, int)
    outputs = {
        "confidence": iw.array([rows, CLASSES]) if fixed else iw.array(ranges=[rows, (3, 3)]),
        "coordinates": iw.array(dtype=iw.FLOAT64),
    }
    last = iw.description(dict.fromkeys(widths, iw.array()), outputs)
    whole = iw.description({"x": iw.array(), "overlap": iw.REAL, "least": iw.REAL}, outputs)
    model = iw.pipeline(
        whole,
        iw.program(iw.description({"x": iw.array()}, dict.fromkeys(picks, iw.array())), function),
        iw.suppression(last, 0.3, 0.6, per_class, ["cat", "dog", "eel"]),
    )
    return pw.write_package(home / "detector.mlpackage", model)


def expected(overlap=0.3, least=0.6, per_class=False):
    return CANDIDATES[suppress(CANDIDATES[:, :4], CANDIDATES[:, 4:], overlap, least, per_class)]


def detect(model, **thresholds):
    outputs = model.predict({"x": FEATURE_ROWS, **thresholds})
    assert list(outputs) == ["confidence", "coordinates"]
    assert (outputs["confidence"].dtype, outputs["coordinates"].dtype) == (np.float32, np.float64)
    return np.hstack([outputs["coordinates"], outputs["confidence"]])


@pytest.mark.parametrize(("opset", "per_class"), [("CoreML5", False), ("CoreML8", True)])
def test_a_detector_gives_the_references_boxes(daemon, home, device, opset, per_class):
    path = detector(home, opset=opset, per_class=per_class)
    model = aneb.load(path, "auto" if device == "ane" else device)
    assert [part["device"] for part in model.parts] == {"cpu": ["cpu"], "ane": ["ane", "cpu"]}[
        device
    ]
    assert model.interface["labels"] == ["cat", "dog", "eel"]
    counts = []
    for thresholds in {}, {"overlap": 0.05}, {"overlap": 1, "least": 0}, {"least": 0.9}:
        boxes = expected(**thresholds, per_class=per_class)
        assert_array_equal(detect(model, **thresholds), boxes)
        counts.append(len(boxes))
    assert BOXES == counts[2] > counts[0] > counts[1] > counts[3] == 0
    np.save(home / "x.npy", FEATURE_ROWS)
    daemon.aneb("run", path, "-i", f"x={home}/x.npy", "-o", home)
    assert_array_equal(np.load(home / "coordinates.npy"), expected(per_class=per_class)[:, :4])


@pytest.mark.cpu_only
@pytest.mark.parametrize("rows", [5, 100, (2, 6), (70, -1)])
def test_the_outputs_shapes_bound_the_boxes_and_pad_them_with_zeros(daemon, home, rows):
    low, high = (rows, rows) if isinstance(rows, int) else rows
    model = aneb.load(detector(home, rows))
    for least in 0.6, 0.735, 0.9:
        boxes = expected(least=least)[: high if high > 0 else None]
        padded = np.pad(boxes, [(0, max(low - len(boxes), 0)), (0, 0)])
        assert_array_equal(detect(model, least=least), padded)
