"""Finding the rows of a file that are not part of its shape."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from fgcore.shape import Shape
from fgcore.system.jit import compile_kernel
from fgcore.system.thread_pool import map_kernel

# The largest fraction of the points on one side that can be outliers, and their minimum gap in longest sides.
_FAR_CLUSTER = 0.25, 2.0
_NEAR_CLUSTER = 0.02, 0.2
_BIN_COUNT = 128
_MAX_SPIKE_COUNT = 6  # vertices; a box has eight
_SPIKE_GAP = 2.0
_MAX_SPIKE_FACE_FRACTION = 0.1  # a cone's tip is far from its other vertices too, but it is in many faces
_cleaned_shapes: WeakKeyDictionary[Shape, tuple[Shape, np.ndarray] | None] = WeakKeyDictionary()


def remove_invalid_rows(shape: Shape) -> tuple[Shape, np.ndarray] | None:
    """The shape without the rows that would dominate a sample, and the remaining rows; None if it has none.

    They are a cloud's repeated 0 0 0, which scanners write for no return, or a mesh's faces at a few far
    vertices, which can hold most of its area.
    """
    if shape not in _cleaned_shapes:
        if shape.faces is None:
            rows = _find_rows_with_returns(shape.points)
            _cleaned_shapes[shape] = (
                None if rows is None else (Shape(shape.points[rows], path=shape.path), rows)
            )
        else:
            rows = _find_faces_without_spikes(shape.points, shape.faces)
            _cleaned_shapes[shape] = (
                None if rows is None else (Shape(shape.points, shape.faces[rows], path=shape.path), rows)
            )
    return _cleaned_shapes[shape]


def _find_rows_with_returns(points: np.ndarray) -> np.ndarray | None:
    candidates = (points[:, 0] == 0).nonzero()[0]
    if len(candidates) < 2 or not 1 < len(zeros := candidates[~points[candidates].any(axis=1)]) < len(points):
        return None
    return np.delete(np.arange(len(points)), zeros)


def _find_faces_without_spikes(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray | None:
    used = np.zeros(len(vertices), bool)
    used[faces] = True
    corners = np.ascontiguousarray(vertices if used.all() else vertices[used], np.float64)
    if len(corners) <= 4 * _MAX_SPIKE_COUNT:
        return None
    far = ~compute_inlier_mask(
        corners, _grow_bounds(corners, _sort_columns(corners), _MAX_SPIKE_COUNT, _SPIKE_GAP)
    )
    if not 0 < np.count_nonzero(far) <= _MAX_SPIKE_COUNT:
        return None
    spikes = np.isin(faces, np.flatnonzero(used)[far]).any(axis=1)
    return np.flatnonzero(~spikes) if spikes.mean() <= _MAX_SPIKE_FACE_FRACTION else None


def find_inlier_masks(probe: np.ndarray, points: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Masks of the rows of `probe` and of `points` inside the probe's inlier bounds; None where all are.

    Both are C-contiguous (N, 3) float64, and may be the same array.
    """
    bounds = np.empty((2, 3))
    if _bound_compact_points(probe, bounds):
        return None, None if points is probe else _compute_partial_mask(points, bounds)
    bounds = compute_inlier_bounds(probe)
    return _compute_partial_mask(probe, bounds), _compute_partial_mask(points, bounds)


def screen_clouds(clouds: Sequence[np.ndarray]) -> list[tuple[bool, np.ndarray, np.ndarray]]:
    """For each (N, 3) cloud: whether it is proved to need no cleaning, its float64 copy, and its row indices.

    The clouds are kernel arrays of one dtype. Such a cloud is finite, and has an extent, no outliers and no
    repeated 0 0 0.
    """
    return map_kernel(_screen_cloud, _screen_group, [(points,) for points in clouds])


@compile_kernel()
def _screen_group(jobs: tuple[tuple[np.ndarray], ...]) -> list[tuple[bool, np.ndarray, np.ndarray]]:
    return [_screen_cloud(*job) for job in jobs]


@compile_kernel()
def _screen_cloud(source: np.ndarray) -> tuple[bool, np.ndarray, np.ndarray]:
    points, rows, zero_count = np.empty(source.shape), np.empty(len(source), np.int64), 0
    for row in range(len(source)):
        x, y, z = source[row, 0], source[row, 1], source[row, 2]
        points[row, 0], points[row, 1], points[row, 2], rows[row] = x, y, z, row
        zero_count += (x == 0) & (y == 0) & (z == 0)
    return zero_count < 2 and _bound_compact_points(points, np.empty((2, 3))), points, rows


def _compute_partial_mask(points: np.ndarray, bounds: np.ndarray) -> np.ndarray | None:
    is_inlier = compute_inlier_mask(points, bounds)
    return None if is_inlier.all() else is_inlier


@compile_kernel()
def _bound_compact_points(points: np.ndarray, bounds: np.ndarray) -> bool:
    """If histograms prove that no point is an outlier, fill `bounds` as `compute_inlier_bounds` would.

    That avoids sorting for most shapes. False decides nothing.
    """
    low_x, low_y, low_z = high_x, high_y, high_z = points[0, 0], points[0, 1], points[0, 2]
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        low_x, low_y, low_z = min(low_x, x), min(low_y, y), min(low_z, z)
        high_x, high_y, high_z = max(high_x, x), max(high_y, y), max(high_z, z)
    low, high = (low_x, low_y, low_z), (high_x, high_y, high_z)
    extent = max(high_x - low_x, high_y - low_y, high_z - low_z)
    if not 0 < extent < np.inf:
        return False
    counts, bins_per_unit = np.zeros((3, _BIN_COUNT + 1), np.int32), _BIN_COUNT / extent
    for row in range(len(points)):
        for axis in range(3):
            position = (points[row, axis] - low[axis]) * bins_per_unit
            if not position < _BIN_COUNT + 1:  # NaN
                return False
            counts[axis, np.uintp(np.int64(position))] += 1
    for fraction, gap in (_FAR_CLUSTER, _NEAR_CLUSTER):
        # In bins: the trimmed box's longest side is at least `min_side`, and no point is farther from it
        # than `max_distance`.
        trim_count, min_side, max_distance = int(len(points) * fraction), 0, 0.0
        for axis in range(3):
            low_bin = high_bin = below_count = 0
            for index in range(_BIN_COUNT + 1):
                below_count += counts[axis, index]
                low_bin += below_count <= trim_count
                high_bin += below_count < len(points) - trim_count
            min_side = max(min_side, high_bin - low_bin - 1)
            max_distance = max(max_distance, low_bin + 1, (high[axis] - low[axis]) * bins_per_unit - high_bin)
        if max_distance + 1 > gap * min_side:  # one bin more, for rounding
            return False
    for axis in range(3):
        bounds[0, axis], bounds[1, axis] = (
            low[axis] - _NEAR_CLUSTER[1] * extent,
            high[axis] + _NEAR_CLUSTER[1] * extent,
        )
    return True


def compute_inlier_bounds(points: np.ndarray) -> np.ndarray:
    """(2, 3) box around the (N, 3) `points` that excludes small near clusters and larger far ones."""
    sorted_columns = _sort_columns(points)
    outer_bounds = _grow_bounds(points, sorted_columns, int(len(points) * _FAR_CLUSTER[0]), _FAR_CLUSTER[1])
    # If most points are identical, the bounds have zero extent and give no scale.
    if (outer_bounds[0] < outer_bounds[1]).any() and (
        (sorted_columns[:, 0] < outer_bounds[0]) | (sorted_columns[:, -1] > outer_bounds[1])
    ).any():
        points = points[compute_inlier_mask(points, outer_bounds)]
        sorted_columns = _sort_columns(points)
    return _grow_bounds(points, sorted_columns, int(len(points) * _NEAR_CLUSTER[0]), _NEAR_CLUSTER[1])


def _sort_columns(points: np.ndarray) -> np.ndarray:
    sorted_columns = points.T.copy()
    sorted_columns.sort(axis=1)
    return sorted_columns


def _grow_bounds(points: np.ndarray, sorted_columns: np.ndarray, trim_count: int, gap: float) -> np.ndarray:
    """Start without `trim_count` points on each side, then absorb every point within `gap` longest sides."""
    bounds = np.array([sorted_columns[:, trim_count], sorted_columns[:, -1 - trim_count]])
    _absorb_points(points, bounds, gap)
    return bounds


@compile_kernel()
def _is_within(points: np.ndarray, row: int, box: np.ndarray, margin: float) -> bool:
    inside = True
    for axis in range(3):
        inside &= (box[0, axis] - margin <= points[row, axis]) & (points[row, axis] <= box[1, axis] + margin)
    return inside


@compile_kernel()
def _absorb_points(points: np.ndarray, box: np.ndarray, gap: float) -> None:
    outside_rows = np.empty(len(points), np.int64)
    outside_count = 0
    for row in range(len(points)):
        outside_rows[outside_count] = row
        outside_count += not _is_within(points, row, box, 0.0)
    while True:
        margin = gap * max(box[1, 0] - box[0, 0], box[1, 1] - box[0, 1], box[1, 2] - box[0, 2])
        previous_count, outside_count = outside_count, 0
        for row in outside_rows[:previous_count]:
            if _is_within(points, row, box, margin):
                for axis in range(3):
                    box[0, axis] = min(box[0, axis], points[row, axis])
                    box[1, axis] = max(box[1, axis], points[row, axis])
            else:
                outside_rows[outside_count] = row
                outside_count += 1
        if outside_count == previous_count:
            break
    for axis in range(3):
        box[0, axis] -= margin
        box[1, axis] += margin


@compile_kernel()
def compute_inlier_mask(points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    inside = np.empty(len(points), np.bool_)
    for row in range(len(points)):
        inside[row] = _is_within(points, row, bounds, 0.0)
    return inside
