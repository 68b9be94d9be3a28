"""Simulating an object that was cut from a depth-camera scan of a room, and varying a real one."""

import numpy as np

from fgcore.preprocessing.pose import make_z_rotation
from fgcore.system.jit import compile_kernel

_MIN_POINT_COUNT = 128


def simulate_scan(points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Scan (N, 3) Z-up `points` that are centered and have a longest side of 1.

    Returns the new points and each one's row in `points`, with -1 for floor, wall and clutter.
    """
    rows = _apply_occlusions(points, _compute_visibility(points, rng), rng)
    scanned = np.concatenate([points[rows], *_sample_clutter(points[rows], points[:, 2].min(), rng)])
    rows = np.concatenate([rows, np.full(len(scanned) - len(rows), -1)])
    return _add_sensor_noise(scanned, rng), rows


def degrade_real_scan(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The (N, 3) `points` of a real scan, at random with further occlusion, clutter and noise."""
    floor_height = points[:, 2].min()
    if rng.random() < 0.5:
        points = points[_apply_occlusions(points, np.ones(len(points), bool), rng)]
    if rng.random() < 0.3:
        points = np.concatenate([points, *_sample_clutter(points, floor_height, rng)])
    return _add_sensor_noise(points, rng) if rng.random() < 0.5 else points


def _add_sensor_noise(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    warp = np.sin(points @ rng.normal(0, 5, (3, 3)) + rng.uniform(0, 7, 3)) * rng.uniform(0, 0.015)
    return points + warp + rng.normal(0, rng.uniform(0.001, 0.012), points.shape)


def _compute_visibility(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(N,) mask of the points that cameras on an arc above the object see: no undersides or interiors."""
    visible = np.zeros(len(points), bool)
    azimuth, arc_degrees = rng.uniform(0, 360), rng.choice([30, 60, 100, 180])
    resolution = max(8, int(np.sqrt(len(points)) / 2.0))
    for _ in range(rng.choice([1, 1, 1, 2, 3, 4, 5])):
        elevation = np.radians(rng.uniform(8, 55))
        sine, cosine = np.sin(elevation), np.cos(elevation)
        pitch = np.array([[1, 0, 0], [0, sine, cosine], [0, cosine, -sine]])
        camera = pitch @ make_z_rotation(azimuth + rng.uniform(-arc_degrees, arc_degrees))
        _mark_visible(points @ camera.T, resolution, visible)
    return visible


@compile_kernel()
def _mark_visible(camera_points: np.ndarray, resolution: int, visible: np.ndarray) -> None:
    """Mark the points near the front of a depth buffer with `resolution` pixels per unit."""
    side = 3 * resolution
    depth_buffer = np.full(side * side, np.inf)
    pixels = np.empty(len(camera_points), np.int64)
    for row in range(len(camera_points)):
        u = min(max(int((camera_points[row, 0] + 1.5) * resolution), 1), side - 2)
        v = min(max(int((camera_points[row, 1] + 1.5) * resolution), 1), side - 2)
        pixels[row] = u * side + v
        # Splat each point onto 3 by 3 pixels, so that back faces do not show through the gaps between points.
        for du in range(-1, 2):
            for dv in range(-1, 2):
                pixel = pixels[row] + du * side + dv
                depth = camera_points[row, 2] + 2.0 * (abs(du) + abs(dv)) / resolution
                depth_buffer[pixel] = min(depth_buffer[pixel], depth)
    for row in range(len(camera_points)):
        visible[row] |= camera_points[row, 2] < depth_buffer[pixels[row]] + 2.0 / resolution


def _apply_occlusions(points: np.ndarray, visible: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The `visible` rows that remain after random occlusions. One that would hide too many is skipped."""
    for mask in _sample_occlusion_masks(points, rng):
        if np.count_nonzero(visible & mask) >= max(_MIN_POINT_COUNT, 0.45 * np.count_nonzero(visible)):
            visible = visible & mask
    return (
        np.flatnonzero(visible) if np.count_nonzero(visible) >= _MIN_POINT_COUNT else np.arange(len(points))
    )


def _sample_occlusion_masks(points: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """(N,) masks of the points that survive missing legs, holes, a cut-off side and uneven density."""
    masks, min_height, height = [], points[:, 2].min(), np.ptp(points[:, 2])
    if rng.random() < 0.45:
        # Of a table that chairs surround, only the top may be visible.
        fraction = rng.uniform(0.5, 0.95) if rng.random() < 0.2 else rng.uniform(0, 0.5) * rng.uniform(0.3, 1)
        waviness = 0.06 * np.sin(points[:, :2] @ rng.normal(0, 6, 2))
        masks.append(points[:, 2] > min_height + (fraction - waviness) * height)
    for _ in range(rng.integers(0, 4)):
        offsets = points - points[rng.integers(len(points))]
        masks.append(np.einsum("ij,ij->i", offsets, offsets) > rng.uniform(0.05, 0.25) ** 2)
    if rng.random() < 0.35:
        projections = points @ make_z_rotation(rng.uniform(0, 360))[0]
        masks.append(projections > projections.min() + rng.uniform(0, 0.45) * np.ptp(projections))
    if rng.random() < 0.3:
        masks.append(rng.random(len(points)) < 0.7 + 0.4 * np.sin(points @ rng.normal(0, 3, 3)))
    return masks


def _sample_clutter(points: np.ndarray, floor_height: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Patches of floor and wall, and things that stand on the object."""
    clutter = []
    low, high = points.T.copy().min(axis=1), points.T.copy().max(axis=1)

    def sample_patch(max_fraction: float, axis: int, position: float) -> np.ndarray:
        count = int(len(points) * rng.uniform(0.1, 1) * max_fraction) + 1
        offsets = rng.uniform(-1, 1, (count, 3)) * (high - low) * rng.uniform(0.1, 0.5, 3)
        patch = np.clip(rng.uniform(low, high) + offsets, low - 0.08, high + 0.08)
        patch[:, axis] = position
        return patch

    if rng.random() < 0.25:
        clutter.append(sample_patch(0.15, 2, floor_height))
    if rng.random() < 0.2:
        axis = int(rng.integers(2))
        clutter.append(sample_patch(0.2, axis, rng.choice([low[axis], high[axis]])))
    for _ in range(rng.integers(1, 4) if rng.random() < 0.3 else 0):
        supports = points[rng.integers(len(points), size=3)]
        dome = rng.normal(size=(int(len(points) * rng.uniform(0.005, 0.04)) + 1, 3))
        dome /= np.linalg.norm(dome, axis=1, keepdims=True)
        dome[:, 2] = np.abs(dome[:, 2])
        clutter.append(supports[supports[:, 2].argmax()] + dome * rng.uniform(0.03, 0.12, 3))
    return clutter
