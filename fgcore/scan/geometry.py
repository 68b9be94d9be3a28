"""Normals, planes and clusters from Open3D, which is imported on first use because it loads slowly."""

from typing import Any

import numpy as np

_RANSAC_ITERATIONS = 60


def _make_point_cloud(points: np.ndarray) -> Any:
    import open3d

    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(np.array(points, np.float64, order="C")))


def estimate_normals(points: np.ndarray, neighbor_count: int) -> np.ndarray:
    """(N, 3) unit normals of the (N, 3) `points`, with arbitrary signs."""
    import open3d

    cloud = _make_point_cloud(points)
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(neighbor_count))
    return np.array(cloud.normals)


def find_plane_inliers(points: np.ndarray, max_distance: float) -> np.ndarray:
    """Indices of the `points` within `max_distance` of the plane that holds the most, by seeded RANSAC."""
    import open3d

    open3d.utility.random.seed(0)
    # probability=1 disables early termination, which would depend on thread timing.
    _, inliers = _make_point_cloud(points).segment_plane(max_distance, 3, _RANSAC_ITERATIONS, probability=1)
    return np.array(inliers, np.int64)


def cluster_points(points: np.ndarray, radius: float, min_neighbors: int) -> np.ndarray:
    """(N,) DBSCAN cluster of each of the (N, 3) `points`; -1 for noise."""
    return np.array(_make_point_cloud(points).cluster_dbscan(radius, min_neighbors))


def fit_plane(points: np.ndarray, direction: np.ndarray) -> tuple[np.ndarray, float]:
    """The least-squares plane `points @ normal == offset`, with `normal` on the side of `direction`."""
    normal = np.linalg.eigh(np.cov(points.T))[1][:, 0]
    normal *= np.copysign(1, normal @ direction)
    return normal, float(points.mean(axis=0) @ normal)


def make_basis(normal: np.ndarray) -> np.ndarray:
    """(3, 3) rotation whose last row is the unit `normal`: `points @ basis.T` has it along +Z."""
    first = np.eye(3)[np.abs(normal).argmin()]
    first = first - (first @ normal) * normal
    first /= np.linalg.norm(first)
    return np.array([first, np.cross(normal, first), normal])
