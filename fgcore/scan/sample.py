"""Subsampling. Decisions about a scan are made on a bounded sample, and then applied to every point."""

from collections.abc import Callable

import numpy as np

_BLOCK_POINTS = 250_000


def compute_cell_keys(points: np.ndarray, cell_size: float) -> np.ndarray:
    """(N,) int64 key of the grid cell of each of the (N, 2) or (N, 3) `points`, with 20 bits per axis."""
    keys = np.zeros(len(points), np.int64)
    for coordinates in points.T:
        keys = keys << 20 | (coordinates / cell_size + 2**19).clip(1, 2**20 - 2).astype(np.int64)
    return keys


def sum_by_group(values: np.ndarray, groups: np.ndarray, group_count: int) -> np.ndarray:
    """(group_count, C) sums of the rows of the (N, C) `values`, by their (N,) `groups`."""
    return np.column_stack([np.bincount(groups, column, group_count) for column in values.T])


def downsample_points(points: np.ndarray, cell_size: float) -> np.ndarray:
    """(M, 3) centroid of the `points` in each occupied cell, in the order of `compute_cell_keys`."""
    _, cells, counts = np.unique(
        compute_cell_keys(points, cell_size), return_inverse=True, return_counts=True
    )
    return sum_by_group(points, cells, len(counts)) / counts[:, None]


def map_blocks(function: Callable[[np.ndarray], np.ndarray], points: np.ndarray) -> np.ndarray:
    """`function(points)`, computed in blocks so that no temporary array has the scan's size."""
    starts = range(0, max(len(points), 1), _BLOCK_POINTS)
    return np.concatenate([function(points[start : start + _BLOCK_POINTS]) for start in starts])
