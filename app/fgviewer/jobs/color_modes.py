"""The built-in color modes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from fgcore.errors import InputError
from fgviewer import colors
from fgviewer.jobs.coloring import CategoricalScale, Coloring, Ramp
from fgviewer.jobs.pane_data import PaneData

if TYPE_CHECKING:
    from fgcore.inference.prediction import Prediction, Segmentation
    from fgviewer.jobs.part_scores import PartScores


@dataclass(frozen=True)
class ColorMode:
    title: str
    compute: Callable[[PaneData], Coloring | None]
    listed: bool = True
    parts: bool = False  # requires `part_prediction`
    features: bool = False  # requires `prediction.features`


# Three modes need the part of each drawn face, and the nearest-neighbor search is their main cost.
_surface_parts_cache: WeakKeyDictionary[Prediction, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()


def _color_by_count(data: PaneData) -> Coloring:
    counts = data.grid.counts
    return Coloring("Points in a cell", Ramp(1, max(int(counts.max(initial=0)), 2)), cells=counts)


def _color_by_height(data: PaneData) -> Coloring:
    heights = data.prepared.points[:, 2]
    scale = Ramp(float(heights.min()), float(heights.max()), "bottom", "top")
    surface_heights = data.prepared.frame.to_unit(data.surface.positions)[:, 2]
    return Coloring("Height", scale, points=heights, surface=surface_heights)


def _color_from_file(data: PaneData) -> Coloring:
    is_corrupted = data.pane.corruption is not None
    file_colors = data.shape.colors if is_corrupted else data.apply_mask(data.original.colors)
    if file_colors is None:
        raise InputError("This file stores no colours.")
    return Coloring("The file's colours", None, shape=file_colors)


def _require_segmentation(data: PaneData) -> Segmentation:
    assert data.segmentation is not None
    if data.segmentation.category is None:
        raise InputError(
            "This shape fits none of the part model's categories. Choose one in the Parts panel."
        )
    return data.segmentation


def _predict_surface_parts(data: PaneData) -> tuple[np.ndarray, np.ndarray]:
    prediction = data.part_prediction
    assert prediction is not None
    if prediction not in _surface_parts_cache:
        _surface_parts_cache[prediction] = prediction.parts_at(data.surface.positions)
    return _surface_parts_cache[prediction]


def _get_scores(data: PaneData) -> PartScores:
    assert data.scores is not None
    return data.scores


def _require_true_labels(data: PaneData) -> np.ndarray:
    if (true_labels := _get_scores(data).truth) is None:
        raise InputError("This shape has no true part labels.")
    return true_labels


def _make_part_scale(data: PaneData, names: tuple[str, ...]) -> CategoricalScale:
    iou = _get_scores(data).iou
    if iou is None:
        return CategoricalScale(names)
    notes = ["" if np.isnan(value) else f"IoU {100 * value:.0f}" for value in iou[: len(names)]]
    return CategoricalScale(names, notes=notes)


def _color_by_predicted_part(data: PaneData) -> Coloring:
    segmentation = _require_segmentation(data)
    return Coloring(
        f"Predicted parts: {segmentation.category}",
        _make_part_scale(data, tuple(segmentation.names)),
        cells=segmentation.cell_labels,
        points=segmentation.labels,
        surface=_predict_surface_parts(data)[0],
    )


def _color_by_true_part(data: PaneData) -> Coloring:
    true_labels = _require_true_labels(data)
    scale = CategoricalScale(_get_scores(data).names)
    return Coloring("True parts", scale, points=data.gather_point_values(true_labels), shape=true_labels)


def _color_by_part_error(data: PaneData) -> Coloring:
    true_labels, segmentation = _require_true_labels(data), _require_segmentation(data)
    if not _get_scores(data).comparable:
        raise InputError(
            f"The true parts are not a {segmentation.category}'s. Choose the category in the Parts panel."
        )

    def mark_errors(expected: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.where(expected < 0, -1, expected != predicted)

    point_errors = mark_errors(data.gather_point_values(true_labels), segmentation.labels)
    counts = np.bincount(point_errors + 1, minlength=3)[1:]
    notes = [f"{count / max(int(counts.sum()), 1):.1%}" for count in counts]
    scale = CategoricalScale(("right", "wrong"), (colors.RIGHT_MUTED, colors.WRONG), notes)
    surface_errors = mark_errors(data.surface.gather_values(true_labels), _predict_surface_parts(data)[0])
    return Coloring("Part errors", scale, points=point_errors, surface=surface_errors)


def _color_by_part_confidence(data: PaneData) -> Coloring:
    segmentation = _require_segmentation(data)
    return Coloring(
        "Confidence in the part",
        Ramp(100 / max(len(segmentation.names), 2), 100, unit="%"),
        points=100 * segmentation.confidence,
        surface=100 * _predict_surface_parts(data)[1],
    )


def _color_mixed_cells(data: PaneData) -> Coloring:
    scores = _get_scores(data)
    if scores.truth is None:
        _require_segmentation(data)
    kind = "predicted" if scores.truth is None else "true"
    note = f"{np.count_nonzero(scores.mixed):,} of {len(scores.mixed):,}"
    scale = CategoricalScale((f"several {kind} parts",), (colors.WRONG,), (note,))
    return Coloring("Cells that mix parts", scale, cells=np.where(scores.mixed, 0, -1))


BUILT_IN_COLOR_MODES = {
    "plain": ColorMode("Kept and dropped", lambda data: None),
    "count": ColorMode("Points in a cell", _color_by_count),
    "height": ColorMode("Height", _color_by_height),
    "file": ColorMode("File colours", _color_from_file),
    "parts": ColorMode("Predicted parts", _color_by_predicted_part, parts=True),
    "truth": ColorMode("True parts", _color_by_true_part, parts=True),
    "error": ColorMode("Part errors", _color_by_part_error, parts=True),
    "confidence": ColorMode("Part confidence", _color_by_part_confidence, parts=True),
    "mixed": ColorMode("Cells that mix parts", _color_mixed_cells, parts=True),
}
