"""Flattening the transformed mesh instances of a scene into one Shape."""

from dataclasses import dataclass

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.limits import check_count
from fgcore.formats.polygons import Polygons, check_indices
from fgcore.formats.shape_builder import build_shape
from fgcore.shape import Shape


@dataclass(frozen=True)
class Primitive:
    """Triangles or points in their local coordinate frame."""

    points: np.ndarray  # (N, 3)
    faces: np.ndarray | None = None  # (F, 3)
    colors: np.ndarray | None = None  # (N, 3) uint8
    normals: np.ndarray | None = None  # (N, 3)


def make_rotation_matrices(quaternions: np.ndarray) -> np.ndarray:
    """Convert (..., 4) quaternions (x, y, z, w) to (..., 3, 3) matrices. Zero gives the identity."""
    norms = np.linalg.norm(quaternions, axis=-1, keepdims=True)
    x, y, z, w = np.moveaxis(quaternions / np.where(norms > 0, norms, 1), -1, 0)
    matrices = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]
    return np.moveaxis(np.array(matrices), (0, 1), (-2, -1))


def compute_normal_matrices(linear: np.ndarray) -> np.ndarray:
    """Return the inverse transposes of (K, 3, 3) matrices, up to a positive factor. They may be singular."""
    cofactors = np.cross(linear[:, [1, 2, 0]], linear[:, [2, 0, 1]])
    return np.where(np.linalg.det(linear)[:, None, None] < 0, -cofactors, cofactors)


class SceneBuilder:
    """Collects primitives with their transforms. Limits are checked before any instance is expanded."""

    def __init__(self) -> None:
        self._instances: list[tuple[Primitive, np.ndarray]] = []
        self._vertex_count = self._face_count = 0

    def add_instances(self, primitive: Primitive, transforms: np.ndarray) -> None:
        """Add a copy of `primitive` for each (4, 4) local-to-world matrix in `transforms`."""
        transforms = np.asarray(transforms, np.float64).reshape(-1, 4, 4)
        if len(primitive.points) == 0 or len(transforms) == 0:
            return
        if primitive.faces is not None and len(primitive.faces):
            check_indices(primitive.faces, len(primitive.points))
            self._face_count += len(transforms) * len(primitive.faces)
        self._vertex_count += len(transforms) * len(primitive.points)
        check_count(self._vertex_count, "vertices")
        check_count(self._face_count, "triangles")
        self._instances.append((primitive, transforms))

    def build_shape(self) -> Shape:
        """Return the scene in world coordinates, with colors and normals if every primitive has them."""
        if not self._instances:
            raise InputError("the scene contains no triangles or points")
        points, colors, normals, polygons, offset = [], [], [], Polygons(), 0
        for primitive, transforms in self._instances:
            linear, count = transforms[:, :3, :3], len(primitive.points)
            points.append((primitive.points @ linear.mT + transforms[:, None, :3, 3]).reshape(-1, 3))
            if primitive.faces is not None:
                faces = primitive.faces.astype(np.int64)
                is_mirrored = np.linalg.det(linear)[:, None, None] < 0
                offsets = offset + count * np.arange(len(transforms))[:, None, None]
                polygons.add_faces(3, np.where(is_mirrored, faces[:, ::-1], faces) + offsets)
            if primitive.colors is not None and len(primitive.colors) == count:
                colors.append(np.tile(primitive.colors, (len(transforms), 1)))
            if primitive.normals is not None and len(primitive.normals) == count:
                directions = (primitive.normals @ compute_normal_matrices(linear).mT).reshape(-1, 3)
                normals.append(directions / np.linalg.norm(directions, axis=1, keepdims=True))
            offset += count * len(transforms)
        attributes = (np.concatenate(a) if len(a) == len(points) else None for a in (colors, normals))
        return build_shape(np.concatenate(points), polygons, *attributes)
