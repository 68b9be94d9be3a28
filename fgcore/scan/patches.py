"""Over-segmentation of a scan into small, nearly flat patches. Lengths are in meters, and +Z is up."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from fgcore.scan.geometry import estimate_normals
from fgcore.scan.sample import compute_cell_keys, downsample_points
from fgcore.system.jit import compile_kernel

CELL_SIZE = 0.03
_NEIGHBOR_COUNT = 8
_MIN_OUTLIER_DISTANCE = 0.2
_OUTLIER_SPACINGS = 3.5
_CONTACT_DISTANCE = 0.07
_MAX_PATCH_AREA = 0.12
_MIN_PATCH_POINTS = 7
_PATCH_COSINE = float(np.cos(np.radians(28)))
_MAX_PATCH_STEP = 0.025
_LINK_CELL_SIZE = 0.14
_LINK_COUNT = 20
_MAX_LINK_DISTANCE = 0.5


@dataclass(frozen=True, eq=False)
class Patches:
    points: np.ndarray  # (N, 3) one for each cell, without outliers
    normals: np.ndarray  # (N, 3)
    areas: np.ndarray  # (N,) of the surface that each point stands for
    indices: np.ndarray  # (N,) each point's patch
    links: np.ndarray  # (L, 2) pairs of nearby points in different patches
    is_contact: np.ndarray  # (L,) whether the two are neighbors on a surface, rather than across a gap


def build_patches(points: np.ndarray) -> Patches:
    """Patches of the (N, 3) `points`, small enough that few of them span two objects."""
    points = downsample_points(points, CELL_SIZE)
    distances, neighbors = KDTree(points).query(points, list(range(2, _NEIGHBOR_COUNT + 2)))
    radii = distances[:, -1].clip(max=1)
    is_inlier = radii <= max(_MIN_OUTLIER_DISTANCE, _OUTLIER_SPACINGS * np.median(radii))
    new_rows = np.append(np.where(is_inlier, np.cumsum(is_inlier) - 1, -1), -1)
    points, radii, distances = points[is_inlier], radii[is_inlier], distances[is_inlier]
    neighbors = new_rows[neighbors[is_inlier]]
    # Where a scan is sparse, neighbors on one surface are farther apart.
    limit = max(2 * _CONTACT_DISTANCE, float(np.median(radii)))
    max_distances = np.minimum(radii[:, None], radii[neighbors]).clip(_CONTACT_DISTANCE, limit)
    rows, columns = np.nonzero((neighbors >= 0) & (distances <= max_distances))
    contacts = np.column_stack([rows, neighbors[rows, columns]])

    normals = estimate_normals(points, 12)
    areas = (np.pi * radii**2 / _NEIGHBOR_COUNT).clip(max=(3 * CELL_SIZE) ** 2)
    first, second = contacts.T
    offsets = points[first] - points[second]
    costs = 1 - np.abs(np.vecdot(normals[first], normals[second]))
    costs += 3 * np.abs(np.vecdot(offsets, normals[first])) + distances[rows, columns]
    roots = _grow_patches(points, normals, areas, contacts[np.argsort(costs)])
    indices = np.unique(roots, return_inverse=True)[1]

    links = np.vstack([contacts, _link_across_gaps(points, indices)])
    is_between = indices[links[:, 0]] != indices[links[:, 1]]
    is_contact = np.arange(len(links)) < len(contacts)
    return Patches(points, normals, areas, indices, links[is_between], is_contact[is_between])


def _link_across_gaps(points: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """(L, 2) pairs among a few points of each patch, since occlusion separates the parts of one object."""
    cells = np.unique(compute_cell_keys(points, _LINK_CELL_SIZE), return_inverse=True)[1]
    rows = np.unique(indices * len(points) + cells, return_index=True)[1]
    sparse = points[rows]
    distances, neighbors = KDTree(sparse).query(sparse, _LINK_COUNT, distance_upper_bound=_MAX_LINK_DISTANCE)
    starts, columns = np.nonzero(np.isfinite(distances))
    return np.column_stack([rows[starts], rows[neighbors[starts, columns]]])


@compile_kernel()
def _find_root(parents: np.ndarray, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@compile_kernel()
def _grow_patches(
    points: np.ndarray, normals: np.ndarray, areas: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """(N,) union-find roots. One pass over `edges` joins coplanar patches; a second absorbs tiny ones."""
    parents, counts = np.arange(len(points)), np.ones(len(points))
    centers, normals, areas = points.copy(), normals.copy(), areas.copy()
    for is_absorbing in (False, True):
        for edge in range(len(edges)):
            large, small = _find_root(parents, edges[edge, 0]), _find_root(parents, edges[edge, 1])
            if large == small:
                continue
            if counts[large] < counts[small]:
                large, small = small, large
            cosine = step = 0.0
            for axis in range(3):
                cosine += normals[large, axis] * normals[small, axis]
                step += normals[large, axis] * (centers[large, axis] - centers[small, axis])
            if is_absorbing:
                if counts[small] >= _MIN_PATCH_POINTS:
                    continue
            elif (
                abs(cosine) < _PATCH_COSINE
                or abs(step) > _MAX_PATCH_STEP
                or areas[large] + areas[small] > _MAX_PATCH_AREA
            ):
                continue
            parents[small] = large
            counts[large] += counts[small]
            areas[large] += areas[small]
            weight, squared_length = counts[small] / counts[large], 0.0
            for axis in range(3):
                centers[large, axis] += weight * (centers[small, axis] - centers[large, axis])
                normals[large, axis] += weight * (
                    np.sign(cosine) * normals[small, axis] - normals[large, axis]
                )
                squared_length += normals[large, axis] ** 2
            normals[large] /= np.sqrt(squared_length)
    for row in range(len(points)):
        parents[row] = _find_root(parents, row)
    return parents
