"""The drawn part of a shape, in the form that is uploaded to the graphics card."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fgcore.shape import Shape
from fgcore.system.allocator import release_freed_memory
from fgviewer.jobs.splats import Splats, fit_splats

MAX_DRAWN_POINTS = 200_000
MAX_DRAWN_FACES = 1_000_000
MAX_FITTED_POINTS = 20_000


def sample_stratified_rows(row_count: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` ascending rows, one drawn from each equal range, to avoid aliasing."""
    if row_count <= max_count:
        return np.arange(row_count)
    bounds = np.arange(max_count + 1) * row_count // max_count
    return np.random.default_rng(0).integers(bounds[:-1], bounds[1:])


@dataclass(frozen=True, eq=False)
class Surface:
    shape: Shape
    rows: np.ndarray  # (n,) ascending rows of `shape.points`
    vertices: np.ndarray  # (n, 3) float32, centered and scaled, because survey coordinates exceed float32
    to_source: np.ndarray  # (4, 4), from `vertices` to the file's coordinates
    faces: np.ndarray | None
    splats: Splats | None  # where there are no faces

    @classmethod
    def from_shape(cls, shape: Shape) -> Surface:
        faces = shape.faces if shape.faces is not None and len(shape.faces) <= MAX_DRAWN_FACES else None
        point_count = len(shape.points)
        rows = sample_stratified_rows(point_count, MAX_DRAWN_POINTS if faces is None else point_count)
        points = shape.points.take(rows, axis=0).astype(np.float64)
        # Unlike the mean, the median stays on the shape when there are distant outliers.
        center = np.median(points[:: len(points) // 255 + 1], axis=0)
        points -= center
        scale = float(np.abs(points).max()) or 1.0
        to_source = np.diag([scale, scale, scale, 1.0])
        to_source[:3, 3] = center
        points /= scale
        splats = None
        if faces is None:
            splats = fit_splats(points, sample_stratified_rows(len(points), MAX_FITTED_POINTS))
        release_freed_memory(point_count)
        return cls(shape, rows, points.astype(np.float32), to_source, faces, splats)

    @cached_property
    def positions(self) -> np.ndarray:
        """(m, 3) in the file's coordinates: the center of each drawn face, or each drawn point."""
        if self.faces is None:
            return self.shape.points.take(self.rows, axis=0)
        return self.shape.points.take(self.faces.T, axis=0).mean(axis=0, dtype=np.float64)

    def gather_values(self, values: np.ndarray) -> np.ndarray:
        """Map per-point `values` of the shape to `positions`. A face takes the value of its first corner."""
        return values.take(self.rows if self.faces is None else self.faces[:, 0], axis=0)
