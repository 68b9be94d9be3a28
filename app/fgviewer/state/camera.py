"""A turntable camera, whose up direction is always +Z."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fgviewer.state.view import Point, as_point

VIEW_ANGLE = 26.0  # degrees across the pane's shorter side
DISTANCE_RANGE = (0.05, 40.0)
DEGREES_PER_PIXEL = 0.4

Size = tuple[float, float]


@dataclass(frozen=True)
class Camera:
    azimuth: float = -58.0
    elevation: float = 22.0
    distance: float = 3.55
    target: Point = (0.5, 0.5, 0.44)

    @property
    def axes(self) -> np.ndarray:
        """Rows: the screen's right, the screen's up, and towards the viewer."""
        azimuth, elevation = math.radians(self.azimuth), math.radians(self.elevation)
        cos_a, sin_a, cos_e, sin_e = (
            math.cos(azimuth),
            math.sin(azimuth),
            math.cos(elevation),
            math.sin(elevation),
        )
        right, up = (-sin_a, cos_a, 0.0), (-sin_e * cos_a, -sin_e * sin_a, cos_e)
        return np.array([right, up, (cos_e * cos_a, cos_e * sin_a, sin_e)])

    @property
    def position(self) -> np.ndarray:
        return self.target + self.distance * self.axes[2]

    def apply_orbit(self, right: float, down: float) -> Camera:
        elevation = min(90.0, max(-90.0, self.elevation + down * DEGREES_PER_PIXEL))
        return replace(self, azimuth=self.azimuth - right * DEGREES_PER_PIXEL, elevation=elevation)

    def apply_pan(self, right: float, down: float, size: Size) -> Camera:
        return replace(self, target=as_point(self.target - self.unproject_drag(right, down, size)))

    def apply_zoom(self, factor: float) -> Camera:
        return replace(self, distance=min(DISTANCE_RANGE[1], max(DISTANCE_RANGE[0], self.distance / factor)))

    def unproject_drag(self, right: float, down: float, size: Size) -> np.ndarray:
        """The (3,) translation, at the target's depth, of a drag by `right` and `down` pixels."""
        return np.array([right, -down]) @ self.axes[:2] * self.distance / _compute_focal_length(size)

    def project_length(self, length: float, size: Size) -> float:
        """The size in pixels of `length` at the target's depth."""
        return length * _compute_focal_length(size) / self.distance

    def project(self, points: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
        """(n, 2) pixels from the pane's top left corner, and (n,) depths."""
        view_points = (points - self.position) @ self.axes.T
        depth = -view_points[:, 2]
        scale = _compute_focal_length(size) / np.maximum(depth, 1e-9)
        return view_points[:, :2] * scale[:, None] * (1, -1) + np.divide(size, 2), depth

    def compute_ray(self, x: float, y: float, size: Size) -> np.ndarray:
        """The direction through a pixel, scaled so that `position + depth * ray` lies at that depth."""
        focal_length = _compute_focal_length(size)
        return (
            np.array([(x - size[0] / 2) / focal_length, (size[1] / 2 - y) / focal_length, -1.0]) @ self.axes
        )


def _compute_focal_length(size: Size) -> float:
    return max(min(size), 1.0) / 2 / math.tan(math.radians(VIEW_ANGLE / 2))
