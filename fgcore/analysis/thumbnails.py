"""Small shaded images of shapes, rasterized without OpenGL so that any thread or a server can make them."""

import numpy as np

from fgcore.preprocessing.pipeline import preprocess_shape
from fgcore.settings import Settings
from fgcore.shape import Shape
from fgcore.system.jit import compile_kernel

DEFAULT_COLOR = (150, 180, 215)
UNLABELED_COLOR = (154, 160, 170)
MAX_CLOUD_POINTS = 8192
_OVERSAMPLING = 2
_MARGIN = 0.06
_AMBIENT, _DIFFUSE = 0.55, 0.65
_LIGHT_DIRECTION = np.array([-0.35, -0.65, -0.67])  # in image axes: toward the upper left, in front


def _make_view_axes(azimuth_degrees: float = -55.0, elevation_degrees: float = 24.0) -> np.ndarray:
    """Return a (3, 3) matrix whose columns are the image's right, down and depth directions."""
    azimuth, elevation = np.radians([azimuth_degrees, elevation_degrees])
    horizontal = np.cos(elevation)
    depth = -np.array([np.cos(azimuth) * horizontal, np.sin(azimuth) * horizontal, np.sin(elevation)])
    right = np.array([-np.sin(azimuth), np.cos(azimuth), 0.0])
    return np.stack([right, np.cross(depth, right), depth], axis=1)


def render_thumbnail(
    shape: Shape, up: str = "z", size: int = 96, label_colors: np.ndarray | None = None
) -> np.ndarray:
    """Return a (size, size, 4) uint8 RGBA image on a transparent background, from the front right and above.

    `label_colors` is (P, 3) uint8, indexed by `shape.labels`. A face takes the label of its first corner.
    """
    preprocessed = preprocess_shape(shape, Settings(points=MAX_CLOUD_POINTS, up=up))
    resolution, view_axes = size * _OVERSAMPLING, _make_view_axes()
    projected = preprocessed.points @ view_axes
    low, high = projected.min(axis=0), projected.max(axis=0)
    scale = resolution * (1 - 2 * _MARGIN) / max((high - low)[:2].max(), 1e-6)

    def project_to_pixels(unit_points: np.ndarray) -> np.ndarray:
        return (unit_points @ view_axes - (low + high) / 2) * scale + resolution / 2

    depth, brightness = np.full((resolution, resolution), np.inf), np.zeros((resolution, resolution))
    primitives = np.zeros((resolution, resolution), np.int64)  # the point or face that each pixel shows
    if shape.faces is None:
        radius = np.clip(2 * resolution / np.sqrt(len(projected)), resolution / 60, resolution / 18)
        _rasterize_points(project_to_pixels(preprocessed.points), radius, depth, primitives)
        depth, brightness = _reconstruct_surface(depth, radius)
        point_rows = preprocessed.rows[primitives]
    else:
        vertices = project_to_pixels(preprocessed.frame.to_unit(shape.points))
        _rasterize_faces(vertices, shape.faces, _LIGHT_DIRECTION, depth, brightness, primitives)
        point_rows = shape.faces[primitives, 0]
    palette, color_indices = np.array([DEFAULT_COLOR], np.float64), np.zeros_like(primitives)
    if label_colors is not None and shape.labels is not None:
        palette, labels = (
            np.vstack([label_colors, UNLABELED_COLOR], dtype=np.float64),
            shape.labels[point_rows],
        )
        color_indices[:] = np.where((labels >= 0) & (labels < len(label_colors)), labels, len(label_colors))
    return _shade_and_downsample(depth, brightness, color_indices, palette, _OVERSAMPLING)


def _reconstruct_surface(depth: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the depth and brightness of a surface, given the depth of oversized discs of `radius` pixels."""
    from scipy.ndimage import maximum_filter, uniform_filter

    # Shrinking the discs again completes a morphological closing, which fills the gaps between points.
    depth = maximum_filter(depth, 2 * int(0.55 * radius) + 1)
    is_covered, window = np.isfinite(depth), 2 * int(0.7 * radius) + 1
    coverage = np.maximum(uniform_filter(is_covered.astype(float), window), 1e-6)
    smoothed = uniform_filter(np.where(is_covered, depth, 0), window) / coverage
    y_slope, x_slope = np.gradient(smoothed)
    light_x, light_y, light_z = _LIGHT_DIRECTION
    incidence = (x_slope * light_x + y_slope * light_y - light_z) / np.sqrt(x_slope**2 + y_slope**2 + 1)
    return depth, _AMBIENT + _DIFFUSE * np.maximum(incidence, 0)


@compile_kernel()
def _rasterize_points(points: np.ndarray, radius: float, depth: np.ndarray, primitives: np.ndarray) -> None:
    resolution = len(depth)
    for index in range(len(points)):
        x, y, z = points[index]
        for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, resolution)):
            for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, resolution)):
                if (column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2 <= radius**2 and z < depth[row, column]:
                    depth[row, column] = z
                    primitives[row, column] = index


@compile_kernel()
def _rasterize_faces(
    vertices: np.ndarray,
    faces: np.ndarray,
    light: np.ndarray,
    depth: np.ndarray,
    brightness: np.ndarray,
    primitives: np.ndarray,
) -> None:
    resolution = len(depth)
    for face in range(len(faces)):
        x, y, z = vertices[faces[face, 0]]
        bx, by, bz = vertices[faces[face, 1]]
        cx, cy, cz = vertices[faces[face, 2]]
        ux, uy, uz, vx, vy, vz = bx - x, by - y, bz - z, cx - x, cy - y, cz - z
        nx, ny, area = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        if abs(area) < 1e-12:
            continue
        incidence = -np.sign(area) * (nx * light[0] + ny * light[1] + area * light[2])
        shade = _AMBIENT + _DIFFUSE * max(incidence, 0.0) / np.sqrt(nx * nx + ny * ny + area * area)
        left, right = int(max(min(x, bx, cx), 0.0)), int(min(max(x, bx, cx) + 1, resolution))
        for row in range(int(max(min(y, by, cy), 0.0)), int(min(max(y, by, cy) + 1, resolution))):
            for column in range(left, right):
                px, py = column + 0.5 - x, row + 0.5 - y
                u, v = (px * vy - py * vx) / area, (py * ux - px * uy) / area
                if u >= 0 and v >= 0 and u + v <= 1 and z + u * uz + v * vz < depth[row, column]:
                    depth[row, column] = z + u * uz + v * vz
                    brightness[row, column] = shade
                    primitives[row, column] = face


@compile_kernel()
def _shade_and_downsample(
    depth: np.ndarray,
    brightness: np.ndarray,
    color_indices: np.ndarray,
    palette: np.ndarray,
    oversampling: int,
) -> np.ndarray:
    """Apply eye-dome lighting, which darkens pixels just behind a depth edge, and average the subpixels."""
    resolution = len(depth)
    size, offset, last = resolution // oversampling, max(resolution // 80, 1), resolution - 1
    image, color = np.zeros((size, size, 4), np.uint8), np.zeros(3)
    for pixel in range(size * size):
        color[:], covered_count = 0.0, 0
        for subpixel in range(oversampling**2):
            row = pixel // size * oversampling + subpixel // oversampling
            column = pixel % size * oversampling + subpixel % oversampling
            if np.isinf(depth[row, column]):
                continue
            occlusion = 0.0
            for row_step, column_step in ((offset, 0), (-offset, 0), (0, offset), (0, -offset)):
                neighbor = depth[min(max(row + row_step, 0), last), min(max(column + column_step, 0), last)]
                occlusion += min(max((depth[row, column] - neighbor) / resolution - 0.035, 0.0), 0.1)
            shade = brightness[row, column] * np.exp(-4 * occlusion)
            for channel in range(3):
                color[channel] += shade * palette[color_indices[row, column], channel]
            covered_count += 1
        if covered_count:
            for channel in range(3):
                image[pixel // size, pixel % size, channel] = min(color[channel] / covered_count, 255)
            image[pixel // size, pixel % size, 3] = 255 * covered_count // oversampling**2
    return image
