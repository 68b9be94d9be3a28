"""From a stored shape to a network's input points: sampling, outliers, up direction, heading, unit box."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fgcore.errors import InputError
from fgcore.preprocessing.frame import UnitBoxTransform, normalize_clouds
from fgcore.preprocessing.outliers import find_inlier_masks, remove_invalid_rows, screen_clouds
from fgcore.preprocessing.pose import (
    UP_ROTATIONS,
    estimate_headings,
    find_nearest_direction,
    make_upright_rotation,
    make_z_rotation,
)
from fgcore.preprocessing.sampling import sample_points
from fgcore.settings import Settings, Vector
from fgcore.shape import Shape
from fgcore.system.jit import as_kernel_array

# Outliers and the pose are estimated on a sample of fixed size, so that the point count does not change them.
PROBE_POINT_COUNT = 2048


@dataclass(frozen=True, eq=False)
class SampledPoints:
    """The inliers among the points sampled from a shape, in its file's coordinates."""

    points: np.ndarray  # (N, 3) float64
    rows: np.ndarray  # (N,) index into the shape's points or, for a mesh, its faces
    probe: np.ndarray  # (at most PROBE_POINT_COUNT, 3) float64
    normals: np.ndarray | None  # (N, 3), where the file has them
    outlier_count: int
    has_no_return_rows: bool


class PoseRequest(NamedTuple):
    sampled: SampledPoints
    up: str
    level: Vector | None = None  # the exact up vector; applies only if `up` is the direction nearest to it
    heading: float | None = None  # degrees about the up vector; None estimates them

    def get_upright_rotation(self) -> np.ndarray:
        if self.level is not None and find_nearest_direction(self.level) == self.up:
            return make_upright_rotation(self.level)
        return UP_ROTATIONS[self.up]


@dataclass(frozen=True, eq=False)
class PreprocessedPoints:
    points: np.ndarray  # (N, 3) float32, Z-up, centered in the unit box
    rows: np.ndarray  # (N,) index into the shape's points or, for a mesh, its faces
    frame: UnitBoxTransform
    up: str  # the axis direction nearest to the shape's up vector
    heading: float  # degrees of rotation about the up vector
    strays: int  # outliers: the sampled points, no-return rows and far faces that were left out
    has_no_return_rows: bool = False  # whether the cloud's repeated 0 0 0 rows were left out
    normals: np.ndarray | None = None  # (N, 3) float32, rotated like `points`, where the file has them

    @property
    def level(self) -> Vector | None:
        """The up vector in the file's coordinates, if it is not along `up`."""
        x, y, z = self.frame.rotation[2].tolist()
        return None if max(abs(x), abs(y), abs(z)) == 1 else (x, y, z)


def as_points(array: np.ndarray) -> np.ndarray:
    """A caller's array as contiguous (N, 3) float64."""
    try:
        points = np.ascontiguousarray(array, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"points must be an (N, 3) array of numbers: {error}") from error
    if points.ndim != 2 or points.shape[1] != 3 or not len(points):
        raise InputError(f"points must be an (N, 3) array with at least one row, not {points.shape}")
    return points


def as_shape(source: Shape | np.ndarray) -> Shape:
    """Wrap an (N, 3) array as a cloud. Rows that are not finite are dropped, as a file's would be."""
    if isinstance(source, Shape):
        return source
    points = as_points(source)
    if np.isfinite(points).all():
        return Shape(points)
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    if not len(rows):
        raise InputError(f"none of the {len(points)} points is finite")
    return Shape(points[rows], rows=rows, dropped=len(points) - len(rows))


def preprocess_shape(shape: Shape, settings: Settings) -> PreprocessedPoints:
    """Sample and orient a shape as `settings` say. Without a model, `auto` means `settings.level` or Z."""
    return preprocess_shapes([shape], settings)[0]


def preprocess_shapes(shapes: Sequence[Shape | np.ndarray], settings: Settings) -> list[PreprocessedPoints]:
    """`preprocess_shape` of each shape."""
    up = find_nearest_direction(settings.level or (0, 0, 1)) if settings.up == "auto" else settings.up
    sampled_shapes = sample_shapes(shapes, settings)
    return orient_shapes(
        [PoseRequest(sampled, up, settings.level, settings.heading) for sampled in sampled_shapes]
    )


def sample_shapes(shapes: Sequence[Shape | np.ndarray], settings: Settings) -> list[SampledPoints]:
    """`sample_inliers` of each shape. Clouds that are used whole are first screened together."""
    max_count = min(settings.points or PROBE_POINT_COUNT, PROBE_POINT_COUNT)
    clouds_by_dtype: dict[type, dict[int, np.ndarray]] = {np.float32: {}, np.float64: {}}
    for index, shape in enumerate(shapes):
        is_bare_cloud = isinstance(shape, Shape) and shape.faces is None and shape.normals is None
        points = shape.points if is_bare_cloud else shape  # type: ignore[union-attr]
        if (
            type(points) is np.ndarray
            and points.dtype.type in clouds_by_dtype
            and points.shape[1:] == (3,)
            and 0 < len(points) <= max_count
        ):
            clouds_by_dtype[points.dtype.type][index] = as_kernel_array(points, points.dtype.type)
    screened = {
        index: SampledPoints(points, rows, points, None, 0, False)
        for clouds in clouds_by_dtype.values()
        for index, (is_clean, points, rows) in zip(clouds, screen_clouds(list(clouds.values())), strict=True)
        if is_clean
    }
    return [
        screened.get(index) or sample_inliers(as_shape(shape), settings) for index, shape in enumerate(shapes)
    ]


def sample_inliers(shape: Shape, settings: Settings) -> SampledPoints:
    """Sample `settings.points` points, and leave out the outliers unless `settings.keep_strays`."""
    if not len(shape.points):
        raise InputError(f"{shape.path or 'the shape'}: no points are left")
    count, valid, valid_rows, invalid_count = settings.points or PROBE_POINT_COUNT, shape, None, 0
    if not settings.keep_strays and (cleaned := remove_invalid_rows(shape)):
        valid, valid_rows = cleaned
        invalid_count = len(shape.points if shape.faces is None else shape.faces) - len(valid_rows)
    points, rows = sample_points(valid, count, settings.seed)
    is_complete = valid.faces is None and len(valid.points) <= min(count, PROBE_POINT_COUNT)
    is_probe = is_complete or count == PROBE_POINT_COUNT
    probe = points if is_probe else sample_points(valid, PROBE_POINT_COUNT, settings.seed)[0]
    total_count = len(points) + invalid_count
    if not settings.keep_strays:
        probe_mask, point_mask = find_inlier_masks(probe, points)
        if probe_mask is not None:
            probe = probe[probe_mask]
        if point_mask is not None:
            points, rows = points[point_mask], rows[point_mask]
    if not len(points) or (points[0].tolist() == points[-1].tolist() and (points == points[0]).all()):
        raise InputError(
            f"{shape.path or 'the shape'}: all {len(points)} points are identical, so the extent is zero"
        )
    rows = rows if valid_rows is None else valid_rows[rows]
    normals = shape.normals
    if normals is not None:
        normals = normals[rows] if shape.faces is None else normals[shape.faces[rows, 0]]
    has_no_return_rows = shape.faces is None and invalid_count > 0
    return SampledPoints(points, rows, probe, normals, total_count - len(points), has_no_return_rows)


def orient_shapes(requests: Sequence[PoseRequest]) -> list[PreprocessedPoints]:
    """Rotate each request's direction `up` to +Z, then by its heading, and fit the unit box."""
    rotations = [request.get_upright_rotation() for request in requests]
    unset = [index for index, request in enumerate(requests) if request.heading is None]
    estimates = iter(
        estimate_headings(
            [requests[index].sampled.probe for index in unset], [rotations[index] for index in unset]
        )
    )
    headings = [next(estimates) if request.heading is None else request.heading for request in requests]
    normalized = normalize_clouds(
        [request.sampled.points for request in requests],
        [
            make_z_rotation(heading) @ rotation if heading else rotation
            for heading, rotation in zip(headings, rotations, strict=True)
        ],
    )
    return [
        PreprocessedPoints(
            points,
            sampled.rows,
            frame,
            up,
            heading,
            sampled.outlier_count,
            sampled.has_no_return_rows,
            None if sampled.normals is None else sampled.normals @ frame.rotation.T.astype(np.float32),
        )
        for (sampled, up, *_), heading, (frame, points) in zip(requests, headings, normalized, strict=True)
    ]
