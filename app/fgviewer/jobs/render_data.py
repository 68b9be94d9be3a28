"""Converts a pane's data and coloring to the arrays that are drawn. Runs on a worker thread."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fgcore import metrics
from fgviewer import colors
from fgviewer.jobs.coloring import CategoricalScale, CellGrid, Coloring, Ramp
from fgviewer.jobs.pane_data import PaneData
from fgviewer.jobs.surface import MAX_DRAWN_POINTS, sample_stratified_rows

if TYPE_CHECKING:
    from fgcore.preprocessing.grid import Grid

MAX_CUBE_SIZE = 0.9  # as a fraction of a cell's side; the gap separates neighbors
MIN_CUBE_SIZE = 0.25
MAX_FILL_DISTANCE = 2  # in cells
RESAMPLED_SIZE = 64
SAMPLING_LAYERS = frozenset({"cells", "kept", "dropped"})


@dataclass(frozen=True, eq=False)
class Markers:
    """Points or cubes. Without `colors` they take the color of their layer."""

    positions: np.ndarray  # (n, 3) in the unit box
    colors: np.ndarray | None = None  # (n, 3) uint8
    sizes: np.ndarray | None = None  # (n,) fractions of a cell's side

    def select_rows(self, rows: np.ndarray) -> Markers:
        colors, sizes = (None if array is None else array[rows] for array in (self.colors, self.sizes))
        return Markers(self.positions.take(rows, axis=0), colors, sizes)


@dataclass(frozen=True, eq=False)
class RenderData:
    kept: Markers
    dropped: Markers
    cubes: Markers
    grid_size: float  # of `cubes` and `edges`
    edges: np.ndarray  # (2n, 3) end points of the lines around the occupied cells
    note: str  # set when only a subset of the shape is drawn
    surface_colors: np.ndarray | None = None  # uint8, one for each of `surface.positions`
    color_volume: np.ndarray | None = None  # (G, G, G, 3) uint8 over the unit box, for a mesh
    # The color mode's changes to the user's layers, without which its colors could not be seen.
    hidden_layers: frozenset[str] = frozenset()
    shown_layers: frozenset[str] = frozenset()


def build_render_data(data: PaneData, coloring: Coloring | None, edges: np.ndarray) -> RenderData:
    """`edges` is the result of `compute_cell_edges` for `data.grid`."""
    grid = data.grid
    points, cubes, is_drawn = Markers(grid.points), Markers(data.cell_centers), grid.point_cells >= 0
    surface_colors = color_volume = None
    cell_grid = CellGrid(grid.size, grid.cells)
    if coloring is not None and coloring.grid is not None:
        cell_grid = CellGrid(coloring.grid.size, coloring.grid.cells)
        edges = compute_cell_edges(cell_grid.cells, cell_grid.size)
    if coloring is not None:
        isolated = data.get_isolated_category(coloring)
        point_values = _get_point_values(data, coloring)
        if point_values is not None:
            points = Markers(grid.points, coloring.map_colors(point_values))
            if isolated is not None:
                is_drawn &= point_values == isolated
        cell_values = coloring.cells
        if cell_values is None:
            assert point_values is not None, "a Coloring needs `cells`, `points` or `shape`"
            cell_values = _reduce_to_cells(grid, coloring, point_values)
        cubes = _build_cubes(cell_grid, coloring, cell_values, isolated)
        if coloring.on_shape:
            color_volume = build_color_volume(cell_grid, _map_isolated(coloring, cell_values, isolated))
            if data.surface.faces is None:
                surface_colors = _sample_volume(data, color_volume, isinstance(coloring.scale, Ramp))
                color_volume = None
        elif (surface_values := _get_surface_values(data, coloring)) is not None:
            surface_colors = _map_isolated(coloring, surface_values, isolated)
    if len(is_drawn) > MAX_DRAWN_POINTS:
        is_sampled = np.zeros(len(is_drawn), bool)
        is_sampled[sample_stratified_rows(len(is_drawn), MAX_DRAWN_POINTS)] = True
        is_drawn &= is_sampled | grid.kept_mask
    is_kept = data.kept_mask
    kept, dropped = (points.select_rows(np.flatnonzero(is_drawn & mask)) for mask in (is_kept, ~is_kept))
    note, layer_changes = _describe_subset(data), _choose_layer_changes(data, coloring)
    return RenderData(
        kept, dropped, cubes, cell_grid.size, edges, note, surface_colors, color_volume, *layer_changes
    )


def compute_cell_edges(cells: np.ndarray, size: float) -> np.ndarray:
    """Return the (2n, 3) float32 end points, in the unit box, of the outlines of the (M, 3) `cells`.

    Collinear edges are merged into one line, which leaves a tenth of the lines and draws none twice.
    """
    if not len(cells):
        return np.empty((0, 3), np.float32)
    low = cells.min(axis=0) - 1
    cells = cells - low
    extent = cells.max(axis=0) + 2
    end_points = []
    for axis in range(3):
        order = [(axis + 1) % 3, (axis + 2) % 3, axis]
        volume = np.zeros(extent[order], bool)
        volume[tuple(cells.T[order])] = True
        volume = volume[1:] | volume[:-1]
        volume = volume[:, 1:] | volume[:, :-1]
        changes = volume[:, :, 1:] != volume[:, :, :-1]
        corners = np.empty((np.count_nonzero(changes), 3), np.float32)
        corners.T[order] = np.unravel_index(np.flatnonzero(changes), changes.shape)
        end_points.append(corners)
    return (np.concatenate(end_points) + (low + 1).astype(np.float32)) / np.float32(size)


def build_color_volume(grid: CellGrid, cell_colors: np.ndarray) -> np.ndarray:
    """Return (G, G, G, 3) uint8 colors, indexed by x, y and z, from the (M, 3) colors of `grid.cells`.

    The surface also crosses cells in which no point was sampled. They take the nearest occupied cell's
    color, up to MAX_FILL_DISTANCE.
    """
    from scipy.ndimage import distance_transform_edt

    rows = np.full((math.ceil(grid.size),) * 3, -1, np.int32)
    rows[tuple(grid.cells.T)] = np.arange(len(grid.cells))
    distances, nearest = distance_transform_edt(rows < 0, return_indices=True)
    rows = np.where(distances <= max(MAX_FILL_DISTANCE, grid.size / 16), rows[tuple(nearest)], -1)
    if grid.size != len(rows):  # resample, because a volume covers exactly the unit box
        indices = ((np.arange(RESAMPLED_SIZE) + 0.5) * (grid.size / RESAMPLED_SIZE)).astype(np.intp)
        rows = rows[np.ix_(indices, indices, indices)]
    return np.vstack([cell_colors, colors.to_rgb(colors.NO_VALUE)]).take(rows, axis=0)


def _sample_volume(data: PaneData, volume: np.ndarray, interpolate: bool) -> np.ndarray:
    from scipy.ndimage import map_coordinates

    coordinates = data.prepared.frame.to_unit(data.surface.positions).T * len(volume) - 0.5
    channels, order = np.moveaxis(volume, 3, 0), int(interpolate)
    return np.column_stack(
        [map_coordinates(channel, coordinates, order=order, mode="nearest") for channel in channels]
    )


def _choose_layer_changes(data: PaneData, coloring: Coloring | None) -> tuple[frozenset[str], frozenset[str]]:
    """Return the layers to hide and the layers to show."""
    nothing: frozenset[str] = frozenset()
    if coloring is None:
        return (nothing if data.uses_grid else frozenset({"cells"})), nothing
    if coloring.solid:
        return SAMPLING_LAYERS | {"shape"}, frozenset({"solid"})
    if coloring.on_shape:
        return SAMPLING_LAYERS, nothing
    if coloring.points is None and coloring.shape is None:
        # Categories mark only some cells, which need the shape as context.
        is_categorical = isinstance(coloring.scale, CategoricalScale)
        return SAMPLING_LAYERS if is_categorical else SAMPLING_LAYERS | {"shape"}, frozenset({"solid"})
    if coloring.shape is not None or (coloring.surface is not None and data.surface.faces is None):
        return SAMPLING_LAYERS, nothing
    # A mesh's faces can be much larger than the regions that its points distinguish.
    return frozenset({"cells"}), nothing


def _get_point_values(data: PaneData, coloring: Coloring) -> np.ndarray | None:
    if coloring.points is not None:
        return coloring.points
    if coloring.shape is not None:
        return data.gather_point_values(coloring.shape)
    if coloring.cells is None or coloring.grid is not None:
        return None
    return coloring.cells.take(data.grid.point_cells, axis=0)  # points of erased cells are not drawn


def _get_surface_values(data: PaneData, coloring: Coloring) -> np.ndarray | None:
    if coloring.surface is None and coloring.shape is not None:
        return data.surface.gather_values(coloring.shape)
    return coloring.surface


def _reduce_to_cells(grid: Grid, coloring: Coloring, point_values: np.ndarray) -> np.ndarray:
    if isinstance(coloring.scale, CategoricalScale):
        category_count = max(len(coloring.scale.names), int(point_values.max()) + 1, 1)
        return metrics.compute_cell_majority(grid.point_cells, point_values, len(grid.cells), category_count)
    if isinstance(coloring.scale, Ramp):
        return np.bincount(grid.point_cells + 1, point_values, len(grid.cells) + 1)[1:] / grid.counts
    return point_values[grid.kept[:, 0]]


def _map_isolated(coloring: Coloring, values: np.ndarray, isolated: int | None) -> np.ndarray:
    return coloring.map_colors(values if isolated is None else np.where(values == isolated, isolated, -1))


def _build_cubes(grid: CellGrid, coloring: Coloring, values: np.ndarray, isolated: int | None) -> Markers:
    """For a per-cell coloring, a cube's size follows its value, so that weak cells hide little."""
    cubes = Markers(grid.centers, coloring.map_colors(values))
    scale = coloring.scale
    if isolated is not None:
        return cubes.select_rows(np.flatnonzero(values == isolated))
    if coloring.solid or coloring.points is not None or coloring.cells is None or scale is None:
        return cubes
    if isinstance(scale, CategoricalScale):
        return cubes.select_rows(np.flatnonzero(values >= 0))
    fractions = scale.normalize_values(values)
    strengths = np.abs(2 * fractions - 1) if scale.diverging else fractions
    sizes = MIN_CUBE_SIZE + (MAX_CUBE_SIZE - MIN_CUBE_SIZE) * np.sqrt(strengths)
    return replace(cubes, sizes=sizes.astype(np.float32))


def _describe_subset(data: PaneData) -> str:
    shape, drawn_count = data.shape, len(data.surface.rows)
    if shape.faces is not None and data.surface.faces is None:
        return f"Drawing {drawn_count:,} vertices instead of {len(shape.faces):,} faces"
    if drawn_count < len(shape.points):
        return f"Drawing {drawn_count:,} of {len(shape.points):,} points"
    if len(data.grid.points) > MAX_DRAWN_POINTS:
        return f"Drawing about {MAX_DRAWN_POINTS:,} of {len(data.grid.points):,} input points"
    return ""
