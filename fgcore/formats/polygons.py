"""Triangulating polygons and triangle strips."""

from typing import Self

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.limits import check_count

_BLOCK_FACES = 100_000
_MAX_CLIPPED_CORNERS = 2000  # ear clipping is quadratic


class Polygons:
    """Faces, collected in batches. `first_index` is the index that the file gives its first vertex."""

    def __init__(self, first_index: int = 0) -> None:
        self.first_index = first_index
        self.batches: list[tuple[np.ndarray, np.ndarray]] = []

    def __bool__(self) -> bool:
        return bool(self.batches)

    def add_faces(self, sizes: np.ndarray | int, corners: np.ndarray) -> Self:
        """Add faces with `sizes` corners each. `corners` is the concatenation of their vertex indices."""
        if corners.size:
            indices = corners.astype(np.int32).ravel()
            if corners.dtype != np.int32 and (is_invalid := indices != corners.ravel()).any():
                raise InputError(f"a face index is out of range: {corners.ravel()[is_invalid][0]:g}")
            if isinstance(sizes, int):
                self.batches.append((np.broadcast_to(sizes, len(indices) // sizes), indices))
            else:
                self.batches.append((sizes.astype(np.int32), indices))
        return self


def check_indices(corners: np.ndarray, vertex_count: int, first_index: int = 0) -> None:
    """Raise InputError if one of the vertex indices `corners` is out of range."""
    for index in (int(corners.min()), int(corners.max())):
        if not 0 <= index - first_index < vertex_count:
            raise InputError(f"a face index is out of range: {index:,} with {vertex_count:,} vertices")


def triangulate_strips(sizes: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Return the (F, 3) triangles of concatenated strips of length `sizes`. Index -1 also ends a strip."""
    corners = np.insert(corners.astype(np.int64), np.cumsum(sizes).astype(np.int64), -1)
    triangles = np.column_stack([corners[:-2], corners[1:-1], corners[2:]])
    offsets = np.arange(len(corners))
    is_reversed = (offsets - np.maximum.accumulate(np.where(corners < 0, offsets, -1)))[:-2] % 2 == 0
    triangles[is_reversed] = triangles[is_reversed, ::-1]
    return triangles[(triangles >= 0).all(axis=1)]


def triangulate(polygons: Polygons, points: np.ndarray) -> np.ndarray | None:
    """Return (F, 3) int32 triangles in face order. Faces with fewer than three corners yield none."""
    triangles = []
    for sizes, corners in polygons.batches:
        check_indices(corners, len(points), polygons.first_index)
        if polygons.first_index:
            corners = corners - polygons.first_index
        if (sizes == 3).all():
            triangles.append(corners.reshape(-1, 3))
            continue
        for start in range(0, len(sizes), _BLOCK_FACES):
            block_sizes = sizes[start : start + _BLOCK_FACES]
            triangles.append(_triangulate_block(block_sizes, corners, points))
            corners = corners[block_sizes.sum() :]
    faces = triangles[0] if len(triangles) == 1 else np.concatenate(triangles)
    check_count(len(faces), "triangles")
    return faces if len(faces) else None


def _triangulate_block(sizes: np.ndarray, corners: np.ndarray, points: np.ndarray) -> np.ndarray:
    triangle_counts = np.maximum(sizes - 2, 0)
    corner_offsets = np.cumsum(sizes) - sizes
    triangle_offsets = np.cumsum(triangle_counts) - triangle_counts
    face_indices = np.repeat(np.arange(len(sizes)), triangle_counts)
    apex = corner_offsets[face_indices]
    second = apex + np.arange(len(face_indices)) - triangle_offsets[face_indices] + 1
    fans = np.column_stack([corners[apex], corners[second], corners[second + 1]])

    # A fan that leaves a concave face has a triangle whose normal opposes the face's.
    a, b, c = points[fans.T].astype(np.float64)
    normals = np.cross(b - a, c - a)
    face_normals = np.column_stack([np.bincount(face_indices, axis, len(sizes)) for axis in normals.T])
    alignment = (normals * face_normals[face_indices]).sum(axis=1)
    is_flipped = alignment < -1e-9 * (face_normals**2).sum(axis=1)[face_indices]
    for face in np.unique(face_indices[is_flipped]):
        if sizes[face] <= _MAX_CLIPPED_CORNERS:
            ring = corners[corner_offsets[face] :][: sizes[face]]
            start = triangle_offsets[face]
            fans[start : start + triangle_counts[face]] = ring[_clip_ears(points[ring], face_normals[face])]
    return fans


def _clip_ears(ring: np.ndarray, normal: np.ndarray) -> np.ndarray:
    axis = int(np.abs(normal).argmax())
    planar = ring[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * ring[:, (axis + 2) % 3].astype(np.float64)
    remaining, triangles, index, failure_count = list(range(len(ring))), [], 0, 0
    while len(remaining) > 3 and failure_count < len(remaining):
        ear = [remaining[(index + step) % len(remaining)] for step in (-1, 0, 1)]
        a, b, c = planar[ear]
        is_inside = (planar != a) & (planar != b) & (planar != c)
        for start, end in ((a, b), (b, c), (c, a)):
            is_inside &= ((planar - start) * (end - start).conjugate()).imag >= 0
        if ((c - a) * (b - a).conjugate()).imag >= 0 and not is_inside[remaining].any():
            triangles.append(ear)
            remaining.remove(ear[1])
            failure_count = 0
        else:
            index, failure_count = index + 1, failure_count + 1
    # A self-intersecting face has no further ears; a fan covers the remainder.
    fan = [[remaining[0], remaining[i], remaining[i + 1]] for i in range(1, len(remaining) - 1)]
    return np.array(triangles + fan)
