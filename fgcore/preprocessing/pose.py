"""Rotations that stand a shape upright and align its footprint with the axes."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fgcore.system.jit import compile_kernel
from fgcore.system.thread_pool import map_kernel

# Proper rotations that bring each direction to +Z. Row 2 of each is that direction.
UP_ROTATIONS = {
    "x": np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]]),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "z": np.eye(3),
}
UP_ROTATIONS |= {f"-{axis}": np.diag([1.0, -1, -1]) @ rotation for axis, rotation in UP_ROTATIONS.items()}
_HEADINGS = np.arange(-45, 45)
_COSINES = np.cos(np.radians(_HEADINGS)).astype(np.float32)
_SINES = np.sin(np.radians(_HEADINGS)).astype(np.float32)
# A rotation by d degrees divides a bounding rectangle's perimeter by at most cos d + sin d.
_MAX_SHRINKAGES = np.sqrt(2) * np.sin(np.radians(np.arange(45, 91)))
_STORED_HEADING_TOLERANCE = 1.02  # on the perimeter


def find_nearest_direction(vector: ArrayLike) -> str:
    """The key of `UP_ROTATIONS` whose axis direction is nearest to the (3,) `vector`."""
    return max(UP_ROTATIONS, key=lambda direction: UP_ROTATIONS[direction][2] @ np.asarray(vector))


def make_z_rotation(degrees: float) -> np.ndarray:
    cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def make_upright_rotation(vector: ArrayLike) -> np.ndarray:
    """(3, 3) rotation that brings `vector` to +Z: that of its nearest direction, then the smallest tilt."""
    rotation = UP_ROTATIONS[find_nearest_direction(vector)]
    x, y, z = rotation @ np.asarray(vector, np.float64) / np.linalg.norm(np.asarray(vector))
    cross = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
    return (np.eye(3) + cross + cross @ cross / (1 + z)) @ rotation


def estimate_headings(clouds: Sequence[np.ndarray], upright_rotations: Sequence[np.ndarray]) -> list[float]:
    """For each rotated cloud, the smallest rotation about Z, in degrees, that aligns its bounding rectangle.

    The rectangle has the minimum perimeter, because by area an L-shaped footprint ties with its diagonal.
    """
    return map_kernel(_find_heading, _find_headings, list(zip(clouds, upright_rotations, strict=True)))


@compile_kernel()
def _find_headings(jobs: tuple[tuple[np.ndarray, np.ndarray], ...]) -> list[float]:
    return [_find_heading(*job) for job in jobs]


@compile_kernel(fastmath=True)
def _find_heading(points: np.ndarray, rotation: np.ndarray) -> float:
    xs, ys = np.empty(len(points), np.float32), np.empty(len(points), np.float32)
    for row in range(len(points)):
        a, b, c = points[row, 0] - points[0, 0], points[row, 1] - points[0, 1], points[row, 2] - points[0, 2]
        xs[row] = rotation[0, 0] * a + rotation[0, 1] * b + rotation[0, 2] * c
        ys[row] = rotation[1, 0] * a + rotation[1, 1] * b + rotation[1, 2] * c
    best_index, index = -_HEADINGS[0], 0
    min_perimeter = _compute_perimeter(xs, ys, best_index) / _STORED_HEADING_TOLERANCE
    while index < len(_HEADINGS):
        perimeter, step = _compute_perimeter(xs, ys, index), 1
        if perimeter < min_perimeter:
            best_index, min_perimeter = index, perimeter
        while step < len(_MAX_SHRINKAGES) and perimeter > min_perimeter * _MAX_SHRINKAGES[step]:
            step += 1
        index += step
    return float(_HEADINGS[best_index])


@compile_kernel(inline="always")
def _compute_perimeter(xs: np.ndarray, ys: np.ndarray, index: int) -> np.float32:
    """Half the perimeter of the bounding rectangle at `_HEADINGS[index]`."""
    cosine, sine = _COSINES[index], _SINES[index]
    return _compute_extent(xs, ys, cosine, -sine) + _compute_extent(xs, ys, sine, cosine)


@compile_kernel(fastmath=True)
def _compute_extent(
    xs: np.ndarray, ys: np.ndarray, direction_x: np.float32, direction_y: np.float32
) -> np.float32:
    """The extent of the points and the origin along one direction."""
    # Only integer maxima vectorize. Signed bits order positive floats, and unsigned bits negative ones.
    highest, lowest = np.int32(0), np.uint32(0)
    for row in range(len(xs)):
        bits = np.float32(direction_x * xs[row] + direction_y * ys[row]).view(np.int32)
        highest, lowest = np.int32(max(highest, bits)), np.uint32(max(lowest, np.uint32(bits)))
    return np.int32(highest).view(np.float32) - min(np.uint32(lowest).view(np.float32), np.float32(0))
