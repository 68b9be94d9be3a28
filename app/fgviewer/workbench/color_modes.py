"""The workbench's color modes: class evidence, one confused part pair, and parts from a predictions file."""

from collections.abc import MutableMapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fgcore.errors import InputError
from fgcore.metrics import compute_part_iou, part_confusion
from fgcore.names import find_name
from fgviewer import colors
from fgviewer.jobs.coloring import CategoricalScale, Coloring, Ramp
from fgviewer.jobs.pane_data import PaneData
from fgviewer.session import Session

if TYPE_CHECKING:
    from fgcore.analysis.results import Evaluation

EVIDENCE = "evidence"  # color_args: (for class, against class), or () for the default pair
PART_PAIR = "part pair"  # color_args: (true part, predicted part), or () for each shape's worst pair
STORED_PARTS = "stored parts"  # color_args: (`Evaluation.model`,), optionally followed by a part pair
SATURATION_PERCENTILE = 97  # a few extreme cells must not compress the scale for the others


def add_color_modes(session: Session, stored_evaluations: MutableMapping[str, Evaluation]) -> None:
    """`stored_evaluations` holds the evaluations that were read from files, by `Evaluation.model`."""
    session.add_color_mode(EVIDENCE, "Evidence", _color_by_evidence)
    session.add_color_mode(PART_PAIR, "Part pair", _color_by_part_pair, listed=False, parts=True)
    color_by_stored_parts = partial(_color_by_stored_parts, stored_evaluations)
    session.add_color_mode(STORED_PARTS, "Stored parts", color_by_stored_parts, listed=False, parts=True)


def get_known_truth(result: PaneData) -> str | None:
    """Return the shape's true class in the model's spelling, or None if the model has no such class."""
    assert result.pane.source is not None
    return find_name(result.pane.source.truth or "", result.info.classes)


def get_evidence_pair(result: PaneData) -> tuple[str, str]:
    """Return the chosen classes. By default: the true (or else predicted) class, and its strongest rival."""
    assert result.unerased_prediction is not None
    classes, chosen = result.info.classes, result.pane.color_args if result.pane.color == EVIDENCE else ()
    if len(chosen) == 2 and set(chosen) <= set(classes):
        return str(chosen[0]), str(chosen[1])
    ranked = [classes[index] for index in np.argsort(-result.unerased_prediction.logits)]
    first = get_known_truth(result) or ranked[0]
    return first, next((name for name in ranked if name != first), first)


def has_scored_parts(result: PaneData) -> bool:
    """Return whether the pane's own model predicts parts, and the shape has labels to score them by."""
    return bool(result.info.parts) and result.scores is not None and result.scores.comparable


def compute_part_confusion(result: PaneData) -> np.ndarray:
    """Return the (P, P + 1) confusion of the input points, with the parts of `result.scores.names`."""
    true_labels, predicted_labels, names = _get_part_labels(result)
    return part_confusion(result.gather_point_values(true_labels), predicted_labels, len(names))


def _get_part_labels(result: PaneData) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Return the true labels of the shape, the predicted labels of the input points, and their names."""
    scores, segmentation = result.scores, result.segmentation
    if scores is None or scores.truth is None or segmentation is None or not scores.comparable:
        raise InputError("This shape has no true part labels that the model predicts.")
    return scores.truth, segmentation.labels, scores.names


def _color_by_evidence(result: PaneData) -> Coloring:
    from fgcore.analysis.occlusion import compute_occlusion_attribution

    assert result.model is not None and result.prediction is not None
    if not result.info.predicts_category:
        raise InputError(f"Evidence compares two classes, but {result.model.name} predicts only parts.")
    first, second = get_evidence_pair(result)
    if first == second:
        raise InputError(f"Evidence compares two different classes, but both are {first}.")
    values = compute_occlusion_attribution(result.model, result.prediction, first, second)
    limit = float(np.percentile(np.abs(values), SATURATION_PERCENTILE))
    scale = Ramp(limit, -limit, first, second, diverging=True, unit="logits")
    return Coloring(f"Evidence: {first}, not {second}", scale, cells=values, on_shape=True)


def _color_by_part_pair(result: PaneData) -> Coloring:
    from fgcore.analysis.label_errors import find_worst_part_pair

    true_labels, predicted_labels, names = _get_part_labels(result)
    pair_names = tuple(map(str, result.pane.color_args))
    if not pair_names:
        if (pair := find_worst_part_pair(compute_part_confusion(result), names)) is None:
            raise InputError("Every point's predicted part equals its label.")
        pair_names = pair.labeled_name, pair.predicted_name
    title, scale, values = _highlight_part_pair(
        result.gather_point_values(true_labels), predicted_labels, names, *pair_names
    )
    assert result.part_prediction is not None
    surface_labels = result.part_prediction.parts_at(result.surface.positions)[0]
    true_surface_labels = result.surface.gather_values(true_labels)
    surface_values = _highlight_part_pair(true_surface_labels, surface_labels, names, *pair_names)[2]
    return Coloring(title, scale, points=values, surface=surface_values)


def _color_by_stored_parts(stored_evaluations: MutableMapping[str, Evaluation], result: PaneData) -> Coloring:
    assert result.pane.source is not None and result.scores is not None
    evaluation_name, *pair_names = map(str, result.pane.color_args or ("the file",))
    evaluation = stored_evaluations.get(evaluation_name)
    outcome = evaluation.by_name.get(result.pane.source.name) if evaluation else None
    if evaluation is None or outcome is None or outcome.part_labels is None:
        raise InputError(f"{evaluation_name} has no part labels for this shape.")
    if len(outcome.part_labels) != len(result.original.points) or result.pane.corruption is not None:
        raise InputError(f"The part labels of {evaluation_name} are for other points than these.")
    # Reindex by name, so that each part has the color that it has in the other part color modes.
    stored_names = [find_name(name, result.scores.names) or name for name in evaluation.parts[outcome.truth]]
    names = tuple(dict.fromkeys([*result.scores.names, *stored_names]))
    labels = result.apply_mask(np.array([*map(names.index, stored_names), -1])[outcome.part_labels])
    assert labels is not None
    title, scale, true_labels = (
        f"Predicted parts: {evaluation_name}",
        CategoricalScale(names),
        result.scores.truth,
    )
    if true_labels is not None and pair_names:
        title, scale, labels = _highlight_part_pair(true_labels, labels, names, *pair_names)
    elif true_labels is not None:
        ious = compute_part_iou(true_labels, labels, len(names))
        scale = CategoricalScale(names, notes=[f"IoU {100 * iou:.0f}" for iou in ious])
    return Coloring(title, scale, points=result.gather_point_values(labels), shape=labels)


def _highlight_part_pair(
    true_labels: np.ndarray,
    predicted_labels: np.ndarray,
    names: Sequence[str],
    true_name: str,
    predicted_name: str,
) -> tuple[str, CategoricalScale, np.ndarray]:
    """Return a title, a scale and values that pick out the points of one cell of the part confusion."""
    index_by_name = {
        name: names.index(match) for name in (true_name, predicted_name) if (match := find_name(name, names))
    }
    if true_name not in index_by_name:
        raise InputError(f"This shape has no part named {true_name}.")
    is_true_part = true_labels == index_by_name[true_name]
    is_confused = is_true_part & (predicted_labels == index_by_name.get(predicted_name, -1))
    scale = CategoricalScale(
        (f"as {predicted_name}", "the rest"),
        (colors.RIGHT, colors.WRONG) if true_name == predicted_name else (colors.WRONG, colors.RIGHT_MUTED),
        [f"{np.count_nonzero(mask):,}" for mask in (is_confused, is_true_part & ~is_confused)],
    )
    return (
        f"Points labeled {true_name}",
        scale,
        np.select([is_confused, is_true_part], [0, 1], -1),
    )
