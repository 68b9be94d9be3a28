"""What a network reads and returns. `Array` is `np.ndarray` on the host and `torch.Tensor` in torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, is_dataclass
from typing import Any

import numpy as np

from fgcore.network.levels import Level
from fgcore.network.stages import BlockId
from fgcore.preprocessing.grid import Grid


@dataclass(frozen=True)
class EntryPoints[Array]:
    """The kept points of the grids that enter the elastic network at one stage."""

    features: Array  # (ΣK, 8) float32
    cell_indices: Array  # (ΣK,) int64 index among the entering cells, which are the level's last rows
    cell_count: int


@dataclass(frozen=True)
class PartPoints[Array]:
    """All input points of a batch, for the elastic part head."""

    features: Array  # (ΣN, 8) float32
    cell_indices: Array  # (ΣN,) int64 index among all cells, in the order of the grids
    cell_order: Array  # (ΣM,) int64 decoder row of each cell, in the order of the grids


@dataclass(frozen=True)
class SparseBatch[Array]:
    """Input of the elastic recipe. On every level, shapes with finer grids come first."""

    shape_count: int
    levels: dict[int, Level[Array]]  # by stage, down to the fusion unit's
    entries: dict[int, EntryPoints[Array]]  # by stage
    encoder_batch_indices: Array  # int64 shape of each cell of the last encoder stage
    fusion_batch_indices: Array  # int64 shape of each cell of the fusion unit
    fusion_cell_counts: Array  # (B, 1) float32, at least 1
    part_points: PartPoints[Array] | None


@dataclass(frozen=True)
class DenseBatch[Array]:
    """Input of the paper recipe."""

    shape_count: int
    occupied_rows: Array  # (ΣM,) int64 row of each occupied cell among all B·G³ cells
    stacked_points: Array  # (ΣM, 3K) float32, or (ΣM, 6K) with normals
    label_rows: Array | None  # (ΣN,) int64 row of each point among the K + 1 labels per occupied cell


type Batch[Array] = SparseBatch[Array] | DenseBatch[Array]


@dataclass(frozen=True)
class NetworkOutput[Array]:
    """Rows follow the order of the grids, and within a grid the order of its points or cells."""

    logits: Array  # (B, classes), and one more column for "none of these" if the model rejects
    embedding: Array  # (B, D)
    upright: Array | None = None  # (B,) logit of "this shape stands on its Z axis"
    point_logits: Array | None = None  # (ΣN, parts)
    cell_logits: Array | None = None  # (ΣM, parts)
    no_label_logits: Array | None = None  # (B·G³,) for dense grids: the logit of "this cell is empty"
    activations: dict[BlockId, Array] = field(default_factory=dict)  # one row per cell of the block's level


def map_leaves(tree: Any, leaf_type: type, function: Callable[[Any], Any]) -> Any:
    """A copy of nested dataclasses and dicts, with `function` applied to every `leaf_type` in it."""

    def map_node(node: Any) -> Any:
        if isinstance(node, leaf_type):
            return function(node)
        if isinstance(node, dict):
            return {key: map_node(value) for key, value in node.items()}
        if is_dataclass(type(node)):
            return type(node)(**map_node(vars(node)))
        return node

    return map_node(tree)


def compute_offsets(lengths: Sequence[int]) -> np.ndarray:
    """Where each of several arrays starts once they are concatenated, and where the last one ends."""
    return np.cumsum([0, *lengths])


def concatenate_point_cells(grids: Sequence[Grid]) -> np.ndarray:
    """(ΣN,) int64 index of each point's cell among all cells of `grids`. A point of an erased cell gets 0."""
    offsets = compute_offsets([len(grid.cells) for grid in grids])
    return np.concatenate(
        [
            np.where(grid.point_cells < 0, 0, grid.point_cells + offset)
            for grid, offset in zip(grids, offsets, strict=False)
        ]
    )
