"""A shape's points in screen space, for tools that select them with the pointer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fgviewer.jobs.result import PaneResult
from fgviewer.state.camera import Camera, Size
from fgviewer.state.view import Slice

MAX_HOLE_RADIUS_PIXELS = 4

type Pixel = tuple[float, float]


@dataclass(frozen=True, eq=False)
class DepthTest:
    max_depths: np.ndarray  # (height, width) at any resolution: the greatest visible depth, top row first
    size: Size  # of the pane, in logical pixels

    def find_visible(self, pixels: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """Return (n,) whether each point is inside the pane and not occluded."""
        fractions = pixels / self.size
        rows = np.flatnonzero(((fractions >= 0) & (fractions < 1)).all(axis=1))
        x, y = (fractions[rows] * self.max_depths.shape[::-1]).astype(np.intp).T
        visible = np.zeros(len(pixels), bool)
        visible[rows] = depths[rows] <= self.max_depths[y, x]
        return visible


@dataclass(frozen=True, eq=False)
class ShapeProjection:
    """Each array has one row for each of the shape's n points."""

    pixels: np.ndarray  # (n, 2) float32, from the pane's top left corner
    depths: np.ndarray  # (n,) distances along the camera's axis, in sides of the unit box
    unclipped: np.ndarray  # (n,) bool: in front of the camera, and not removed by the slice
    visible: np.ndarray  # (n,) bool: unclipped, inside the pane, and not occluded by the shape
    faces: np.ndarray | None
    depth_test: DepthTest

    def with_points(self, pixels: np.ndarray, depths: np.ndarray) -> ShapeProjection:
        """Return the projection of other, unclipped points in the same view."""
        visible = self.depth_test.find_visible(pixels, depths)
        return ShapeProjection(pixels, depths, np.ones(len(pixels), bool), visible, None, self.depth_test)

    def select_stroke(self, start: Pixel, end: Pixel, radius: float, visible_only: bool = True) -> np.ndarray:
        """Return the rows within `radius` pixels of the segment from `start` to `end`."""
        rows = self._select_box(
            np.minimum(start, end) - radius, np.maximum(start, end) + radius, visible_only
        )
        offsets, direction = self.pixels[rows] - start, np.subtract(end, start)
        fractions = np.clip(offsets @ direction / max(direction @ direction, 1e-12), 0, 1)
        return rows[np.square(offsets - fractions[:, None] * direction).sum(axis=1) <= radius**2]

    def select_polygon(self, vertices: ArrayLike, visible_only: bool = True) -> np.ndarray:
        """Return the rows inside the polygon with (m, 2) `vertices` in pixels, by the even-odd rule."""
        vertices = np.asarray(vertices, float)
        if len(vertices) < 3:
            return np.empty(0, np.intp)
        rows = self._select_box(vertices.min(axis=0), vertices.max(axis=0), visible_only)
        rows = rows[np.argsort(self.pixels[rows, 1])]  # so that each edge tests only the points it spans
        x, y = self.pixels[rows].T.astype(float, order="C")
        is_inside = np.zeros(len(rows), bool)
        for (x0, y0), (x1, y1) in zip(vertices, np.roll(vertices, -1, axis=0), strict=True):
            if y0 != y1:
                span = slice(*np.searchsorted(y, sorted((y0, y1))))
                is_inside[span] ^= x[span] < x0 + (y[span] - y0) * ((x1 - x0) / (y1 - y0))
        return np.sort(rows[is_inside])

    def find_nearest(self, pixel: Pixel, radius: float = 12) -> int | None:
        """Return the first corner of the face under `pixel`, or else the nearest visible row in `radius`."""
        if self.faces is not None and (face := self._find_face(self.faces, pixel)) is not None:
            return int(self.faces[face, 0])
        rows = self.select_stroke(pixel, pixel, radius)
        return int(rows[np.square(self.pixels[rows] - pixel).sum(axis=1).argmin()]) if len(rows) else None

    def intersect_faces(self, faces: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Return the depths of (m, 3) `faces` at their (m, 2) `pixels`; infinity where one misses."""
        x, y = (self.pixels[faces] - pixels[:, None]).transpose(2, 0, 1)
        # Twice the signed area of the triangle that the pixel forms with the edge opposite each corner.
        areas = x[:, (1, 2, 0)] * y[:, (2, 0, 1)] - x[:, (2, 0, 1)] * y[:, (1, 2, 0)]
        with np.errstate(divide="ignore", invalid="ignore"):
            weights = areas / areas.sum(axis=1, keepdims=True)
            depths = 1 / (weights / self.depths[faces]).sum(axis=1)
        return np.where((weights >= 0).all(axis=1), depths, np.inf)

    def _select_box(self, low: np.ndarray, high: np.ndarray, visible_only: bool) -> np.ndarray:
        x, y = self.pixels.T
        is_candidate = self.visible if visible_only else self.unclipped
        rows = np.flatnonzero(is_candidate & (x >= float(low[0])) & (x <= float(high[0])))
        return rows[(y[rows] >= low[1]) & (y[rows] <= high[1])]

    def _find_face(self, faces: np.ndarray, pixel: Pixel) -> int | None:
        depths = self.intersect_faces(faces, np.array([pixel], np.float32))
        depths[~self.unclipped[faces].any(axis=1)] = np.inf
        return int(depths.argmin()) if np.isfinite(depths).any() else None


def project_shape(
    result: PaneResult,
    slice_: Slice | None,
    camera: Camera,
    size: Size,
    depth_map: np.ndarray,
    tolerance: float,
) -> ShapeProjection:
    """Project `result.shape` into a pane of `size` logical pixels.

    `depth_map` is the (height, width) depth of the rendered surface at any resolution, top row first. A point
    is visible if it is at most `tolerance` behind that surface in its pixel or in a neighboring one.
    """
    matrix = result.prepared.frame.matrix
    positions = result.shape.points @ matrix[:3, :3].T + matrix[:3, 3]
    pixels, depths = camera.project(positions, size)
    unclipped = depths > 0
    if slice_ is not None:
        unclipped &= slice_.compute_visibility(positions, result.render_data.grid_size)
    # A morphological closing of the surface, so that a cloud's far side is not visible through pinholes.
    hole_radius = MAX_HOLE_RADIUS_PIXELS if result.surface.faces is None else 0
    max_depths = _filter_square(
        _filter_square(depth_map, hole_radius, np.minimum), hole_radius + 1, np.maximum
    )
    depth_test = DepthTest(max_depths + tolerance, size)
    visible = unclipped & depth_test.find_visible(pixels, depths)
    pixels = np.asfortranarray(np.clip(pixels, -1e9, 1e9), np.float32)  # selection scans one column at a time
    return ShapeProjection(pixels, depths, unclipped, visible, result.surface.faces, depth_test)


def _filter_square(image: np.ndarray, radius: int, reduce: np.ufunc) -> np.ndarray:
    """Apply `reduce` to the square within `radius` of each pixel."""
    image = image.copy()
    for view in (image, image.T) * radius:
        pairs = reduce(view[:-1], view[1:])
        view[0], view[1:-1], view[-1] = pairs[0], reduce(pairs[:-1], pairs[1:]), pairs[-1]
    return image
