"""The transform between a file's coordinates and the unit box."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numba import njit

from fgcore.errors import InputError
from fgcore.system.jit import compile_kernel
from fgcore.system.thread_pool import MIN_PARALLEL_ROWS, map_kernel, map_row_ranges

type _Triple = tuple[float, float, float]

_SIGN_BIT = -(2**63)
_MIN_EXTENT = 1e-300


@dataclass(frozen=True, eq=False)
class UnitBoxTransform:
    """unit = rotation · (source − origin) · scale + 0.5"""

    origin: np.ndarray  # (3,) float64 center of the box in the file's coordinates
    rotation: np.ndarray  # (3, 3)
    scale: float

    def to_unit(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) points in the file's coordinates to float32 unit box coordinates."""
        source = np.ascontiguousarray(points, np.float64)
        unit = np.empty(source.shape, np.float32)
        map_row_ranges(
            lambda rows: _transform_points(
                source[rows].reshape(-1), self.origin, self.rotation, self.scale, unit[rows].reshape(-1)
            ),
            len(source),
        )
        return unit

    def to_source(self, points: np.ndarray) -> np.ndarray:
        """(N, 3) unit box coordinates to float64 points in the file's coordinates."""
        return (np.asarray(points, np.float64) - 0.5) / self.scale @ self.rotation + self.origin

    @property
    def matrix(self) -> np.ndarray:
        """(4, 4) from source to unit coordinates."""
        matrix = np.eye(4)
        matrix[:3, :3] = self.rotation * self.scale
        matrix[:3, 3] = 0.5 - matrix[:3, :3] @ self.origin
        return matrix


def fit_frame(points: np.ndarray, rotation: np.ndarray) -> UnitBoxTransform:
    """The transform that centers the rotated (N, 3) float64 `points` in the unit box, at a uniform scale."""
    # Measured from the first point, so that survey coordinates keep their precision.
    origin = points[0].astype(np.float64)
    reaches = map_row_ranges(lambda rows: _measure_reach(points[rows].ravel(), origin, rotation), len(points))
    scale = _move_to_center(origin, reduce(np.maximum, reaches), rotation)
    return _make_frame(origin, rotation, scale, len(points))


def normalize_clouds(
    clouds: Sequence[np.ndarray], rotations: Sequence[np.ndarray]
) -> list[tuple[UnitBoxTransform, np.ndarray]]:
    """Each cloud's `fit_frame`, and its points in the unit box. The clouds are float64 kernel arrays."""
    jobs = list(zip(clouds, rotations, strict=True))
    if any(len(points) >= MIN_PARALLEL_ROWS for points in clouds):
        return [(frame := fit_frame(points, rotation), frame.to_unit(points)) for points, rotation in jobs]
    results = map_kernel(_normalize_cloud, _normalize_group, jobs)
    return [
        (_make_frame(origin, rotation, scale, len(unit)), unit)
        for (origin, scale, unit), rotation in zip(results, rotations, strict=True)
    ]


def _make_frame(origin: np.ndarray, rotation: np.ndarray, scale: float, point_count: int) -> UnitBoxTransform:
    if math.isnan(scale):
        raise InputError(f"the {point_count:,} points are not all finite, or their extent overflows float64")
    return UnitBoxTransform(origin, rotation, scale)


@compile_kernel()
def _normalize_group(
    jobs: tuple[tuple[np.ndarray, np.ndarray], ...],
) -> list[tuple[np.ndarray, float, np.ndarray]]:
    return [_normalize_cloud(*job) for job in jobs]


@compile_kernel()
def _normalize_cloud(points: np.ndarray, rotation: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    origin, coordinates, unit = points[0].copy(), points.reshape(-1), np.empty(points.shape, np.float32)
    scale = _move_to_center(origin, _measure_reach(coordinates, origin, rotation), rotation)
    _transform_points(coordinates, origin, rotation, scale, unit.reshape(-1))
    return origin, scale, unit


@compile_kernel()
def _measure_reach(coordinates: np.ndarray, origin: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """(2, 3) how far the rotated points reach below and above `origin` on each axis. NaN is kept."""
    center = origin[0], origin[1], origin[2]
    u_axis, v_axis, w_axis = (
        _get_row(rotation, 0, 1.0),
        _get_row(rotation, 1, 1.0),
        _get_row(rotation, 2, 1.0),
    )
    # Only integer maxima vectorize. Bits order positive floats as their values do, with NaN above all.
    below_u = below_v = below_w = above_u = above_v = above_w = np.int64(0)
    for row in range(len(coordinates) // 3):
        offset = _get_offset(coordinates, row, center)
        u = np.float64(_dot(u_axis, offset)).view(np.int64)
        v = np.float64(_dot(v_axis, offset)).view(np.int64)
        w = np.float64(_dot(w_axis, offset)).view(np.int64)
        below_u, above_u = max(below_u, u ^ _SIGN_BIT), max(above_u, u)
        below_v, above_v = max(below_v, v ^ _SIGN_BIT), max(above_v, v)
        below_w, above_w = max(below_w, w ^ _SIGN_BIT), max(above_w, w)
    bits = np.empty((2, 3), np.int64)
    bits[0, 0], bits[0, 1], bits[0, 2] = below_u, below_v, below_w
    bits[1, 0], bits[1, 1], bits[1, 2] = above_u, above_v, above_w
    return bits.view(np.float64)


@compile_kernel(nogil=False)
def _move_to_center(origin: np.ndarray, reach: np.ndarray, rotation: np.ndarray) -> float:
    """Move `origin` to the center of the box of `reach`, and return that box's scale, or NaN."""
    extent = 0.0
    for rotated_axis in range(3):
        extent = np.maximum(extent, reach[0, rotated_axis] + reach[1, rotated_axis])
        for axis in range(3):
            origin[axis] += (
                rotation[rotated_axis, axis] * (reach[1, rotated_axis] - reach[0, rotated_axis]) / 2
            )
    if not extent < np.inf:
        return np.nan
    return 1 / extent if extent > _MIN_EXTENT else 1.0


@compile_kernel()
def _transform_points(
    coordinates: np.ndarray, origin: np.ndarray, rotation: np.ndarray, scale: float, unit: np.ndarray
) -> None:
    center = origin[0], origin[1], origin[2]
    u_axis, v_axis, w_axis = (
        _get_row(rotation, 0, scale),
        _get_row(rotation, 1, scale),
        _get_row(rotation, 2, scale),
    )
    for row in range(len(coordinates) // 3):
        offset = _get_offset(coordinates, row, center)
        unit[np.uintp(3 * row)] = _dot(u_axis, offset) + 0.5
        unit[np.uintp(3 * row + 1)] = _dot(v_axis, offset) + 0.5
        unit[np.uintp(3 * row + 2)] = _dot(w_axis, offset) + 0.5


@njit
def _get_row(matrix: np.ndarray, row: int, scale: float) -> _Triple:
    return matrix[row, 0] * scale, matrix[row, 1] * scale, matrix[row, 2] * scale


@njit(inline="always")
def _get_offset(coordinates: np.ndarray, row: int, origin: _Triple) -> _Triple:
    x, y, z = (
        coordinates[np.uintp(3 * row)],
        coordinates[np.uintp(3 * row + 1)],
        coordinates[np.uintp(3 * row + 2)],
    )
    return x - origin[0], y - origin[1], z - origin[2]


@njit
def _dot(first: _Triple, second: _Triple) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]
