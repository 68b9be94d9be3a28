"""One resolution of a batch of grids. Features are rows, one per cell; a level's tables relate the rows."""

from dataclasses import dataclass

import numpy as np

from fgcore.network.stages import halve_size
from fgcore.system.jit import compile_kernel


@dataclass(frozen=True)
class Level[Array]:
    """M cells, grouped by shape, and their links to the P cells of the next coarser level.

    Table entries are one more than the row they refer to, and 0 for an empty cell.
    """

    cells: Array  # (M, 4) int32: batch index, x, y, z
    neighbors: Array  # (M, 27) int32 table of each cell's 3³ neighborhood
    strided_inputs: Array  # (P, taps) int32 table of the rows that a convolution with stride 2 reads
    parents: Array  # (M,) int64 row on the coarser level
    slots: Array  # (M,) int64 parent · 8 + octant


def build_sparse_level(cells: np.ndarray, size: int) -> tuple[Level[np.ndarray], np.ndarray]:
    """The level of the (M, 4) int32 `cells` in grids of at most `size`³, and its (P, 4) parent cells.

    Its strided convolution has a 2³ kernel.
    """
    neighbors = np.empty((len(cells), 27), np.int32)
    _fill_neighbor_table(cells, np.zeros((size + 2) ** 3, np.int32), size + 2, neighbors)
    parents, slots = np.empty((2, len(cells)), np.int64)
    children, parent_cells = np.empty((len(cells), 8), np.int32), np.empty_like(cells)
    half = halve_size(size)
    count = _link_parents(cells, np.zeros(half**3, np.int32), half, parents, slots, children, parent_cells)
    return Level(cells, neighbors, children[:count], parents, slots), parent_cells[:count]


def list_dense_cells(size: int, shape_count: int) -> np.ndarray:
    """(shape_count · size³, 4) int32: every cell, ordered by batch index, x, y, z."""
    return np.indices((shape_count, size, size, size), np.int32).reshape(4, -1).T.copy()


def build_dense_level(size: int, shape_count: int) -> Level[np.ndarray]:
    """The level of every cell, empty or not. Its strided convolution has a 3³ kernel."""
    level, _ = build_sparse_level(list_dense_cells(size, shape_count), size)
    strided_inputs = level.neighbors[level.slots % 8 == 0]
    return Level(level.cells, level.neighbors, strided_inputs, level.parents, level.slots)


# In both kernels `volume` starts as zeros, and maps a cell of the current shape to its table entry.
@compile_kernel()
def _fill_neighbor_table(cells: np.ndarray, volume: np.ndarray, side: int, neighbors: np.ndarray) -> None:
    start, center, entries = 0, (side + 1) * side + 1, neighbors.reshape(-1)
    corners = np.empty(len(cells), np.int64)
    while start < len(cells):
        end = start
        while end < len(cells) and cells[end, 0] == cells[start, 0]:
            corners[end] = (cells[end, 1] * side + cells[end, 2]) * side + cells[end, 3]
            volume[corners[end] + center] = end + 1
            end += 1
        for row in range(start, end):
            corner = corners[row]
            for x in range(3):
                for y in range(3):
                    for z in range(3):
                        entry = volume[np.uintp(corner + (x * side + y) * side + z)]
                        entries[np.uintp(27 * row + 9 * x + 3 * y + z)] = entry
        for row in range(start, end):
            volume[corners[row] + center] = 0
        start = end


@compile_kernel()
def _link_parents(
    cells: np.ndarray,
    volume: np.ndarray,
    side: int,
    parents: np.ndarray,
    slots: np.ndarray,
    children: np.ndarray,
    parent_cells: np.ndarray,
) -> int:
    """Fill the last four arrays, and return the number of parents."""
    parent_count = first_parent = 0
    batch_index = -1
    for row in range(len(cells)):
        if cells[row, 0] != batch_index:
            batch_index, first_parent = cells[row, 0], parent_count
        x, y, z = cells[row, 1], cells[row, 2], cells[row, 3]
        key = np.uintp(((x >> 1) * side + (y >> 1)) * side + (z >> 1))
        if volume[key] <= first_parent:  # entries only increase, so this is none or an earlier shape's
            parent_cells[parent_count, 0], parent_cells[parent_count, 1] = batch_index, x >> 1
            parent_cells[parent_count, 2], parent_cells[parent_count, 3] = y >> 1, z >> 1
            for octant in range(8):
                children[parent_count, octant] = 0
            parent_count += 1
            volume[key] = parent_count
        parent, octant = volume[key] - 1, (x & 1) * 4 + (y & 1) * 2 + (z & 1)
        parents[row], slots[row] = parent, parent * 8 + octant
        children[np.uintp(parent), np.uintp(octant)] = row + 1
    return parent_count
