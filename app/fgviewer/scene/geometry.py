"""Vertex arrays for cubes, box outlines and the floor grid."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

CUBE_CORNERS = np.array(
    [[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)], np.float32
)
CUBE_EDGES = np.array([0, 1, 2, 3, 4, 5, 6, 7, 0, 2, 1, 3, 4, 6, 5, 7, 0, 4, 1, 5, 2, 6, 3, 7])
CUBE_QUADS = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
CUBE_TRIANGLES = CUBE_QUADS[:, [0, 1, 2, 0, 2, 3]].astype(np.int32).ravel()


def build_box_outline(low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """Return the (24, 3) float32 end points of a box's edges."""
    return np.where(CUBE_CORNERS < 0, low, high).astype(np.float32)[CUBE_EDGES]


def build_cubes(centers: np.ndarray, sides: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Return (8n, 3) vertices and (n, 36) triangle indices for (n, 3) `centers` and (n,) `sides`."""
    vertices = (centers[:, None] + CUBE_CORNERS * np.reshape(sides, (-1, 1, 1))).reshape(-1, 3)
    return vertices, np.arange(0, len(vertices), 8, dtype=np.int32)[:, None] + CUBE_TRIANGLES


@lru_cache(4)
def build_floor_grid(height: float) -> np.ndarray:
    """Return the (36, 3) end points of an 8 x 8 grid on the unit square, just below z = `height`."""
    offsets, ends = np.repeat(np.linspace(0, 1, 9), 2), np.tile([0.0, 1.0], 9)
    return np.column_stack([np.r_[offsets, ends], np.r_[ends, offsets], np.full(36, height - 1e-3)])
