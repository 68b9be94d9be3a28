"""How a shape's predicted parts compare with its true ones, and the best IoU that its grid allows."""

from dataclasses import dataclass

import numpy as np

from fgcore import metrics
from fgcore.analysis.policies import compute_part_scores
from fgcore.inference.prediction import Segmentation
from fgcore.names import find_name
from fgcore.preprocessing.grid import Grid

MAX_UNNAMED_PARTS = 64  # higher labels are more likely instance ids than parts


@dataclass(frozen=True, eq=False)
class PartScores:
    """Metrics over the input points. Per-part arrays are NaN for a part that the true labels do not name."""

    names: tuple[str, ...]  # begins with the predicted parts if `comparable`, so that their colors agree
    truth: np.ndarray | None  # (N,) indices into `names`, for each point of the shape
    comparable: bool  # whether truth and prediction name the same parts
    iou: np.ndarray | None  # (P,)
    ceiling: np.ndarray | None  # (P,) the IoU of perfect per-cell labels
    mixed: np.ndarray  # (M,) whether a cell holds several true parts or, without truth, predicted ones


def score_parts(
    segmentation: Segmentation,
    grid: Grid,
    labels: np.ndarray | None,
    label_names: tuple[str, ...],
    input_rows: np.ndarray,
    true_category: str | None,
) -> PartScores:
    """Score `segmentation` against a shape's (N,) `labels`, of which `input_rows` were the input points."""
    label_names = name_labels(labels, label_names, segmentation.names)
    if labels is None or not label_names:
        layout = grid.point_cells, segmentation.labels, len(grid.cells), max(len(segmentation.names), 1)
        return PartScores(segmentation.names, None, False, None, None, metrics.find_mixed_cells(*layout))

    labels = np.maximum(labels, -1)
    matches = [find_name(name, segmentation.names) for name in label_names]
    scores = None
    # One shared name, such as "leg", does not make a table's parts comparable with a chair's.
    if all(matches) or find_name(true_category or "", [segmentation.category or "?"]):
        scores = compute_part_scores(labels[input_rows], label_names, segmentation.labels, segmentation.names)
    layout = grid.point_cells, labels[input_rows], len(grid.cells), len(label_names)
    ceiling, mixed = metrics.compute_cell_iou_ceiling(*layout), metrics.find_mixed_cells(*layout)
    if scores is None:
        return PartScores(label_names, labels, False, None, ceiling, mixed)

    true_names = [match or name for match, name in zip(matches, label_names, strict=True)]
    names = tuple(dict.fromkeys([*segmentation.names, *true_names]))
    indices = [names.index(name) for name in true_names]
    per_part = np.full((2, len(names)), np.nan)
    per_part[:, indices] = scores.iou, ceiling
    return PartScores(
        names, np.array([*indices, -1], np.int16)[labels], True, per_part[0], per_part[1], mixed
    )


def name_labels(
    labels: np.ndarray | None, label_names: tuple[str, ...], predicted_names: tuple[str, ...]
) -> tuple[str, ...]:
    """The names that `labels` index, or () if they are no part labels."""
    highest = -1 if labels is None else int(labels.max())
    if not 0 <= highest < max(MAX_UNNAMED_PARTS, len(label_names)):
        return ()
    if highest < len(label_names):
        return label_names
    if highest < len(predicted_names):
        return predicted_names
    return tuple(f"label {index}" for index in range(highest + 1))
