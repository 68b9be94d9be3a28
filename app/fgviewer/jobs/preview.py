"""Results without a prediction, shown while kernels compile or a model loads, or if it fails."""

from typing import TYPE_CHECKING

import numpy as np

from fgcore.model_description import ModelDescription
from fgcore.model_info import read_model_info
from fgcore.settings import Settings
from fgcore.shape import Shape
from fgviewer.jobs.pane_data import PaneData
from fgviewer.jobs.render_data import build_render_data, compute_cell_edges
from fgviewer.jobs.resource_cache import LoadedShape, ResourceCache
from fgviewer.jobs.result import PaneResult
from fgviewer.state.models import is_custom_model
from fgviewer.state.view import Pane

if TYPE_CHECKING:
    from fgcore.preprocessing.grid import Grid
    from fgcore.preprocessing.pipeline import PreprocessedPoints

PREVIEW_POINT_COUNT = 2048
OUTLIER_PERCENT = 0.5


class UnloadedModelDescription(ModelDescription):
    """Stands in for a user's model until it has loaded."""

    @property
    def uses_grid(self) -> bool:
        return False


UNLOADED_MODEL = UnloadedModelDescription(classes=(), parts={}, grid=16, k=1, points=1024)


def build_preview(pane: Pane, loaded: LoadedShape, resources: ResourceCache, with_grid: bool) -> PaneResult:
    """Reads no weights and runs no user code. Without the grid, it calls no compiled kernel either."""
    assert pane.source is not None
    surface = resources.get_masked_surface(pane.source, loaded, pane.mask)
    if not is_custom_model(pane.model):
        info: ModelDescription = read_model_info(pane.model)
    else:
        model, with_grid = resources.get_cached_model(pane.model), False
        info = UNLOADED_MODEL if model is None else model.info
    settings = info.resolve(pane.effective_settings)
    prepared, grid = (_voxelize_shape if with_grid else _fit_empty_grid)(surface.shape, settings)
    data = PaneData(
        pane, loaded.shape, surface.shape, surface, loaded.true_parts, info, settings, prepared, grid
    )
    edges = compute_cell_edges(grid.cells, grid.size)
    return PaneResult.from_data(data, None, "", build_render_data(data, None, edges))


def _voxelize_shape(shape: Shape, settings: Settings) -> tuple[PreprocessedPoints, Grid]:
    from fgcore.preprocessing.grid import voxelize_normalized_points
    from fgcore.preprocessing.pipeline import preprocess_shape

    assert settings.grid and settings.k and settings.sampler
    prepared = preprocess_shape(shape, settings)
    return prepared, voxelize_normalized_points(
        prepared.points, settings.grid, settings.k, settings.sampler, settings.seed
    )


def _fit_empty_grid(shape: Shape, settings: Settings) -> tuple[PreprocessedPoints, Grid]:
    """A frame that fits the shape to the unit box in its stored pose, with no points and no cells."""
    from fgcore.preprocessing.frame import UnitBoxTransform
    from fgcore.preprocessing.grid import Grid
    from fgcore.preprocessing.pipeline import PreprocessedPoints
    from fgcore.preprocessing.pose import UP_ROTATIONS

    assert settings.grid and settings.k
    up = (shape.up or "z") if settings.up == "auto" else settings.up
    points = shape.points[:: len(shape.points) // PREVIEW_POINT_COUNT + 1].astype(np.float64)
    percentiles = OUTLIER_PERCENT, 100 - OUTLIER_PERCENT
    low, high = np.percentile(points, percentiles, axis=0) if shape.faces is None else shape.bounds
    frame = UnitBoxTransform((low + high) / 2, UP_ROTATIONS[up], 1 / (float((high - low).max()) or 1))
    no_points, no_rows = np.empty((0, 3), np.float32), np.empty(0, np.int32)
    no_cells, no_slots = np.empty((0, 3), np.int32), np.empty((0, settings.k), np.int32)
    grid = Grid(settings.grid, settings.k, no_points, no_cells, no_rows, no_slots, no_rows)
    return PreprocessedPoints(no_points, no_rows, frame, up, 0.0, 0), grid
