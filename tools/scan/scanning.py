"""Simulated scans of generated rooms: occluded, bent, noisy and with holes, like a reconstruction's."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import open3d

from fgcore.preprocessing.pose import make_z_rotation
from fgcore.scan.sample import compute_cell_keys
from tools.scan.furnishing import FLOOR, WALL, Item, RoomBuilder

POINT_COUNT = 50_000
_RAY_COUNT = 260_000

Tensor = open3d.core.Tensor


class LabeledScan(NamedTuple):
    points: np.ndarray  # (N, 3) meters, Z-up
    instances: np.ndarray  # (N,) index of each point's object, or FLOOR or WALL
    categories: np.ndarray  # class name of each object


def generate_scan(mesh_directory: Path, seed: int) -> LabeledScan:
    """A furnished room, a nearly empty hall or furniture on an open floor."""
    random = np.random.default_rng(seed)
    is_sparse = random.random() < 0.15
    width, depth = random.uniform(2.2, 14 if is_sparse else 8), random.uniform(2.2, 10 if is_sparse else 6.5)
    group_count = random.integers(1, 5) if is_sparse else 3 + int(width * depth * random.uniform(0.3, 0.8))
    builder = RoomBuilder(mesh_directory, random, width, depth, random.uniform(2.3, 3.2))
    has_walls = random.random() < (0.6 if is_sparse else 0.92)
    items = builder.build_room(int(group_count), has_walls, has_walls and random.random() < 0.4)
    is_complete = random.random() < (0.6 if is_sparse else 0.15)
    if is_complete:
        points, item_indices = _sample_all_surfaces(items, random)
    else:
        points, item_indices = _cast_rays(items, builder, random)
        is_kept = _compute_smooth_noise(points, 0.25, random) < random.uniform(1.2, 2.5)
        is_kept &= points[:, 2] < random.uniform(1.5, 3.4) + 0.25 * _compute_smooth_noise(points, 1.0, random)
        is_floor = item_indices == 0
        is_kept &= ~is_floor | (_compute_smooth_noise(points, 0.7, random) < random.uniform(-0.3, 3))
        rows = random.permutation(np.flatnonzero(is_kept))[:POINT_COUNT]
        points, item_indices = points[rows], item_indices[rows]
        for wavelength, max_amplitude in ((1.5, 0.03), (0.12, 0.007)):
            bend = np.column_stack([_compute_smooth_noise(points, wavelength, random) for _ in range(3)])
            points += bend * random.uniform(0.2, 1) * max_amplitude
    points += random.normal(0, random.uniform(0, 0.006), points.shape)
    categories = np.array([item.category for item in items])
    instances = np.select([categories == "floor", categories == "wall"], [FLOOR, WALL], np.arange(len(items)))
    return LabeledScan(
        points @ make_z_rotation(random.uniform(0, 360)).T, instances[item_indices], categories
    )


def generate_hall(mesh_directory: Path, seed: int) -> np.ndarray:
    """(N, 3) points of a corridor, a hall or an open floor of up to 35 meters, with little furniture."""
    random = np.random.default_rng(seed)
    width, depth = np.exp(random.uniform(np.log(2.4), np.log(35), 2))
    if random.random() < 0.3:
        depth = random.uniform(2, 3.5)  # a corridor
    builder = RoomBuilder(mesh_directory, random, width, depth, random.uniform(2.3, 3.5))
    has_walls = random.random() < 0.8
    items = builder.build_room(random.geometric(0.3), has_walls, has_walls and random.random() < 0.8)
    if random.random() < 0.5:  # bare walls
        items = [item for item in items if item.category != "clutter"]
    return _sample_all_surfaces(items, random)[0]


def _compute_smooth_noise(points: np.ndarray, length: float, random: np.random.Generator) -> np.ndarray:
    """(N,) a random field of unit variance that changes over about `length` meters."""
    phases = points @ random.normal(0, 1 / length, (3, 6)) + random.uniform(0, 2 * np.pi, 6)
    return np.sin(phases.astype(np.float32)).sum(axis=1) / np.sqrt(3)


def _sample_all_surfaces(items: list[Item], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points on hidden surfaces too, as a modeled room gives, and the index of each one's item."""
    # Of the slabs that form the room, only the sides that face its center are sampled.
    triangles = [item.vertices[item.faces] for item in items]
    item_indices = np.repeat(np.arange(len(items)), [len(item.faces) for item in items])
    a, b, c = np.vstack(triangles).transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    areas = np.linalg.norm(normals, axis=1)
    is_shell = np.array([item.category in ("floor", "wall") for item in items])[item_indices]
    room_center = items[0].vertices.mean(axis=0) + np.array([0, 0, 1])
    areas[is_shell & (((room_center - a) * normals).sum(axis=1) < 0)] = 0
    faces = random.choice(len(areas), POINT_COUNT, p=areas / areas.sum())
    weights = random.dirichlet(np.ones(3), POINT_COUNT).T[..., None]
    return weights[0] * a[faces] + weights[1] * b[faces] + weights[2] * c[faces], item_indices[faces]


def _cast_rays(
    items: list[Item], room: RoomBuilder, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """What a hand-held camera sees, thinned to an even density, and the index of each point's item."""
    scene = open3d.t.geometry.RaycastingScene(nthreads=1)
    for item in items:
        scene.add_triangles(
            Tensor.from_numpy(item.vertices.astype(np.float32)),
            Tensor.from_numpy(item.faces.astype(np.uint32)),
        )
    camera_count = random.integers(4, 30)
    cameras = random.uniform((0.5, 0.5, 1.2), (room.width - 0.5, room.depth - 0.5, 1.75), (camera_count, 3))
    origins = cameras[random.integers(camera_count, size=_RAY_COUNT)]
    azimuths = random.uniform(0, 2 * np.pi, _RAY_COUNT)
    elevations = random.triangular(-1.2, -0.35, random.uniform(0.1, 1.2), _RAY_COUNT)
    directions = np.column_stack([np.cos(azimuths), np.sin(azimuths), np.tan(elevations)])
    directions *= np.cos(elevations)[:, None]
    hits = scene.cast_rays(Tensor.from_numpy(np.hstack([origins, directions]).astype(np.float32)), nthreads=1)
    distances = hits["t_hit"].numpy()
    rows = np.flatnonzero((distances > 0.4) & (distances < 5))
    points = origins[rows] + distances[rows, None] * directions[rows]
    first_rows = np.unique(compute_cell_keys(points, 0.025), return_index=True)[1]
    return points[first_rows], hits["geometry_ids"].numpy()[rows[first_rows]].astype(np.int64)
