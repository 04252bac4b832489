"""Non-maximum suppression as Core ML's format describes it, without aneb's code."""

import numpy as np


def overlap(first, second):
    """Intersection over union, of boxes that are each a centre and a size."""
    low = np.maximum(first[:2] - first[2:] / 2, second[:2] - second[2:] / 2)
    high = np.minimum(first[:2] + first[2:] / 2, second[:2] + second[2:] / 2)
    shared = np.prod(np.maximum(high - low, 0))
    return shared / (np.prod(first[2:]) + np.prod(second[2:]) - shared)


def suppress(boxes, scores, most_overlap, least_confidence, per_class=False):
    """The numbers of the boxes that stay, the most confident first."""
    best, classes = scores.max(axis=1), scores.argmax(axis=1)
    waiting = [box for box in np.argsort(-best, kind="stable") if best[box] >= least_confidence]
    kept = []
    while waiting:
        top = waiting.pop(0)
        kept.append(top)
        waiting = [
            box
            for box in waiting
            if (per_class and classes[box] != classes[top])
            or overlap(boxes[box], boxes[top]) <= most_overlap
        ]
    return kept
