"""Measuring the up direction of a public data set, since its copies differ."""

from collections import Counter
from contextlib import suppress

import numpy as np

from fgcore.datasets.dataset import Dataset
from fgcore.errors import InputError
from fgcore.shape import Shape

_MAX_TABLES = 24
_MIN_VOTES, _DECISIVE_VOTES = 2, 10
_MIN_AGREEMENT = 0.8
_BIN_COUNT = 8
_MIN_TOP_FRACTION = 0.35  # of the surface, in the outermost bin of one axis
_MIN_LEAD = 1.3  # of that bin over the next fullest outermost bin


def measure_up_direction(dataset: Dataset, default: str = "auto") -> str:
    """Return the direction in which the data set's tables have their top, or "auto" if they disagree.

    `default` is returned if fewer than two tables have a distinct top.
    """
    tables = [sample for sample in dataset.samples if sample.truth == "table"]
    votes: Counter[str] = Counter()
    for index in np.random.default_rng(0).permutation(len(tables))[:_MAX_TABLES]:
        with suppress(InputError):
            if direction := find_top_direction(dataset.load(tables[index])):
                votes[direction] += 1
        if len(votes) == 1 and votes.total() == _DECISIVE_VOTES:
            break
    if votes.total() < _MIN_VOTES:
        return default
    [(direction, count)] = votes.most_common(1)
    return direction if count >= _MIN_AGREEMENT * votes.total() else "auto"


def find_top_direction(shape: Shape) -> str | None:
    """Return the side of the bounding box next to which much of the surface lies, if one side stands out."""
    points, weights = shape.points.astype(np.float64), None
    if shape.faces is not None:
        first, second, third = points[shape.faces.T]
        points = (first + second + third) / 3
        weights = np.linalg.norm(np.cross(second - first, third - first), axis=1)
    fractions = {}
    for axis, values, (low, high) in zip("xyz", points.T, shape.bounds.T, strict=True):
        counts, _ = np.histogram(values.clip(low, high), _BIN_COUNT, (low, high), weights=weights)
        fractions[axis], fractions[f"-{axis}"] = counts[[-1, 0]] / counts.sum()
    best, second_best, *_ = sorted(fractions, key=fractions.__getitem__, reverse=True)
    return best if fractions[best] > max(_MIN_TOP_FRACTION, _MIN_LEAD * fractions[second_best]) else None
