"""Finds the cell and the point under the pointer, from the arrays rather than the frame buffer."""

from dataclasses import dataclass

import numpy as np

from fgviewer.jobs.result import PaneResult
from fgviewer.scene.projection import Pixel
from fgviewer.state.camera import Camera, Size
from fgviewer.state.view import Point, Slice, as_point

PICK_RADIUS_PIXELS = 7
FRONT_DEPTH_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Click:
    pane: int
    result: PaneResult
    cell: int | None  # row of `result.grid.cells`
    row: int | None  # row of `result.shape.points`
    position: Point | None  # in the unit box


def resolve_click(
    pane: int, result: PaneResult, slice_: Slice | None, camera: Camera, pixel: Pixel, size: Size
) -> Click:
    grid, shape, render_data = result.grid, result.shape, result.render_data

    if not len(grid.cells):  # only the shape is drawn so far
        return Click(pane, result, None, None, None)

    def get_unclipped_mask(positions: np.ndarray) -> np.ndarray:
        return (
            np.ones(len(positions), bool)
            if slice_ is None
            else slice_.compute_visibility(positions, grid.size)
        )

    def find_nearest(positions: np.ndarray, max_depth: float) -> int | None:
        pixels, depths = camera.project(positions, size)
        distances = np.linalg.norm(pixels - pixel, axis=1)
        is_in_range = (distances <= PICK_RADIUS_PIXELS) & (depths > 0) & (depths < max_depth)
        rows = np.flatnonzero(get_unclipped_mask(positions) & is_in_range)
        if not len(rows):
            return None
        front_rows = rows[depths[rows] < depths[rows].min() + FRONT_DEPTH_TOLERANCE]
        return int(front_rows[distances[front_rows].argmin()])

    entry_depths = _compute_entry_depths(result, camera, pixel, size)
    entry_depths[~get_unclipped_mask(result.cell_centers)] = np.inf
    first_depth = entry_depths.min()
    cell = int(entry_depths.argmin()) if np.isfinite(first_depth) else None
    position = None if cell is None else as_point(grid.points[grid.kept[cell, 0]])
    # Cells are drawn as outlines, so a dot that is visible through the first cell takes precedence.
    dots = np.concatenate([render_data.kept.positions, render_data.dropped.positions])
    if (dot := find_nearest(dots, first_depth + 2 / grid.size)) is not None:
        position = as_point(dots[dot])
        cell = result.find_cell(position)
    row = None
    if shape.faces is None:
        drawn_row = find_nearest(result.prepared.frame.to_unit(result.surface.positions), np.inf)
        row = None if drawn_row is None else int(result.surface.rows[drawn_row])
    if row is None and cell is not None:
        row = int(result.input_rows[grid.kept[cell, 0]])
    return Click(pane, result, cell, row, position)


def _compute_entry_depths(result: PaneResult, camera: Camera, pixel: Pixel, size: Size) -> np.ndarray:
    """Return the depth at which the ray through `pixel` enters each cell, or infinity if it misses."""
    ray = camera.compute_ray(*pixel, size)
    ray[ray == 0] = 1e-12
    centers, half_widths = (result.cell_centers - camera.position) / ray, 0.5 / result.grid.size / np.abs(ray)
    entries, exits = (centers - half_widths).max(axis=1), (centers + half_widths).min(axis=1)
    return np.where((entries <= exits) & (entries > 0), entries, np.inf)
