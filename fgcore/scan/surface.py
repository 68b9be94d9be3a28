"""A floor, wall or ceiling: a plane plus a smooth height field, since reconstructed surfaces bend."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter

from fgcore.scan.geometry import fit_plane, make_basis

# Lengths are in meters.
_CELL_SIZE = 0.15
_MAX_CELLS = 400  # along one side
_SMOOTHING_CELLS = (1.5, 5.0)  # the wide kernel bridges the gaps that the narrow one leaves
_GROWTH_STEPS = 4
_GROWTH_DISTANCE = 0.045
_MAX_BEND = 0.2
_TOLERANCE_SIGMAS = 3.0
_TOLERANCE_RANGE = (0.03, 0.09)


@dataclass(frozen=True, eq=False)
class Surface:
    """All points are (N, 3), in meters from the layout's origin and along the file's axes."""

    basis: np.ndarray  # (3, 3) rows: two directions in the plane, and its normal
    corner: np.ndarray  # (2,) plane coordinates of the first cell
    cell_size: float
    offsets: np.ndarray  # (rows, columns) position of the surface along the normal
    tolerances: np.ndarray  # (rows, columns) half of its thickness, noise included

    @property
    def normal(self) -> np.ndarray:
        """(3,) unit normal; a floor's points up."""
        return self.basis[2]

    def find_cells(self, points: np.ndarray) -> np.ndarray:
        """(N,) flat index of each point's cell, or of the nearest cell at the border."""
        cells = (points @ self.basis[:2].T - self.corner) / self.cell_size
        rows, columns = cells.clip(0, np.subtract(self.offsets.shape, 1)).astype(np.intp).T
        return rows * self.offsets.shape[1] + columns

    def measure_distances(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N,) signed distance of each point along the normal, and (N,) the tolerance there."""
        cells = self.find_cells(points)
        return points @ self.normal - self.offsets.take(cells), self.tolerances.take(cells)

    def is_at_or_behind(self, points: np.ndarray) -> np.ndarray:
        distances, tolerances = self.measure_distances(points)
        return distances <= tolerances


def fit_surface(seeds: np.ndarray, candidates: np.ndarray, direction: np.ndarray) -> Surface:
    """Grow a surface from the coplanar `seeds` through `candidates`, the points with a suitable normal.

    Its normal is on the side of `direction`. It follows a gradual bend, but does not climb a step.
    """
    normal, offset = fit_plane(seeds, direction)
    candidates = candidates[np.abs(candidates @ normal - offset) < _MAX_BEND]
    basis = make_basis(normal)
    planar = np.vstack([seeds, candidates]) @ basis[:2].T
    extent = np.ptp(planar, axis=0)
    cell_size = max(_CELL_SIZE, float(extent.max()) / _MAX_CELLS)
    flat = np.full((extent / cell_size).astype(int) + 1, offset)
    surface, inliers = Surface(basis, planar.min(axis=0), cell_size, flat, flat), seeds
    for _ in range(_GROWTH_STEPS):
        surface = replace(surface, offsets=_smooth_values(surface, inliers, inliers @ normal))
        is_inlier = np.abs(surface.measure_distances(candidates)[0]) < _GROWTH_DISTANCE
        inliers = candidates[is_inlier] if is_inlier.any() else inliers
    variances = _smooth_values(surface, inliers, surface.measure_distances(inliers)[0] ** 2)
    return replace(surface, tolerances=(_TOLERANCE_SIGMAS * np.sqrt(variances)).clip(*_TOLERANCE_RANGE))


def _smooth_values(surface: Surface, points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The local mean of the points' `values` in each cell of `surface`, by normalized convolution."""
    cells, shape = surface.find_cells(points), surface.offsets.shape
    totals = np.array([np.bincount(cells, weights, surface.offsets.size) for weights in (values, None)])
    narrow, wide = (
        gaussian_filter(totals.reshape(2, *shape), sigma, axes=(1, 2)) for sigma in _SMOOTHING_CELLS
    )
    sums, counts = narrow + 0.02 * wide
    return (sums + 1e-6 * values.mean()) / (counts + 1e-6)
