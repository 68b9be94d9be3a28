"""Procedural shapes that belong to no class. They train the unknown output without any extra data."""

from collections.abc import Callable, Sequence

import numpy as np

from fgcore.preprocessing.pose import UP_ROTATIONS, make_z_rotation
from fgcore.preprocessing.sampling import sample_points
from fgcore.shape import Shape

_SIDE_COUNT = 12  # divisible by 3, 4 and 6, so that one lattice also holds prisms and pyramids
_RING_COUNT = 14
_ANGLES = np.linspace(0, 2 * np.pi, _SIDE_COUNT + 1)
_LATITUDES = np.linspace(-np.pi / 2, np.pi / 2, _RING_COUNT)
_VERTEX_INDICES = np.arange(_RING_COUNT * (_SIDE_COUNT + 1)).reshape(_RING_COUNT, -1)
_CORNERS = _VERTEX_INDICES[:-1, :-1].reshape(-1, 1)
_FACES = np.concatenate(
    [_CORNERS + np.array([0, 1, _SIDE_COUNT + 2]), _CORNERS + np.array([0, _SIDE_COUNT + 2, _SIDE_COUNT + 1])]
)
_SCENE_PROBABILITY = 0.12


def generate_outlier(clouds: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """(N, 3) points, centered with a longest side of 1: a union of primitives, or a room of `clouds`.

    N is the size of one of the training `clouds`, so that the density does not identify the outlier.
    """
    count = len(clouds[int(rng.integers(len(clouds)))])
    points = (
        _sample_scene(clouds, count, rng) if rng.random() < _SCENE_PROBABILITY else _sample_union(count, rng)
    )
    low, high = points.min(axis=0), points.max(axis=0)
    return ((points - (low + high) / 2) / (high - low).max()).astype(np.float32)


def _sample_union(count: int, rng: np.random.Generator) -> np.ndarray:
    surfaces = [_make_primitive(rng)]
    for _ in range(rng.integers(1, 7) if rng.random() < 0.6 else 0):
        parent = surfaces[rng.integers(len(surfaces))]
        child = _make_primitive(rng) * rng.uniform(0.25, 0.9)
        surfaces.append(
            child - child[rng.integers(len(child))] * rng.random() + parent[rng.integers(len(parent))]
        )
    if len(surfaces) > 1 and rng.random() < 0.5:
        surfaces += [surface * [-1, 1, 1] for surface in surfaces[1:]]
    faces = np.concatenate([_FACES + index * _VERTEX_INDICES.size for index in range(len(surfaces))])
    return sample_points(Shape(np.concatenate(surfaces), faces), count, int(rng.integers(2**31)))[0]


def _make_primitive(rng: np.random.Generator) -> np.ndarray:
    """The vertices of one randomly stretched and rotated lattice, in the order that `_FACES` indexes."""
    vertices = _LATTICE_FACTORIES[rng.integers(len(_LATTICE_FACTORIES))](rng).reshape(-1, 3)
    if rng.random() < 0.65:
        vertices = vertices * np.exp(
            rng.uniform(-1.5, 0.3, 3) if rng.random() < 0.5 else [0, 0, rng.uniform(-1.5, 1.5)]
        )
    if rng.random() < 0.25:
        return vertices @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    return vertices @ UP_ROTATIONS["xyzz"[rng.integers(4)]]


def _revolve(radii: np.ndarray, heights: np.ndarray, side_count: int = _SIDE_COUNT) -> np.ndarray:
    step = _SIDE_COUNT // side_count
    angles = _ANGLES[np.arange(_SIDE_COUNT + 1) // step * step] + np.pi / side_count
    x, y = np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))
    return np.stack([x, y, np.broadcast_to(heights[:, None], x.shape)], axis=-1)


def _make_blob(rng: np.random.Generator) -> np.ndarray:
    """A sphere, or a smoothly deformed one."""
    sphere = _revolve(np.cos(_LATITUDES), np.sin(_LATITUDES))
    waves = np.sin(sphere @ rng.normal(0, 2.5, (3, 4)) + rng.uniform(0, 7, 4)).mean(axis=-1, keepdims=True)
    return sphere * np.exp(waves * rng.uniform(0, 1.2) * (rng.random() < 0.7))


def _make_prism(rng: np.random.Generator) -> np.ndarray:
    """A box, cylinder, pyramid, cone or frustum."""
    side_count = int(rng.choice([3, 4, 4, 6, _SIDE_COUNT, _SIDE_COUNT]))
    top_radius = rng.choice([1.0, 1.0, 0.0, rng.random()])
    profile = np.array([[0, -1], [1, -1], [top_radius, 1], [0, 1]]) * [1, np.cos(np.pi / side_count)]
    radii, heights = profile[np.minimum(np.arange(_RING_COUNT), 3)].T
    return _revolve(radii, heights, side_count)


def _make_lathe_surface(rng: np.random.Generator) -> np.ndarray:
    """A random profile revolved about Z, open or closed at each end."""
    heights = np.linspace(-1, 1, _RING_COUNT)
    knots = np.sort(rng.uniform(-1, 1, rng.integers(2, 7)))
    radii = np.interp(heights, knots, rng.uniform(0.05, 1, len(knots)))
    heights[[0, -1]] = heights[[1, -2]]
    radii[[0, -1]] *= rng.random(2) < 0.4
    return _revolve(radii, heights, int(rng.choice([4, _SIDE_COUNT, _SIDE_COUNT, _SIDE_COUNT])))


def _make_tube(rng: np.random.Generator) -> np.ndarray:
    """A torus, arc, helix or limb."""
    angles = np.linspace(
        0, 2 * np.pi * rng.choice([1.0, rng.uniform(0.1, 0.7), rng.uniform(1, 2)]), _RING_COUNT
    )[:, None]
    thickness = rng.uniform(0.04, 0.5) * np.linspace(1, rng.choice([1.0, rng.random()]), _RING_COUNT)[:, None]
    radii = 1 + thickness * np.cos(_ANGLES)
    heights = thickness * np.sin(_ANGLES) + angles * rng.choice([0, rng.uniform(0, 0.4)])
    tube = np.stack([radii * np.cos(angles), radii * np.sin(angles), heights], axis=-1)
    return tube - tube.mean(axis=(0, 1))


def _make_sheet(rng: np.random.Generator) -> np.ndarray:
    """A flat or wavy quadrilateral or triangle."""
    x, y = np.meshgrid(np.linspace(-1, 1, _SIDE_COUNT + 1), np.linspace(-1, 1, _RING_COUNT))
    plane = np.stack([x * (1 + (rng.random() < 0.3) * y), y], axis=-1)
    waves = np.sin(plane @ rng.normal(0, 2, (2, 3)) + rng.uniform(0, 7, 3)).mean(axis=-1, keepdims=True)
    return np.concatenate([plane, waves * rng.choice([0, rng.uniform(0, 0.7)])], axis=-1)


_LATTICE_FACTORIES: tuple[Callable[[np.random.Generator], np.ndarray], ...] = (
    *(_make_blob, _make_blob, _make_prism, _make_prism, _make_prism),
    *(_make_lathe_surface, _make_lathe_surface, _make_tube, _make_sheet),
)


def _sample_scene(clouds: Sequence[np.ndarray], count: int, rng: np.random.Generator) -> np.ndarray:
    """Several training shapes on a floor, with up to four walls and a ceiling."""
    size = np.array([*rng.uniform(2.5, 7, 2), rng.uniform(1, 2.5)])
    surfaces = []
    for axis, side, probability in (
        (2, 0, 0.9),
        (2, 1, 0.15),
        (0, 0, 0.8),
        (1, 0, 0.7),
        (0, 1, 0.4),
        (1, 1, 0.4),
    ):
        if rng.random() < probability:
            plane = rng.random((int(count * size.prod() / size[axis] / 25) + 1, 3)) * size
            plane[:, axis] = side * size[axis]
            surfaces.append(plane)
    for _ in range(rng.integers(3, 9)):
        cloud = clouds[int(rng.integers(len(clouds)))]
        cloud = cloud[rng.integers(len(cloud), size=count // 3 + 1)] * rng.uniform(0.7, 1.8)
        offset = [*rng.uniform(0.5, size[:2] - 0.5), -cloud[:, 2].min()]
        surfaces.append(cloud @ make_z_rotation(90 * int(rng.integers(4))) + offset)
    points = np.concatenate(surfaces)
    return points[rng.permutation(len(points))[:count]]
