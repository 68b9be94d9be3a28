"""Ellipsoids that make a point cloud look like a shaded surface: discs on panels, needles on thin rods."""

from dataclasses import dataclass

import numpy as np

NEIGHBOR_COUNT = 16
# Semi-axes in standard deviations of a point's neighborhood, shortest first. On a randomly sampled plane
# the discs cover each location about six times, which leaves under 0.5% of it open.
AXIS_SCALES = (0.5, 1.3, 1.2)
MIN_AXIS_FRACTIONS = (0.1, 0.18, 0.35)  # of the largest radius
OCCLUSION_DIRECTION_COUNT = 16
OCCLUSION_RESOLUTION_RANGE = (12, 96)


@dataclass(frozen=True, eq=False)
class Splats:
    """Each ellipsoid is a symmetric matrix whose eigenvalues are its squared semi-axes, in `radius` units."""

    diagonals: np.ndarray  # (n, 4) float32: xx, yy, zz, and the exposure to ambient light from 0 to 1
    off_diagonals: np.ndarray  # (n, 3) float32: xy, xz, yz
    radius: float  # the longest semi-axis, in the units of the points


def fit_splats(points: np.ndarray, fitted_rows: np.ndarray) -> Splats:
    """Fit splats to `points[fitted_rows]`. Every other one of the (n, 3) `points` copies its nearest's."""
    from scipy.spatial import KDTree

    fitted = points[fitted_rows]
    tree = KDTree(fitted)
    neighbors = tree.query(fitted, range(1, min(NEIGHBOR_COUNT, len(fitted)) + 1))[1]
    variances, axes = np.linalg.eigh(_compute_covariances(fitted, neighbors))
    semi_axes = np.sqrt(np.maximum(variances, 0)) * AXIS_SCALES
    radius = float(np.quantile(semi_axes[:, 2], 0.8)) or 1e-6
    semi_axes = np.clip(semi_axes / radius, MIN_AXIS_FRACTIONS, 1)
    matrices = (axes * np.square(semi_axes)[:, None]) @ axes.mT
    exposure = _compute_exposure(fitted, radius)[neighbors].mean(axis=1)[neighbors].mean(axis=1)
    diagonals = np.column_stack([matrices[:, (0, 1, 2), (0, 1, 2)], exposure]).astype(np.float32, order="C")
    off_diagonals = matrices[:, (0, 0, 1), (1, 2, 2)].astype(np.float32, order="C")
    if len(fitted) < len(points):
        nearest = tree.query(points, eps=2)[1]
        diagonals, off_diagonals = diagonals[nearest], off_diagonals[nearest]
    return Splats(diagonals, off_diagonals, radius * float(np.sqrt(len(fitted) / len(points))))


def _compute_covariances(points: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Return (n, 3, 3) neighborhood covariances, averaged over the neighbors to suppress sampling noise."""
    offsets = points[neighbors]
    offsets -= offsets.mean(axis=1, keepdims=True)
    return (offsets.mT @ offsets / neighbors.shape[1])[neighbors].mean(axis=1)


def _compute_exposure(points: np.ndarray, radius: float) -> np.ndarray:
    """Return (n,) ambient occlusion: 1 for a point that is visible from half of all directions or more."""
    # Outliers would otherwise stretch the depth maps until the shape covered only a few pixels.
    low, high = np.quantile(points, (0.01, 0.99), axis=0)
    extent = float(np.linalg.norm(high - low)) or 1.0
    resolution = int(np.clip(extent / radius, *OCCLUSION_RESOLUTION_RANGE))
    scaled = (points - (low + high) / 2) * (resolution / extent)
    rotations = np.linalg.qr(np.random.default_rng(0).normal(size=(OCCLUSION_DIRECTION_COUNT, 3, 3)))[0]
    visible_counts = np.zeros(len(points))
    for rotation in rotations:
        x, y, depths = rotation @ scaled.T
        columns, rows = np.clip(np.array([x, y]) + resolution / 2, 0, resolution - 1).astype(np.intp)
        pixels = rows * resolution + columns
        for signed_depths in (depths, -depths):
            depth_map = np.full(resolution**2, np.inf)
            np.minimum.at(depth_map, pixels, signed_depths)
            visible_counts += signed_depths < depth_map[pixels] + 2
    return np.minimum(visible_counts / OCCLUSION_DIRECTION_COUNT, 1)
