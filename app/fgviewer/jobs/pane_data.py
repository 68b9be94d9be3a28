"""Everything that is computed for a pane before it is colored."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fgcore.settings import Settings
from fgcore.shape import Shape
from fgviewer.jobs.coloring import CategoricalScale, Coloring
from fgviewer.jobs.surface import Surface
from fgviewer.state.view import Box, Pane, Point, as_point

if TYPE_CHECKING:
    from fgcore.inference.model import Model
    from fgcore.inference.prediction import Prediction, Segmentation
    from fgcore.model_description import ModelDescription
    from fgcore.preprocessing.grid import Grid
    from fgcore.preprocessing.pipeline import PreprocessedPoints
    from fgviewer.jobs.part_scores import PartScores

BOUNDS_POINT_COUNT = 50_000


@dataclass(frozen=True, eq=False)
class PaneData:
    """The input of a color mode. `settings`, `prepared` and `grid` are the part model's if it ran."""

    pane: Pane
    original: Shape  # as loaded
    # After the pane's label edit, mask and corruption. A mask drops colors and normals: see `apply_mask`.
    shape: Shape
    surface: Surface
    true_parts: tuple[str, ...]  # the names that `shape.labels` index; empty if the data has none
    info: ModelDescription
    settings: Settings
    prepared: PreprocessedPoints
    grid: Grid
    model: Model | None = None  # None, like the predictions, in a preview
    prediction: Prediction | None = None
    unerased_prediction: Prediction | None = None  # with no erased cell and no disabled branch
    part_prediction: Prediction | None = None
    scores: PartScores | None = None
    seconds: float = 0.0
    disabled_branches: tuple[str, ...] = ()  # `pane.disabled_branch` as a feature key, if this G runs it
    device_name: str = ""
    model_error: str = ""  # why the user's model gave no prediction

    @property
    def segmentation(self) -> Segmentation | None:
        return None if self.part_prediction is None else self.part_prediction.parts

    @property
    def input_rows(self) -> np.ndarray:
        """The row of `shape.points` for each of `prepared.points`; on a mesh, its face's first corner."""
        rows = self.prepared.rows
        return rows if self.shape.faces is None else self.shape.faces[rows, 0]

    @property
    def kept_mask(self) -> np.ndarray:
        """(N,) whether the network sees each of `grid.points`. One without a grid sees all but the erased."""
        return self.grid.kept_mask if self.uses_grid else self.grid.point_cells >= 0

    @property
    def uses_grid(self) -> bool:
        """Whether `grid` is a network's input, rather than only the cells for evidence and erasing."""
        is_from_part_model = self.part_prediction not in (None, self.prediction)
        return is_from_part_model or self.info.uses_grid

    @cached_property
    def cell_centers(self) -> np.ndarray:
        """(M, 3) float32 in the unit box."""
        return ((self.grid.cells + 0.5) / self.grid.size).astype(np.float32)

    @cached_property
    def outer_box(self) -> Box:
        """The bounding box of the input points, with a margin; the unit box in a preview without any."""
        if not len(self.prepared.points):
            return Box((0, 0, 0), (1, 1, 1))
        points = self.prepared.points[:: len(self.prepared.points) // BOUNDS_POINT_COUNT + 1]
        return Box(as_point(points.min(axis=0) - 0.02), as_point(points.max(axis=0) + 0.02))

    @property
    def tilt(self) -> float:
        """Degrees between the scene's up direction and `prepared.up`, the file's axis nearest to it."""
        cosine = abs(self.prepared.frame.rotation[2, "xyz".index(self.prepared.up[-1])])
        return math.degrees(math.acos(min(cosine, 1)))

    def get_isolated_category(self, coloring: Coloring | None) -> int | None:
        """`pane.isolate`, if `coloring` has that category: the previous shape may have had more."""
        scale, isolate = coloring and coloring.scale, self.pane.isolate
        return isolate if isinstance(scale, CategoricalScale) and isolate in range(len(scale.names)) else None

    def apply_mask(self, values: np.ndarray | None) -> np.ndarray | None:
        """Select from per-point `values` of `original` those of the points that the pane's mask keeps."""
        return values if values is None or self.pane.mask is None else values[self.pane.mask.to_array()]

    def find_cell(self, position: Point | None) -> int | None:
        """The row of `grid.cells` that contains `position` in the unit box, if that cell is occupied."""
        if position is None:
            return None
        cell = np.minimum(np.multiply(position, self.grid.size).astype(int), self.grid.size - 1)
        rows = np.flatnonzero((self.grid.cells == cell).all(axis=1))
        return int(rows[0]) if len(rows) else None

    def gather_point_values(self, values: np.ndarray) -> np.ndarray:
        """Map per-point `values` of `shape` to `prepared.points`."""
        return values.take(self.input_rows, axis=0)
