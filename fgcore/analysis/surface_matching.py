"""Compiled kernels that decide whether two point sets were drawn from one surface."""

from typing import NamedTuple

import numpy as np

from fgcore.system.jit import compile_kernel

FREQUENCIES = (0, 1, 3, 6, 10)  # in half periods across the unit box
_COORDINATE_SCALE = 2**16 - 1
_CELL_SHIFT, _CELLS_PER_SIDE = 11, 32
_SPACING_TOLERANCE = 2.2  # three standard errors of the spacing ratio, times the root of the point count
_REJECTION_TOLERANCE = 4.0  # the same for a partial mean, at over seven standard errors
_MIN_QUERIES = 32
_QUERY_STRIDE = 104_729  # a prime above any point count, so that its multiples visit every point once


class SortedCloud(NamedTuple):
    points: np.ndarray  # (N, 3) uint16 unit-box coordinates, sorted by grid cell
    spacing: float  # mean distance from a point to its nearest neighbor, in the units of `points`


def compute_moments(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the (125,) float32 cosine moments of (N, 3) unit-box points, and their summed variance."""
    cosines = np.cos(np.ascontiguousarray(points.T, np.float32) * np.float32(np.pi))
    moments, mean_square = _sum_moments(cosines)
    return moments, (mean_square - float(moments @ moments)) / len(points)


def quantize_points(points: np.ndarray) -> np.ndarray:
    """Convert (N, 3) unit-box points to uint16."""
    return np.rint(points.clip(0, 1) * _COORDINATE_SCALE).astype(np.uint16, order="C")


def sort_cloud(quantized_points: np.ndarray) -> SortedCloud:
    """Prepare (N, 3) points from `quantize_points`, with 2 <= N < 65,536, for `have_same_surface`."""
    points = _sort_by_cell(quantized_points)
    return SortedCloud(points, _compute_mean_distance(points, points, True, np.inf))


def have_same_surface(first: SortedCloud, second: SortedCloud) -> bool:
    """Return whether each cloud's points lie as near to the other cloud as that cloud's do to each other."""
    tolerance = 1 + _SPACING_TOLERANCE / np.sqrt(min(len(first.points), len(second.points)))
    return all(
        _compute_mean_distance(queries.points, cloud.points, False, cloud.spacing * tolerance)
        <= cloud.spacing * tolerance
        for queries, cloud in ((first, second), (second, first))
    )


@compile_kernel(fastmath=True)
def _sum_moments(cosines: np.ndarray) -> tuple[np.ndarray, float]:
    """Moments and mean squared basis norm from (3, N) values of cos(pi * coordinate)."""
    count = cosines.shape[1]
    basis, norms = np.empty((3, 5, count), np.float32), np.ones(count, np.float32)
    one, two = np.float32(1), np.float32(2)
    for axis in range(3):
        for row in range(count):
            # cos(a + b) = 2 cos(a) cos(b) - cos(a - b) gives the other FREQUENCIES.
            cos1 = cosines[axis, row]
            cos2 = two * cos1 * cos1 - one
            cos3 = two * cos2 * cos1 - cos1
            cos5 = two * cos3 * cos2 - cos1
            cos6, cos10 = two * cos3 * cos3 - one, two * cos5 * cos5 - one
            basis[axis, 0, row], basis[axis, 1, row], basis[axis, 2, row] = one, cos1, cos3
            basis[axis, 3, row], basis[axis, 4, row] = cos6, cos10
            norms[row] *= one + cos1 * cos1 + cos3 * cos3 + cos6 * cos6 + cos10 * cos10
    moments = np.empty(125, np.float32)
    for index in range(125):
        xs, ys, zs = basis[0, index // 25], basis[1, index // 5 % 5], basis[2, index % 5]
        total = np.float32(0)
        for row in range(count):
            total += xs[row] * ys[row] * zs[row]
        moments[index] = total / count
    return moments, float(norms.mean())


@compile_kernel(inline="always")
def _get_cell(points: np.ndarray, row: int) -> int:
    x, y = np.int64(points[row, 0]) >> _CELL_SHIFT, np.int64(points[row, 1]) >> _CELL_SHIFT
    return int((x * _CELLS_PER_SIDE + y) * _CELLS_PER_SIDE + (np.int64(points[row, 2]) >> _CELL_SHIFT))


@compile_kernel()
def _compute_cell_offsets(points: np.ndarray) -> np.ndarray:
    """The first row of each cell once `points` are sorted by cell, followed by the point count."""
    offsets = np.zeros(_CELLS_PER_SIDE**3 + 1, np.uint16)
    for row in range(len(points)):
        offsets[_get_cell(points, row) + 1] += 1
    total = 0
    for cell in range(len(offsets)):
        total += offsets[cell]
        offsets[cell] = total
    return offsets


@compile_kernel()
def _sort_by_cell(points: np.ndarray) -> np.ndarray:
    offsets, result = _compute_cell_offsets(points), np.empty_like(points)
    for row in range(len(points)):
        cell = _get_cell(points, row)
        for axis in range(3):
            result[offsets[cell], axis] = points[row, axis]
        offsets[cell] += 1
    return result


@compile_kernel(inline="always")
def _get_cell_range(coordinate: np.int64, radius: int) -> tuple[int, int]:
    low, high = max(int(coordinate) - radius, 0), min(int(coordinate) + radius, _COORDINATE_SCALE)
    return low >> _CELL_SHIFT, (high >> _CELL_SHIFT) + 1


@compile_kernel()
def _compute_mean_distance(queries: np.ndarray, points: np.ndarray, skip_self: bool, limit: float) -> float:
    """Mean distance from `queries` to the nearest sorted point; infinity once clearly over `limit`."""
    offsets, total = _compute_cell_offsets(points), 0.0
    stride, query = _QUERY_STRIDE % len(queries), 0
    for done in range(1, len(queries) + 1):
        x, y, z = np.int64(queries[query, 0]), np.int64(queries[query, 1]), np.int64(queries[query, 2])
        radius, nearest = 1 << (_CELL_SHIFT - 1), 1 << 62  # squared distance
        while True:
            x_range, y_range = _get_cell_range(x, radius), _get_cell_range(y, radius)
            z_start, z_stop = _get_cell_range(z, radius)
            for cell_x in range(x_range[0], x_range[1]):
                for cell_y in range(y_range[0], y_range[1]):
                    column = (cell_x * _CELLS_PER_SIDE + cell_y) * _CELLS_PER_SIDE
                    for row in range(offsets[column + z_start], offsets[column + z_stop]):
                        dx, dy = np.int64(points[row, 0]) - x, np.int64(points[row, 1]) - y
                        dz = np.int64(points[row, 2]) - z
                        if not (skip_self and row == query):
                            nearest = min(nearest, int(dx * dx + dy * dy + dz * dz))
            if nearest <= radius * radius or radius > _COORDINATE_SCALE:
                break
            radius = min(2 * radius, int(np.sqrt(nearest)) + 1)
        total += np.sqrt(nearest)
        if done % _MIN_QUERIES == 0 and total > limit * (done + _REJECTION_TOLERANCE * np.sqrt(done)):
            return np.inf
        # An unbiased partial mean needs scattered queries; without a limit, cell order is quicker.
        query += stride if limit < np.inf else 1
        query -= len(queries) * (query >= len(queries))
    return total / len(queries)
