"""Small pictures of a block's cells, rasterized with NumPy fast enough to follow a slider."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fgviewer.state.camera import Camera

_AXES = Camera().axes  # rows: right, up, towards the viewer
_UNIT_BOX_EXTENT = float(np.abs(_AXES[:2]).sum(axis=1).max())
_FACE_BRIGHTNESS = np.array([0.66, 0.83, 1.0], np.float32)  # of the faces normal to x, y and z
_SEAM_PIXELS = 0.4  # cubes are enlarged by this much, which hides the rounding of their positions


@dataclass(frozen=True, eq=False)
class CellRaster:
    """The cell and the face that each pixel shows. Blocks of one resolution share it."""

    pixel_count: int  # the picture's width and height
    pixels: np.ndarray  # (P,) the covered pixels, as indices of the flattened picture
    cell_rows: np.ndarray  # (P,)
    faces: np.ndarray  # (P,) the axis that the face is normal to

    @classmethod
    def from_cells(cls, cells: np.ndarray, grid_size: float, pixel_count: int) -> CellRaster:
        """Rasterize (M, 3) integer `cells` as cubes, seen from the default camera's direction."""
        projected = _AXES.astype(np.float32) @ cells.T.astype(np.float32)
        low, high = projected[:2].min(axis=1), projected[:2].max(axis=1)
        extent = max(float((high - low).max()) + _UNIT_BOX_EXTENT, grid_size / 2)
        # Quantized, so that the cached cube sprites are reused.
        cell_pixels = max(int(32 * (pixel_count - 5) / extent), 1) / 32
        order = np.argsort(projected[2])
        offsets_from_center = (projected[:2, order] - (low + high)[:, None] / 2) * cell_pixels
        right, up = np.rint(offsets_from_center).astype(np.intp)
        centers = (pixel_count // 2 - up) * pixel_count + pixel_count // 2 + right
        offsets, faces = _rasterize_cube(cell_pixels, pixel_count)
        face_ids = np.full(pixel_count**2, -1, np.intp)
        # Far cubes come first, and the last write to a pixel wins.
        face_ids.put(centers[:, None] + offsets, 3 * order[:, None] + faces, mode="clip")
        pixels = np.flatnonzero(face_ids >= 0)
        return cls(pixel_count, pixels, *np.divmod(face_ids[pixels], 3))

    def render_values(self, values: np.ndarray, palette: np.ndarray) -> np.ndarray:
        """Map the range of (M,) `values` to a result of `shade_colors`.

        Returns (pixel_count, pixel_count, 4) uint8 RGBA with a transparent background.
        """
        low, high = values.min(), values.max()
        levels = ((values - low) * ((len(palette) - 1) / (high - low or 1))).astype(np.intp)
        image = np.zeros(self.pixel_count**2, np.uint32)
        image[self.pixels] = palette.take(3 * levels[self.cell_rows] + self.faces)
        return image.view(np.uint8).reshape(self.pixel_count, self.pixel_count, 4)


def shade_colors(colors: np.ndarray) -> np.ndarray:
    """(n, 3) packed RGBA of a cube's three visible faces, for each of (n, 3) uint8 `colors`."""
    shaded = np.full((len(colors), 3, 4), 255, np.uint8)
    shaded[..., :3] = colors[:, None] * _FACE_BRIGHTNESS[:, None]
    return shaded.view(np.uint32)[..., 0]


@lru_cache(512)
def _rasterize_cube(side_pixels: float, image_width: int) -> tuple[np.ndarray, np.ndarray]:
    """A cube's pixels as offsets in a flat image, and the axis of the face that each pixel shows."""
    half_side = side_pixels / 2 + _SEAM_PIXELS
    radius = int(half_side * _UNIT_BOX_EXTENT) + 1
    down, right = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    origins = right[:, None] * _AXES[0] - down[:, None] * _AXES[1]
    # The depths at which each pixel's ray crosses the near and the far plane of each axis.
    middle, half_width = -origins / _AXES[2], half_side / np.abs(_AXES[2])
    near, far = middle + half_width, middle - half_width
    is_hit = near.min(axis=1) >= far.max(axis=1)
    return (down * image_width + right)[is_hit], near.argmin(axis=1)[is_hit]
