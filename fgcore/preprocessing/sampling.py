"""Seeded sampling of input points. A larger sample always starts with the smaller one."""

from weakref import WeakKeyDictionary

import numpy as np

from fgcore.errors import InputError
from fgcore.shape import Shape
from fgcore.system.jit import as_kernel_array, compile_kernel

_GOLDEN_RATIO_CONJUGATE = 0.6180339887498949
_cumulative_areas: WeakKeyDictionary[Shape, np.ndarray] = WeakKeyDictionary()


def sample_points(shape: Shape, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) float64 points and their source rows: points of a cloud, or faces of a mesh sampled by area."""
    if shape.faces is None:
        total = len(shape.points)
        if count >= total:
            return as_kernel_array(shape.points, np.float64), np.arange(total)
        rows = _sample_rows(total, count, seed)
        return shape.points.take(rows, axis=0).astype(np.float64, copy=False), rows
    # One layout and type, so that the kernels compile once.
    vertices = np.ascontiguousarray(shape.points, np.float64)
    faces = np.ascontiguousarray(shape.faces, np.int32)
    if (areas := _cumulative_areas.get(shape)) is None:
        areas = _cumulative_areas[shape] = _compute_cumulative_areas(vertices, faces)
    if not (len(areas) and 0 < areas[-1] < np.inf):
        raise InputError(
            f"{shape.path or 'the mesh'}: its {len(faces):,} faces have no area, or no finite one"
        )
    return _sample_surface(vertices, faces, areas, count, seed)


@compile_kernel()
def _hash_counter(seed: int, counter: int | np.int64) -> np.uint64:
    """SplitMix64: the same bits on every platform and library version."""
    bits = (np.uint64(seed) << np.uint64(32)) + np.uint64(counter) + np.uint64(1)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compile_kernel()
def sample_uniform(seed: int, counter: int) -> float:
    """The `counter`-th number in [0, 1) of the stream `seed`."""
    return float(_hash_counter(seed, counter) >> np.uint64(11)) / 2.0**53


@compile_kernel()
def _sample_rows(total: int, count: int, seed: int) -> np.ndarray:
    """A prefix of a Feistel permutation of range(total). Its cost is independent of `total`."""
    half_bits = 1
    while 1 << (2 * half_bits) < total:
        half_bits += 1
    mask = (1 << half_bits) - 1
    rows = np.empty(count, np.int64)
    row_count = position = 0
    while row_count < count:
        left, right = np.int64(position >> half_bits), np.int64(position & mask)
        for round_index in range(4):
            left, right = (
                right,
                left ^ np.int64(_hash_counter(seed, right * 4 + round_index) & np.uint64(mask)),
            )
        rows[row_count] = left << half_bits | right
        row_count += rows[row_count] < total
        position += 1
    return rows


@compile_kernel()
def _compute_cumulative_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    areas = np.empty(len(faces))
    total = 0.0
    for face in range(len(faces)):
        a, b, c = vertices[faces[face, 0]], vertices[faces[face, 1]], vertices[faces[face, 2]]
        ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
        total += np.sqrt((uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2)
        areas[face] = total
    return areas


@compile_kernel()
def _sample_surface(
    vertices: np.ndarray, faces: np.ndarray, areas: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    points = np.empty((count, 3))
    rows = np.empty(count, np.int64)
    start = sample_uniform(seed, 0)
    for point in range(count):
        # Golden-ratio steps keep each face's count proportional to its area in every prefix.
        target = (start + point * _GOLDEN_RATIO_CONJUGATE) % 1.0 * areas[-1]
        face, last = 0, len(areas) - 1
        while face < last:
            middle = (face + last) // 2
            if areas[middle] > target:
                last = middle
            else:
                face = middle + 1
        u, v = sample_uniform(seed, 2 * point + 1), sample_uniform(seed, 2 * point + 2)
        if u + v > 1:
            u, v = 1 - u, 1 - v
        a, b, c = vertices[faces[face, 0]], vertices[faces[face, 1]], vertices[faces[face, 2]]
        for axis in range(3):
            points[point, axis] = a[axis] + u * (b[axis] - a[axis]) + v * (c[axis] - a[axis])
        rows[point] = face
    return points, rows
