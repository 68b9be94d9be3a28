"""Selecting a shape's points with the pointer. On a mesh, a selected face contributes all its corners."""

import math

import numpy as np

from fgviewer.scene.projection import Pixel, ShapeProjection

PATH_STEP_PIXELS = 3
MAX_PATH_SAMPLES = 64
COINCIDENT_DEPTH = 1e-4  # in sides of the unit box; CAD exports often store each face twice


class PointSelector:
    """Every method returns rows of the shape's points, in ascending order."""

    def __init__(self, projection: ShapeProjection) -> None:
        self.projection = projection

    def select_stroke(self, start: Pixel, end: Pixel, radius: float, visible_only: bool) -> np.ndarray:
        return self.projection.select_stroke(start, end, radius, visible_only)

    def select_polygon(self, vertices: np.ndarray, visible_only: bool) -> np.ndarray:
        return self.projection.select_polygon(vertices, visible_only)


class MeshSelector(PointSelector):
    """Also selects the faces whose centers are in the region and, so that any face can be hit, those under
    the pointer. A face that the slice cuts is left out, because some of its corners are hidden.
    """

    def __init__(self, projection: ShapeProjection, faces: np.ndarray) -> None:
        super().__init__(projection)
        self._faces = faces[projection.unclipped[faces].all(axis=1)]
        corners = self._faces.T
        (x, y), depths = projection.pixels.T[:, corners], projection.depths[corners]
        self._bounds = x.min(axis=0), x.max(axis=0), y.min(axis=0), y.max(axis=0)
        weights = depths / depths.sum(axis=0)  # perspective-correct
        centers = np.array([(x * weights).sum(axis=0), (y * weights).sum(axis=0)], np.float32).T
        self._centers = projection.with_points(centers, depths.mean(axis=0))

    def select_stroke(self, start: Pixel, end: Pixel, radius: float, visible_only: bool) -> np.ndarray:
        sample_count = min(math.ceil(math.dist(start, end) / PATH_STEP_PIXELS) + 1, MAX_PATH_SAMPLES)
        return self._add_corners(
            super().select_stroke(start, end, radius, visible_only),
            self._centers.select_stroke(start, end, radius, visible_only),
            self._find_faces(np.linspace(start, end, sample_count), visible_only),
        )

    def select_polygon(self, vertices: np.ndarray, visible_only: bool) -> np.ndarray:
        rows = self._add_corners(
            super().select_polygon(vertices, visible_only),
            self._centers.select_polygon(vertices, visible_only),
        )
        if len(rows) or len(vertices) < 3:
            return rows
        return self._add_corners(rows, self._find_faces(vertices.mean(axis=0, keepdims=True), visible_only))

    def _add_corners(self, rows: np.ndarray, *face_indices: np.ndarray) -> np.ndarray:
        return np.union1d(rows, self._faces[np.concatenate(face_indices)])

    def _find_faces(self, pixels: np.ndarray, visible_only: bool) -> np.ndarray:
        """Return the indices of the faces that cover any of the (m, 2) `pixels`."""
        (left, top), (right, bottom) = pixels.min(axis=0).tolist(), pixels.max(axis=0).tolist()
        min_x, max_x, min_y, max_y = self._bounds
        candidates = np.flatnonzero((max_x >= left) & (min_x <= right) & (max_y >= top) & (min_y <= bottom))
        min_x, max_x, min_y, max_y = (bound[candidates] for bound in self._bounds)
        x, y = pixels.T[:, :, None]
        pixel_indices, columns = np.nonzero((max_x >= x) & (min_x <= x) & (max_y >= y) & (min_y <= y))
        face_indices = candidates[columns]
        depths = self.projection.intersect_faces(self._faces[face_indices], pixels[pixel_indices])
        is_hit = np.isfinite(depths)
        if visible_only:
            nearest_depths = np.full(len(pixels), np.inf)
            np.minimum.at(nearest_depths, pixel_indices, depths)
            is_hit &= depths <= nearest_depths[pixel_indices] + COINCIDENT_DEPTH
            is_hit &= self.projection.depth_test.find_visible(pixels[pixel_indices], depths)
        return face_indices[is_hit]


def make_selector(projection: ShapeProjection) -> PointSelector:
    faces = projection.faces
    return PointSelector(projection) if faces is None else MeshSelector(projection, faces)
