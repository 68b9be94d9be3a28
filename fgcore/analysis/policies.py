"""Decisions that the command line and the viewer must make alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fgcore import metrics
from fgcore.inference.model_names import is_python_model
from fgcore.inference.shipped_models import find_shipped_model
from fgcore.model_description import ModelDescription
from fgcore.names import find_name

if TYPE_CHECKING:
    from fgcore.datasets import Dataset

DEFAULT_CLASSIFIER = "modelnet10"
DEFAULT_PART_MODEL = "shapenetpart"


def select_default_model(dataset: Dataset, current: str | None = None) -> str:
    """`current` if it has all of the data set's classes, else the first shipped model that has.

    Where every class has part labels, a part model is preferred. A Python model is always kept, because
    its classes cannot be read without executing it.
    """
    if current is not None and is_python_model(current):
        return current
    has_parts = bool(dataset.parts) and len(dataset.parts) == len(dataset.classes)
    match = find_shipped_model(dataset.classes, has_parts, first=[current] if current else [])
    return match or current or (DEFAULT_PART_MODEL if dataset.kind == "shapenetpart" else DEFAULT_CLASSIFIER)


def resolve_category(
    info: ModelDescription, truth: str | None, has_part_labels: bool, requested: str | None = None
) -> str | None:
    """The category to segment a shape within, in the model's spelling; None lets the model predict it.

    A shape with part labels is segmented within its true category, as the benchmarks do. So is any shape
    whose model cannot predict a category.
    """
    uses_truth = has_part_labels or not info.predicts_category
    category = requested or (truth if uses_truth else None)
    return find_name(category, info.parts) if category else None


@dataclass(frozen=True, eq=False)
class PartScores:
    labels: np.ndarray  # (N,) predicted labels as indices of the true part names; -1 for any other part
    confusion: np.ndarray  # (P, P + 1); see `metrics.part_confusion`

    @property
    def iou(self) -> np.ndarray:
        """(P,) in the order of the true part names."""
        return metrics.compute_confusion_iou(self.confusion)

    @property
    def mean_iou(self) -> float:
        return float(self.iou.mean())


def match_parts(predicted_names: Sequence[str], true_names: Sequence[str]) -> np.ndarray | None:
    """A lookup table from predicted label to true label, or None if no part name matches.

    A part without a match maps to -1, and so does the label -1.
    """
    matches = [find_name(name, true_names) for name in predicted_names]
    if not any(matches):
        return None
    return np.array([*(true_names.index(name) if name else -1 for name in matches), -1], np.int16)


def compute_part_scores(
    true_labels: np.ndarray,
    true_names: Sequence[str],
    predicted_labels: np.ndarray,
    predicted_names: Sequence[str],
) -> PartScores | None:
    """Score (N,) predicted against (N,) true labels, matching parts by name; None if no name matches.

    Points with a negative true label are ignored.
    """
    if (lookup := match_parts(predicted_names, true_names)) is None:
        return None
    labels = lookup[predicted_labels]
    return PartScores(labels, metrics.part_confusion(true_labels, labels, len(true_names)))
