"""Each cell's contribution to the logit margin between two classes, measured by removing it.

Removing one cell rarely changes the output, because max-pooling substitutes its neighbors. So cells are
removed in blocks, which are aligned with the grid network's coarsest stage, and the strongest blocks are
then subdivided.
"""

from dataclasses import replace
from itertools import batched
from math import log2

import numpy as np

from fgcore.errors import InputError
from fgcore.inference.model import Model
from fgcore.inference.prediction import Prediction
from fgcore.model_info import ModelInfo
from fgcore.names import find_name
from fgcore.preprocessing.grid import Grid

BLOCKS_PER_AXIS = 4
MAX_BLOCKS = 64  # each costs one prediction
REFINED_BLOCKS = 10
_OCTANT_WEIGHT = 0.5  # an octant's effect is noisier than its block's
_CELL_COUNT_PRIOR = 2  # added to each block's cell count, so that an isolated cell does not dominate
_MAX_BATCH_POINTS = 2_000_000  # every occluded grid holds one index for each point


def compute_occlusion_attribution(
    model: Model, prediction: Prediction, for_class: str, against_class: str
) -> np.ndarray:
    """(M,) float32 for `prediction.grid.cells`: each cell's part of the margin that is lost with its block.

    Positive values support `for_class`. The normalization of the points is held fixed. In the blocks that
    most support the leading class, each octant is removed too, which distributes the block's value. For a
    wrapped network this repeats down to single cells.
    """
    info = model.info
    if not info.predicts_category:
        raise InputError(f"{model.name} takes the category as an input, so it has no class evidence")
    first, second = (_get_class_index(model, name) for name in (for_class, against_class))
    grid, margin = prediction.grid, prediction.logits[first] - prediction.logits[second]
    if isinstance(info, ModelInfo) and not info.architecture.normals:  # normals depend on dropped points too
        grid = _remove_dropped_points(grid)

    def measure_loss_per_cell(blocks: np.ndarray, removed: np.ndarray) -> np.ndarray:
        """For each block in `removed`, the margin lost without it, over its cell count. Others get zero."""
        cell_counts = np.bincount(blocks)
        losses = np.zeros(len(cell_counts))
        for batch in batched(removed, max(_MAX_BATCH_POINTS // len(grid.points), 1), strict=False):
            grids = [grid.remove_cells(blocks == block) for block in batch]
            occluded = model.predict_grids([prediction.prepared] * len(grids), grids, prediction.settings)
            losses[list(batch)] = [margin - (p.logits[first] - p.logits[second]) for p in occluded]
        return losses / (cell_counts + _CELL_COUNT_PRIOR)

    sides = _choose_block_sides(grid)
    blocks = _number_blocks(grid, sides)
    if not blocks.any():  # removing the only block would leave no input
        return np.zeros(len(blocks), np.float32)
    measured = np.unique(blocks)
    losses = measure_loss_per_cell(blocks, measured)
    attribution, weight = losses[blocks], 1.0
    for _ in range(1 if info.uses_grid else int(log2(sides.max()))):
        strongest = measured[np.argsort(-np.sign(margin) * losses[measured], kind="stable")[:REFINED_BLOCKS]]
        sides, weight = np.maximum(sides // 2, 1), weight * _OCTANT_WEIGHT
        octants = _number_blocks(grid, sides)
        measured = np.unique(octants[np.isin(blocks, strongest)])
        losses = measure_loss_per_cell(octants, measured)
        block_means = np.bincount(blocks, losses[octants]) / np.bincount(blocks)
        attribution += weight * (losses[octants] - block_means[blocks])
        blocks = octants
    return attribution.astype(np.float32)


def assign_cell_blocks(grid: Grid) -> np.ndarray:
    """(M,) each cell's top-level block, numbered from zero."""
    return _number_blocks(grid, _choose_block_sides(grid))


def _choose_block_sides(grid: Grid) -> np.ndarray:
    """(3,) powers of two, in cells."""
    sides = np.full(3, 2 ** round(log2(grid.size / BLOCKS_PER_AXIS)))
    while _number_blocks(grid, sides).max(initial=0) >= MAX_BLOCKS:
        sides[sides.argmin()] *= 2
    return sides


def _number_blocks(grid: Grid, sides: np.ndarray) -> np.ndarray:
    return np.unique(grid.cells // sides @ (grid.size**2, grid.size, 1), return_inverse=True)[1]


def _remove_dropped_points(grid: Grid) -> Grid:
    """The same input to the classifier, without the memory cost of the points that no cell keeps."""
    rows, kept = np.unique(grid.kept, return_inverse=True)
    kept = kept.reshape(grid.kept.shape).astype(grid.kept.dtype)
    return replace(grid, points=grid.points[rows], kept=kept, point_cells=grid.point_cells[rows])


def _get_class_index(model: Model, name: str) -> int:
    if (class_name := find_name(name, model.info.classes)) is None:
        raise InputError(f"{model.name} has no class {name!r}")
    return model.info.classes.index(class_name)
