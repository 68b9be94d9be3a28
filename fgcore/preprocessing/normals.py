"""Surface normals of a point cloud."""

import numpy as np

_NEIGHBOR_COUNT = 12


def estimate_normals(points: np.ndarray) -> np.ndarray:
    """(N, 3) unit normals of (N, 3) points in the unit box, by local PCA, facing away from its center."""
    from scipy.spatial import KDTree  # not Open3D: training must work without display libraries

    neighborhoods = points[KDTree(points).query(points, min(_NEIGHBOR_COUNT, len(points)))[1]]
    neighborhoods -= neighborhoods.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(neighborhoods.mT @ neighborhoods)[1][:, :, 0]
    return np.where((normals * (points - 0.5)).sum(axis=1, keepdims=True) < 0, -normals, normals)
