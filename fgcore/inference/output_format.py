"""Converting the scores of a user's network to logits, category scores and part labels."""

import numpy as np
from scipy.special import logsumexp, softmax

from fgcore import metrics
from fgcore.inference.errors import ModelError
from fgcore.inference.prediction import Segmentation
from fgcore.model_description import ModelDescription
from fgcore.preprocessing.grid import Grid

_MIN_LOG_PROBABILITY = -100.0


def convert_scores(
    info: ModelDescription, scores: np.ndarray, batch_size: int, point_count: int
) -> np.ndarray:
    """Validate the network's output, and return finite logits with the classes or parts last."""
    sizes = (point_count, info.part_count) if info.parts else (len(info.classes),)
    if scores.shape != (batch_size, *sizes):
        if scores.shape != (batch_size, *sizes[::-1]):
            axes = "batch, points, parts" if info.parts else "batch, classes"
            raise ModelError(
                f"the network returned shape {scores.shape}; expected {(batch_size, *sizes)}: ({axes})"
            )
        scores = scores.mT
    if not np.isfinite(scores.max(axis=-1)).all():  # -inf beside finite scores is a probability of zero
        raise ModelError(f"the network returned {'NaN' if np.isnan(scores).any() else 'infinite'} scores")
    if scores.min() >= 0 and np.allclose(scores.sum(axis=-1), 1, atol=1e-3):  # softmax was applied
        return np.log(np.maximum(scores, np.exp(_MIN_LOG_PROBABILITY)))
    floor = scores.max(axis=-1, keepdims=True) + _MIN_LOG_PROBABILITY
    return np.where(np.isneginf(scores), floor, scores)


def compute_category_logits(
    info: ModelDescription, point_logits: np.ndarray, category: str | None
) -> np.ndarray:
    """(C,) the log of the mean probability of each category's parts, unless the category was an input."""
    if not info.predicts_category:
        return np.array([0 if name == category else _MIN_LOG_PROBABILITY for name in info.classes])
    part_logits = logsumexp(point_logits - logsumexp(point_logits, axis=1, keepdims=True), axis=0)
    return np.array([logsumexp(part_logits[columns]) for columns in info.part_columns.values()])


def build_segmentation(
    info: ModelDescription, grid: Grid, point_logits: np.ndarray, category: str
) -> Segmentation:
    """`point_logits` is (N, P), for the points of `grid` whose cells were not removed."""
    names, present = info.parts[category], grid.point_cells >= 0
    probabilities = softmax(point_logits[:, info.part_columns[category]], axis=1)
    labels, confidence = np.full(len(present), -1, np.int32), np.zeros(len(present), np.float32)
    labels[present], confidence[present] = probabilities.argmax(axis=1), probabilities.max(axis=1)
    cell_labels = metrics.compute_cell_majority(grid.point_cells, labels, len(grid.cells), len(names))
    return Segmentation(category, names, labels, confidence, cell_labels.astype(np.int32))
