"""Writing a pane's result to a file, on a job thread."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fgcore.errors import InputError
from fgcore.system.allocator import release_freed_memory
from fgviewer.jobs.coloring import CellGrid
from fgviewer.jobs.resource_cache import ResourceCache
from fgviewer.jobs.result import PaneResult
from fgviewer.window.pane_export import ExportTarget

if TYPE_CHECKING:
    from fgcore.preprocessing.grid import Grid


def write_part_labels(resources: ResourceCache, result: PaneResult, target: ExportTarget) -> str | None:
    """Write the edited part labels, with confidence 1, if the shape has them, and else the predicted ones."""
    pane, original, notice = result.pane, result.original, None
    assert pane.source is not None
    if edit := pane.part_edit or resources.load_part_edit(pane.source):
        labels, part_names = result.apply_mask(edit.get_labels(original)), edit.part_names
        assert labels is not None
        confidence = (labels >= 0).astype(np.float32)
        notice = f"Saved {target.path.name} with your edited part labels."
    elif result.part_prediction is None or result.segmentation is None:
        raise InputError(result.model_error or f"{pane.parts_model}: the model predicted no part labels")
    else:
        labels, confidence = result.part_prediction.parts_at(result.shape.points)
        part_names = result.segmentation.names
        if result.segmentation.category is None:
            notice = (
                f"Saved {target.path.name} with no parts: the shape fits no category. "
                "You can choose one under Parts."
            )
    release_freed_memory(len(original.points))
    colors, normals = result.apply_mask(original.colors), result.apply_mask(original.normals)
    target.bind_point_writer()(
        replace(result.shape, colors=colors, normals=normals), labels, confidence, part_names
    )
    return notice


def write_grid_values(result: PaneResult, target: ExportTarget) -> None:
    """Write the grid with the color mode's value and the predicted part of each cell, where it has them."""
    from fgcore.export import write_grid

    values, coloring = {}, result.coloring
    if coloring is not None and coloring.cells is not None:
        rows = slice(None) if coloring.grid is None else _find_coarse_rows(result.grid, coloring.grid)
        cell_values = coloring.cells[rows]
        if cell_values.ndim == 1:
            values[result.pane.color] = cell_values
        else:
            values |= dict(zip(("red", "green", "blue"), cell_values.T, strict=True))
    if result.segmentation is not None:
        values.pop("parts", None)
        values["part"] = result.segmentation.cell_labels
    write_grid(target.path, result.grid, result.prepared.frame, values, target.overwrite)


def _find_coarse_rows(grid: Grid, coarse_grid: CellGrid) -> np.ndarray:
    """(M,) the row of `coarse_grid.cells` that contains each of `grid.cells`."""
    rows = np.zeros((math.ceil(coarse_grid.size),) * 3, np.intp)
    rows[tuple(coarse_grid.cells.T)] = np.arange(len(coarse_grid.cells))
    return rows[tuple((grid.cells // round(grid.size / coarse_grid.size)).T)]
