"""Verdicts, class corrections and part corrections for the selected samples."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fgcore.datasets.part_edits import PartEdit
from fgcore.datasets.verdicts import Verdict
from fgviewer.jobs.runner import Job
from fgviewer.workbench.model import WorkbenchModel
from fgviewer.workbench.tasks import report_step

if TYPE_CHECKING:
    from fgcore.analysis.results import SampleResult
    from fgcore.shape import Shape

WRONG_LABEL = "wrong label"
PART_EDIT_JOB = "edit parts"

# (shape with its current labels, predicted labels, part names) -> (N,) new labels, or None to keep them.
type PartRelabeler = Callable[[Shape, np.ndarray, tuple[str, ...]], np.ndarray | None]


def set_verdict(model: WorkbenchModel, kind: str | None) -> None:
    """Give the target samples a verdict of `kind`, or remove their verdicts if `kind` is None."""
    if not (names := _get_target_names(model)):
        return
    if kind is None:
        model.verdict_store.save_changes("Remove verdict", dict.fromkeys(names))
        return
    spellings, verdicts = model.list_label_choices(), {}
    for name in names:
        previous = model.verdict_store.get_last_verdict(name) or Verdict(kind)
        label = previous.corrected_label if previous.kind == kind else None
        if kind == WRONG_LABEL and label is None:
            label = spellings.get(_suggest_label(model, name))
        verdicts[name] = Verdict(kind, previous.note, label)
    model.verdict_store.save_changes("Set verdict", verdicts)


def relabel_samples(model: WorkbenchModel, label: str | None) -> None:
    """Correct the class of the target samples to `label`; None restores their original class."""
    if not (names := _get_target_names(model)):
        return
    stored = model.verdict_store.verdicts
    verdicts = {
        name: replace(stored.get(name) or Verdict(WRONG_LABEL), corrected_label=label)
        for name in names
        if label is not None or name in stored
    }
    model.verdict_store.save_changes("Relabel", verdicts)


def swap_worst_part_pairs(model: WorkbenchModel) -> None:
    """In each target sample, exchange the labels of the two parts that the model confuses most."""

    def swap_labels(shape: Shape, predicted: np.ndarray, part_names: tuple[str, ...]) -> np.ndarray | None:
        from fgcore.analysis.label_errors import find_worst_part_pair
        from fgcore.metrics import part_confusion

        if shape.labels is None:
            return None
        pair = find_worst_part_pair(part_confusion(shape.labels, predicted, len(part_names)), part_names)
        if pair is None or not pair.swapped:
            return None
        labels = shape.labels
        return np.select(
            [labels == pair.labeled, labels == pair.predicted], [pair.predicted, pair.labeled], labels
        )

    _edit_parts(model, "Swap parts", swap_labels, "has two parts whose labels look swapped")


def accept_predicted_parts(model: WorkbenchModel) -> None:
    _edit_parts(
        model, "Accept predicted parts", lambda shape, predicted, names: predicted, "has predicted parts"
    )


def revert_part_edits(model: WorkbenchModel) -> None:
    if names := _get_target_names(model):
        model.verdict_store.save_changes("Revert part edits", part_edits=dict.fromkeys(names))


def _get_target_names(model: WorkbenchModel) -> tuple[str, ...]:
    if not model.target_names:
        model.notice_raised.emit("Open a sample of a data set first.")
    return model.target_names


def _suggest_label(model: WorkbenchModel, name: str) -> str:
    """Return the class that "wrong label" starts with; none where the verdict is about part labels."""
    sample_filter, outcome = model.selection.sample_filter, model.get_outcome(name)
    if sample_filter is not None and name in (suggestions := sample_filter.suggested_labels or {}):
        return suggestions[name]
    if outcome is None or outcome.correct or outcome.unknown or outcome.iou is not None:
        return ""
    return outcome.label


def _edit_parts(model: WorkbenchModel, undo_label: str, relabel: PartRelabeler, requirement: str) -> None:
    if (
        not (names := _get_target_names(model))
        or (dataset := model.corrected_dataset or model.dataset) is None
    ):
        return
    outcomes: list[SampleResult | None] = [model.get_outcome(name, corrected=True) for name in names]
    opened_dataset = model.dataset

    def compute_edits(job: Job) -> dict[str, PartEdit]:
        edits = {}
        for index, (name, outcome) in enumerate(zip(names, outcomes, strict=True)):
            report_step(job, index, len(names))
            sample = dataset.by_name[name]
            if outcome is None or outcome.part_labels is None or sample.truth not in dataset.parts:
                continue
            shape, part_names = dataset.load(sample), dataset.parts[sample.truth]
            if len(shape.points) != len(outcome.part_labels):  # the file has changed since the evaluation
                continue
            if (labels := relabel(shape, outcome.part_labels, part_names)) is not None:
                edits[name] = PartEdit.from_labels(shape, labels, sample.truth, part_names)
        return edits

    def save_edits(edits: dict[str, PartEdit]) -> None:
        if model.dataset is not opened_dataset:
            return
        model.verdict_store.save_changes(undo_label, part_edits=edits)
        if not edits:
            model.notice_raised.emit(f"{undo_label}: no selected sample {requirement}.")
        elif len(edits) < len(names):
            model.notice_raised.emit(
                f"{undo_label}: changed {len(edits):,} of {len(names):,} samples, "
                f"each of which {requirement}."
            )

    model.jobs.start(undo_label, compute_edits, save_edits, key=PART_EDIT_JOB)
