"""Seeded point-cloud corruptions: those of ModelNet-C (Ren et al., 2022), and a one-sided view.

Distances are in units of the cloud's radius. ModelNet-C's point counts are for 1,024 points, and are scaled
to the size of the cloud.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fgcore.settings import Settings, check_choice, check_range
from fgcore.shape import Shape

CORRUPTIONS = {
    "scale": "Scale",
    "jitter": "Jitter",
    "rotate": "Rotation",
    "drop_global": "Global drop",
    "drop_local": "Local drop",
    "add_global": "Global addition",
    "add_local": "Local addition",
    "one_sided": "One-sided view",
}
SEVERITIES = (1, 2, 3, 4, 5)

_REFERENCE_POINTS = 1024
_MAX_CLUSTERS = 7
_CAMERA_DISTANCE = 3.0
_INVERSION_RADIUS = 100.0  # of hidden point removal; a larger one leaves more points visible
_MIN_POINTS = 4

# The (M, 3) new points, and the index of each in the clean cloud: -1 for an added point.
_CorruptedCloud = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Corruption:
    name: str  # a key of CORRUPTIONS
    severity: int  # 0 leaves the shape unchanged

    def __post_init__(self) -> None:
        check_choice("corruption", self.name, tuple(CORRUPTIONS))
        check_range("severity", self.severity, (0, SEVERITIES[-1]))


def corrupt_shape(shape: Shape, corruption: Corruption, settings: Settings) -> Shape:
    """Sample `settings.points` points as a model would, and return them corrupted, in file coordinates.

    Points keep their labels and colors; an added point has the label -1. The random draws depend on
    `settings.seed` and the shape but not on the severity, so a higher severity intensifies the same change.
    """
    if corruption.severity == 0:
        return shape
    return corrupt_cloud(sample_cloud(shape, settings), corruption, settings.seed)


def sample_cloud(shape: Shape, settings: Settings) -> Shape:
    """The clean points that a model is given under `settings`, as a cloud in file coordinates."""
    from fgcore.preprocessing.pipeline import preprocess_shape

    pose = preprocess_shape(shape, replace(settings, up="z", heading=0.0, level=None))
    if shape.faces is None:
        return _select_points(shape, shape.points[pose.rows].astype(np.float64), pose.rows)
    points, corners = pose.frame.to_source(pose.points), shape.faces[pose.rows]
    nearest = np.linalg.norm(shape.points[corners] - points[:, None], axis=2).argmin(axis=1)
    cloud = _select_points(shape, points, corners[np.arange(len(corners)), nearest])
    a, b, c = shape.points[corners.T].astype(np.float64)
    return replace(cloud, normals=_normalize_vectors(np.cross(b - a, c - a)))


def corrupt_cloud(cloud: Shape, corruption: Corruption, seed: int) -> Shape:
    """Corrupt a result of `sample_cloud`, at a severity of 1 or more."""
    center = cloud.points.mean(axis=0)
    radius = np.linalg.norm(cloud.points - center, axis=1).max()
    points = (cloud.points - center) / radius
    random = np.random.default_rng([seed, zlib.crc32(cloud.points.tobytes()), *corruption.name.encode()])
    if corruption.name in _LINEAR_CORRUPTIONS:
        matrix = _LINEAR_CORRUPTIONS[corruption.name](corruption.severity, random)
        normals = None if cloud.normals is None else cloud.normals @ np.linalg.inv(matrix).T
        points = points @ matrix
        points /= np.linalg.norm(points, axis=1).max()
        normals = None if normals is None else _normalize_vectors(normals)
        return replace(cloud, points=points * radius + center, normals=normals)
    points, indices = _POINT_CORRUPTIONS[corruption.name](points, corruption.severity, random)
    corrupted = _select_points(cloud, points * radius + center, indices)
    if corrupted.normals is not None:
        added = indices < 0
        corrupted.normals[added] = _normalize_vectors(random.normal(size=(np.count_nonzero(added), 3)))
    return corrupted


def _select_points(shape: Shape, points: np.ndarray, indices: np.ndarray) -> Shape:
    """A cloud of `points` with the attributes of `shape` at `indices`. Index -1 is unlabeled and gray."""
    added = indices < 0
    return Shape(
        points,
        colors=None if shape.colors is None else np.where(added[:, None], 128, shape.colors[indices]),
        normals=None if shape.normals is None else shape.normals[indices],
        labels=None if shape.labels is None else np.where(added, -1, shape.labels[indices].astype(np.int32)),
        path=shape.path,
        label_names=shape.label_names,
        up=shape.up,
    )


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)).astype(np.float32)


def _scale_count(reference_count: int, points: np.ndarray) -> int:
    return round(reference_count * len(points) / _REFERENCE_POINTS)


def _make_scaling(severity: int, random: np.random.Generator) -> np.ndarray:
    limit = 1.5 + 0.1 * severity
    return np.diag(random.uniform(1 / limit, limit, 3))


def _make_rotation(severity: int, random: np.random.Generator) -> np.ndarray:
    from scipy.spatial import transform  # the package first: the reverse order can deadlock across threads

    return transform.Rotation.from_euler(
        "xyz", 6 * severity * random.uniform(-1, 1, 3), degrees=True
    ).as_matrix()


def _jitter_points(points: np.ndarray, severity: int, random: np.random.Generator) -> _CorruptedCloud:
    return points + 0.01 * severity * random.normal(size=points.shape), np.arange(len(points))


def _drop_points(points: np.ndarray, severity: int, random: np.random.Generator) -> _CorruptedCloud:
    kept_count = max(int(len(points) * (1 - 0.125 * (severity + 1))), _MIN_POINTS)
    indices = np.sort(random.permutation(len(points))[:kept_count])
    return points[indices], indices


def _drop_clusters(points: np.ndarray, severity: int, random: np.random.Generator) -> _CorruptedCloud:
    centers, clusters = _draw_clusters(points, severity, random)
    indices = np.arange(len(points))
    for center, size in zip(centers, np.bincount(clusters, minlength=len(centers)), strict=True):
        nearest = np.argsort(np.linalg.norm(points[indices] - center, axis=1), kind="stable")[:size]
        indices = np.delete(indices, nearest)
    return points[indices], indices


def _add_points(points: np.ndarray, severity: int, random: np.random.Generator) -> _CorruptedCloud:
    # The first three coordinates of a uniform direction in five dimensions are uniform in the unit ball.
    directions = _normalize_vectors(random.normal(size=(_scale_count(10 * severity, points), 5)))
    return _append_points(points, directions[:, :3])


def _add_clusters(points: np.ndarray, severity: int, random: np.random.Generator) -> _CorruptedCloud:
    centers, clusters = _draw_clusters(points, severity, random)
    deviations = random.uniform(0.075, 0.125, (len(centers), 1))
    added = centers[clusters] + deviations[clusters] * random.normal(size=(len(clusters), 3))
    # A point outside the unit sphere is inverted in it.
    return _append_points(points, added / np.maximum((added**2).sum(axis=1, keepdims=True), 1))


def _draw_clusters(
    points: np.ndarray, severity: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(C, 3) cluster centers among `points`, and the cluster of each point to be dropped or added."""
    centers = random.choice(points, random.integers(1, _MAX_CLUSTERS + 1))
    clusters = random.integers(len(centers), size=len(points))
    return centers, clusters[: _scale_count(100 * severity, points)]


def _append_points(points: np.ndarray, added: np.ndarray) -> _CorruptedCloud:
    return np.vstack([points, added]), np.append(np.arange(len(points)), np.full(len(added), -1))


def _drop_hidden_points(points: np.ndarray, severity: int, random: np.random.Generator) -> _CorruptedCloud:
    """Each severity drops a fifth of the points that a random camera cannot see, the farthest first.

    Visibility is by hidden point removal (Katz et al., 2007).
    """
    from scipy.spatial import ConvexHull

    offsets = points - _CAMERA_DISTANCE * _normalize_vectors(random.normal(size=3))
    distances = np.linalg.norm(offsets, axis=1)
    visible = np.arange(len(points))
    if len(points) > _MIN_POINTS:
        inverted = offsets * (2 * _INVERSION_RADIUS / distances - 1)[:, None]
        visible = ConvexHull(np.vstack([inverted, np.zeros(3)]), qhull_options="QJ").vertices
    hidden = np.setdiff1d(np.arange(len(points)), visible)
    dropped = hidden[np.argsort(-distances[hidden])[: len(hidden) * severity // SEVERITIES[-1]]]
    indices = np.delete(np.arange(len(points)), dropped)
    return points[indices], indices


_LINEAR_CORRUPTIONS = {"scale": _make_scaling, "rotate": _make_rotation}
_POINT_CORRUPTIONS: dict[str, Callable[[np.ndarray, int, np.random.Generator], _CorruptedCloud]] = {
    "jitter": _jitter_points,
    "drop_global": _drop_points,
    "drop_local": _drop_clusters,
    "add_global": _add_points,
    "add_local": _add_clusters,
    "one_sided": _drop_hidden_points,
}
