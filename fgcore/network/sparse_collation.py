"""From grids to the input of the elastic network: point features and each stage's tables."""

import math
from collections.abc import Sequence

import numpy as np

from fgcore.network.batch import (
    EntryPoints,
    PartPoints,
    SparseBatch,
    compute_offsets,
    concatenate_point_cells,
)
from fgcore.network.levels import build_sparse_level
from fgcore.network.stages import get_entry_stage, halve_size
from fgcore.preprocessing.grid import Grid
from fgcore.system.jit import as_kernel_array, compile_kernel
from fgcore.system.thread_pool import map_kernel

# Position in the cell (3), position in the unit box (3), the grid's size within its band, and a constant 1.
POINT_FEATURE_COUNT = 8
_FIRST_STAGE_SIZE = 64


def collate_sparse_batch(
    grids: Sequence[Grid], encoder_stage_count: int, with_part_points: bool
) -> SparseBatch[np.ndarray]:
    """One batch of `grids`, which may differ in size."""
    grids_by_stage: dict[int, dict[int, Grid]] = {}
    for batch_index, grid in enumerate(grids):
        grids_by_stage.setdefault(get_entry_stage(grid.size), {})[batch_index] = grid
    levels, entries = {}, {}
    cells, size = np.empty((0, 4), np.int32), 0
    for stage in range(min(grids_by_stage), encoder_stage_count + 1):
        if entering_grids := grids_by_stage.get(stage):
            entries[stage], entering_cells = _collate_entry_points(entering_grids)
            cells = np.concatenate([cells, entering_cells]) if len(cells) else entering_cells
            size = max(size, *(grid.size for grid in entering_grids.values()))
        levels[stage], cells = build_sparse_level(cells, size)
        size = halve_size(size)
    fusion_batch_indices = levels[encoder_stage_count].cells[:, 0].astype(np.int64)
    fusion_cell_counts = np.maximum(np.bincount(fusion_batch_indices, minlength=len(grids)), 1)
    return SparseBatch(
        len(grids),
        levels,
        entries,
        levels[encoder_stage_count - 1].cells[:, 0].astype(np.int64),
        fusion_batch_indices,
        fusion_cell_counts.astype(np.float32)[:, None],
        _collate_part_points(grids) if with_part_points and len(fusion_batch_indices) else None,
    )


def _collate_entry_points(grids: dict[int, Grid]) -> tuple[EntryPoints[np.ndarray], np.ndarray]:
    """The kept points of `grids` (by batch index), and their (ΣM, 4) cells."""
    capacity = sum(min(len(grid.points), grid.kept.size) for grid in grids.values())
    features = np.empty((capacity, POINT_FEATURE_COUNT), np.float32)
    cell_indices = np.empty(capacity, np.int64)
    cells = np.empty((sum(len(grid.cells) for grid in grids.values()), 4), np.int32)
    ends = np.zeros(2, np.int64)
    jobs = [
        (
            as_kernel_array(grid.points, np.float32),
            *(as_kernel_array(table, np.int32) for table in (grid.cells, grid.counts, grid.kept)),
            (int(grid.size), _get_size_feature(grid.size), batch_index),
            (features, cell_indices, cells, ends),
        )
        for batch_index, grid in grids.items()
    ]
    point_count = map_kernel(_write_kept_points, _write_kept_group, jobs)[-1]
    return EntryPoints(features[:point_count], cell_indices[:point_count], len(cells)), cells


def _collate_part_points(grids: Sequence[Grid]) -> PartPoints[np.ndarray]:
    offsets = compute_offsets([len(grid.points) for grid in grids])
    features = np.empty((offsets[-1], POINT_FEATURE_COUNT), np.float32)
    for grid, offset in zip(grids, offsets, strict=False):
        _write_all_points(grid.points, grid.size, _get_size_feature(grid.size), features[offset:])
    # The decoder returns cells sorted by entry stage; the inverse of that permutation restores their order.
    cell_stages = np.repeat(
        [get_entry_stage(grid.size) for grid in grids], [len(grid.cells) for grid in grids]
    )
    cell_order = np.empty(len(cell_stages), np.int64)
    cell_order[np.argsort(cell_stages, kind="stable")] = np.arange(len(cell_stages))
    return PartPoints(features, concatenate_point_cells(grids), cell_order)


def _get_size_feature(grid_size: int) -> float:
    return 2 * math.log2(grid_size / (_FIRST_STAGE_SIZE >> get_entry_stage(grid_size)))


@compile_kernel(inline="always")
def _write_point(
    points: np.ndarray, source_row: int, size: int, size_feature: float, features: np.ndarray, row: int
) -> None:
    for axis in range(3):
        position = np.float64(points[np.uintp(source_row), axis])
        cell_index = min(max(int(position * size), 0), size - 1)
        features[np.uintp(row), axis] = 2 * (position * size - cell_index) - 1
        features[np.uintp(row), 3 + axis] = 4 * position - 2
    features[np.uintp(row), 6], features[np.uintp(row), 7] = size_feature, 1.0


@compile_kernel()
def _write_all_points(points: np.ndarray, size: int, size_feature: float, features: np.ndarray) -> None:
    for row in range(len(points)):
        _write_point(points, row, size, size_feature, features, row)


@compile_kernel()
def _write_kept_group(jobs: tuple[tuple, ...]) -> list[int]:
    return [_write_kept_points(*job) for job in jobs]


@compile_kernel()
def _write_kept_points(
    points: np.ndarray,
    cells: np.ndarray,
    counts: np.ndarray,
    kept: np.ndarray,
    constants: tuple[int, float, int],
    outputs: tuple[np.ndarray, ...],
) -> int:
    """Append one grid's distinct kept points and its cells. Returns the number of points so far.

    The last of `outputs` holds the numbers of points and of cells that the others are filled to.
    """
    size, size_feature, batch_index = constants
    features, cell_indices, batch_cells, ends = outputs
    row, first_cell = ends[0], ends[1]
    for cell in range(len(cells)):
        batch_cells[first_cell + cell, 0] = batch_index
        for axis in range(3):
            batch_cells[first_cell + cell, axis + 1] = cells[cell, axis]
        for slot in range(min(counts[cell], kept.shape[1], len(features) - row)):
            _write_point(points, kept[cell, slot], size, size_feature, features, row)
            cell_indices[row] = first_cell + cell
            row += 1
    ends[0], ends[1] = row, first_cell + len(cells)
    return row
