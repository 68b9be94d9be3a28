"""The voxel grid, and the K points that each cell keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import starmap

import numpy as np

from fgcore.preprocessing.frame import fit_frame
from fgcore.preprocessing.pipeline import as_points
from fgcore.preprocessing.sampling import sample_uniform
from fgcore.settings import GRID_RANGE, K_RANGE, SAMPLERS, SEED_RANGE, check_choice, check_range
from fgcore.system.jit import as_kernel_array, compile_kernel
from fgcore.system.thread_pool import MIN_PARALLEL_ROWS, map_kernel, map_row_ranges

type _Tables = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # cells, counts, kept, point_cells

_NO_SEED = -1
_UNFILLED = 2**63 - 1
_BLOCK_ROWS = 1024
# Row n - 1: the point that each slot repeats in a cell with n points.
_SOURCE_SLOTS = (np.arange(K_RANGE[1]) % np.arange(1, K_RANGE[1] + 1)[:, None]).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Grid:
    size: int  # G: cells per side
    k: int
    points: np.ndarray  # (N, 3) float32 in the unit box
    cells: np.ndarray  # (M, 3) occupied cells, ordered by x, then y, then z
    counts: np.ndarray  # (M,) points in each cell
    kept: np.ndarray  # (M, K) rows of `points`, best first; a cell with fewer than K repeats them in turn
    point_cells: np.ndarray  # (N,) row of `cells` for each point; -1 where the cell was erased
    normals: np.ndarray | None = None  # (N, 3) float32 unit normals, if the shape has them

    @cached_property
    def kept_mask(self) -> np.ndarray:
        """(N,) whether each point is kept."""
        mask = np.zeros(len(self.points), bool)
        mask[self.kept] = True
        return mask

    @property
    def kept_fraction(self) -> float:
        """The fraction of the points that the network sees."""
        return float(np.minimum(self.counts, self.k).sum() / len(self.points))

    @property
    def padded_fraction(self) -> float:
        """The fraction of the slots that hold a repeated point."""
        return float(np.maximum(self.k - self.counts, 0).sum() / max(self.kept.size, 1))

    def remove_cells(self, erased: np.ndarray) -> Grid:
        """This grid with the cells of the (M,) mask `erased` emptied, in the same unit box."""
        remains = ~erased
        renumbered = np.append(np.where(remains, np.cumsum(remains) - 1, -1), -1).astype(np.int32)
        return replace(
            self,
            cells=self.cells[remains],
            counts=self.counts[remains],
            kept=self.kept[remains],
            point_cells=renumbered[self.point_cells],
        )


def voxelize(points: np.ndarray, grid: int = 32, k: int = 8, sampler: str = "nearest", seed: int = 0) -> Grid:
    """Center (N, 3) points in the unit box, with one scale for all axes, and assign every one to its cell."""
    points = as_points(points)
    return voxelize_normalized_points(fit_frame(points, np.eye(3)).to_unit(points), grid, k, sampler, seed)


def voxelize_normalized_points(
    points: np.ndarray,
    grid: int,
    k: int,
    sampler: str = "nearest",
    seed: int = 0,
    normals: np.ndarray | None = None,
) -> Grid:
    """The grid of (N, 3) points that are in the unit box already. `normals` are stored as `Grid.normals`."""
    return voxelize_clouds([points], grid, k, sampler, seed, [normals])[0]


def voxelize_clouds(
    clouds: Sequence[np.ndarray],
    grid: int,
    k: int,
    sampler: str,
    seed: int,
    normals: Sequence[np.ndarray | None],
) -> list[Grid]:
    """`voxelize_normalized_points` of each cloud."""
    check_range("grid", grid, GRID_RANGE)
    check_range("k", k, K_RANGE)
    check_range("seed", seed, SEED_RANGE)
    check_choice("sampler", sampler, SAMPLERS)
    clouds, grid, k = [as_kernel_array(points, np.float32) for points in clouds], int(grid), int(k)
    jobs = [(points, grid, k, int(seed) if sampler == "random" else _NO_SEED) for points in clouds]
    if any(len(points) >= MIN_PARALLEL_ROWS for points in clouds):
        tables = list(starmap(_voxelize_large_cloud, jobs))
    else:
        tables = map_kernel(_voxelize_cloud, _voxelize_group, jobs)
    grids = [
        Grid(grid, k, points, *cloud_tables, cloud_normals)
        for points, cloud_tables, cloud_normals in zip(clouds, tables, normals, strict=True)
    ]
    for result in grids if sampler == "farthest" else ():
        _keep_farthest_points(result.points, result.point_cells, result.counts, result.kept)
    return grids


def _voxelize_large_cloud(points: np.ndarray, size: int, k: int, seed: int) -> _Tables:
    """`_voxelize_cloud`, counting on all cores."""
    keys, distances = np.empty(len(points), np.int32), np.empty(len(points), np.float32)
    volumes = map_row_ranges(
        lambda rows: _count_points(points[rows].reshape(-1), size, keys[rows], distances[rows]), len(points)
    )
    return _build_tables(reduce(np.add, volumes), size, k, seed, keys, distances)


@compile_kernel()
def _voxelize_group(jobs: tuple[tuple[np.ndarray, int, int, int], ...]) -> list[_Tables]:
    return [_voxelize_cloud(*job) for job in jobs]


@compile_kernel()
def _voxelize_cloud(points: np.ndarray, size: int, k: int, seed: int) -> _Tables:
    keys, distances = np.empty(len(points), np.int32), np.empty(len(points), np.float32)
    volume = _count_points(points.reshape(-1), size, keys, distances)
    return _build_tables(volume, size, k, seed, keys, distances)


@compile_kernel()
def _build_tables(
    volume: np.ndarray, size: int, k: int, seed: int, keys: np.ndarray, ranks: np.ndarray
) -> _Tables:
    """Overwrites its arrays. With a `seed`, random numbers replace the `ranks`."""
    for row in range(len(ranks) if seed != _NO_SEED else 0):
        ranks[row] = sample_uniform(seed ^ 0x5BD1E995, row)  # not the stream that sampled the points
    cell_count = 0
    for key in range(len(volume)):
        cell_count += volume[key] > 0
    cells, counts = np.empty((cell_count, 3), np.int32), np.empty(cell_count, np.int32)
    kept = np.empty((cell_count, k), np.int32)
    _keep_lowest_ranks(volume, size, ranks.view(np.int32), keys, cells, counts, kept)
    return cells, counts, kept, keys


@compile_kernel()
def _count_points(coordinates: np.ndarray, size: int, keys: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The (size³,) counts. Fills each point's index into them and squared distance from its cell's center."""
    volume = np.zeros(size**3, np.int32)
    for start in range(0, len(keys), _BLOCK_ROWS):
        rows = range(np.uintp(start), np.uintp(min(start + _BLOCK_ROWS, len(keys))))
        for row in rows:
            key = distance = 0.0
            for axis in range(3):
                scaled = np.float64(coordinates[np.uintp(3) * row + np.uintp(axis)]) * size
                index = np.floor(scaled) if scaled > 0 else 0.0  # also for NaN
                index = index if index < size - 1.0 else size - 1.0
                key = key * size + index
                distance += (scaled - index - 0.5) * (scaled - index - 0.5)
            keys[row], distances[row] = np.int32(key), distance
        for row in rows:
            volume[np.uintp(keys[row])] += 1
    return volume


@compile_kernel(inline="always")
def _list_cells(volume: np.ndarray, size: int, cells: np.ndarray, counts: np.ndarray) -> None:
    """Fill `cells` and `counts` from `volume`, and replace its counts by rows of `cells`."""
    cell = np.uintp(0)
    for x in range(size):
        for y in range(size):
            for z in range(size):
                key = np.uintp((x * size + y) * size + z)
                if volume[key]:
                    cells[cell, 0], cells[cell, 1], cells[cell, 2], counts[cell] = x, y, z, volume[key]
                    volume[key] = cell
                    cell += np.uintp(1)


@compile_kernel()
def _keep_lowest_ranks(
    volume: np.ndarray,
    size: int,
    rank_bits: np.ndarray,
    point_cells: np.ndarray,
    cells: np.ndarray,
    counts: np.ndarray,
    kept: np.ndarray,
) -> None:
    """List the cells, and keep the rows of each one's K lowest ranks in order. Ties go to the earlier row.

    `point_cells` holds indices into `volume` before, and rows of `cells` after.
    """
    _list_cells(volume, size, cells, counts)
    # A rank's bits above its row make one sort key. No branch below depends on the data, because
    # mispredictions were most of the cost.
    cell_count, k = kept.shape
    lowest = np.empty((cell_count, k), np.int64)
    thresholds = np.empty(cell_count, np.int32)
    lowest[:], thresholds[:] = _UNFILLED, _UNFILLED >> 32
    candidates = np.empty(_BLOCK_ROWS, np.uintp)
    for start in range(0, len(rank_bits), _BLOCK_ROWS):
        candidate_count = np.uintp(0)
        for row in range(np.uintp(start), np.uintp(min(start + _BLOCK_ROWS, len(rank_bits)))):
            cell = np.uintp(volume[np.uintp(point_cells[row])])
            point_cells[row], candidates[candidate_count] = cell, row
            candidate_count += np.uintp(rank_bits[row] < thresholds[cell])
        for index in range(candidate_count):
            row = candidates[index]
            cell = np.uintp(point_cells[row])
            entry, previous = np.int64(rank_bits[row]) << 32 | np.int64(row), np.int64(0)
            for slot in range(k):
                current = lowest[cell, slot]
                lowest[cell, slot], previous = min(current, max(previous, entry)), current
            thresholds[cell] = lowest[cell, k - 1] >> 32
    for index in range(cell_count):
        source_slots = _SOURCE_SLOTS[np.uintp(min(counts[index], k) - 1)]
        for slot in range(k):
            kept[index, slot] = lowest[index, source_slots[slot]] & 0xFFFFFFFF


@compile_kernel()
def _keep_farthest_points(
    points: np.ndarray, point_cells: np.ndarray, counts: np.ndarray, kept: np.ndarray
) -> None:
    """Keep each cell's first slot, and fill each next one with the point farthest from those before it."""
    distances = np.full(len(points), np.inf)  # squared, to the nearest kept point of the same cell
    for slot in range(1, kept.shape[1]):
        max_distances = np.full(len(kept), -1.0)
        for row in range(len(points)):
            cell = point_cells[row]
            if slot >= counts[cell]:
                kept[cell, slot] = kept[cell, slot - counts[cell]]
                continue
            last_row, distance = kept[cell, slot - 1], 0.0
            for axis in range(3):
                distance += (np.float64(points[row, axis]) - points[last_row, axis]) ** 2
            distances[row] = -1.0 if row == last_row else min(distances[row], distance)
            if distances[row] > max_distances[cell]:
                max_distances[cell], kept[cell, slot] = distances[row], row
