"""Opening predictions from another framework or machine as an `Evaluation`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fgcore import metrics
from fgcore.analysis.content import read_each
from fgcore.analysis.evaluation import choose_samples, filter_by_class, get_default_split
from fgcore.analysis.prediction_files import StoredPredictions, read_point_labels, read_prediction_file
from fgcore.analysis.results import NO_CATEGORY, UNLABELED, Evaluation, Failure, SampleResult
from fgcore.analysis.sample_matching import SampleMatcher
from fgcore.analysis.text_summary import format_count, format_names
from fgcore.datasets import Dataset, Sample
from fgcore.datasets.known import SHAPENET_FIRST_PART_IDS
from fgcore.errors import InputError
from fgcore.names import find_name, match_names, normalize_name
from fgcore.settings import UP_DIRECTIONS

_SUM_TOLERANCE = 0.1  # a spreadsheet may have rounded each probability to two decimals


def load_predictions(
    path: str | Path, dataset: Dataset, split: str | None = None, classes: Sequence[str] | None = None
) -> Evaluation:
    """Score a CSV file, an NPZ file or a directory of per-point label files against `dataset`.

    `split` defaults to the one that the file's names lie in, or the data set's default if they lie in
    several. `classes` selects samples by their true class.
    """
    path = Path(path)
    stored = read_prediction_file(path, dataset.classes)
    try:
        rows, unmatched_names = _match_rows(stored, dataset)
        samples = _select_samples(stored, dataset, rows, split)
        samples = filter_by_class(samples, classes) if classes else samples
        if not (selected_rows := {sample: rows[sample] for sample in samples if sample in rows}):
            raise InputError(f"none of its {len(rows):,} predictions is for the selected split and classes")
        evaluation = _build_evaluation(path.name, stored, dataset, selected_rows)
        if stored.part_labels is not None:
            evaluation = _score_parts(evaluation, stored.part_labels, dataset, selected_rows)
        if not evaluation.outcomes:
            raise InputError(f"no prediction is usable; {evaluation.failures[0].error}")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    missing_names = tuple(
        sample.name
        for sample in samples
        if sample not in rows and (not evaluation.parts or sample.truth in dataset.parts)
    )
    return replace(evaluation, unmatched_names=tuple(unmatched_names), missing_names=missing_names)


def _match_rows(stored: StoredPredictions, dataset: Dataset) -> tuple[dict[Sample, int], list[str]]:
    """Each sample's row, and the names that match no sample."""
    matcher, unmatched_names = SampleMatcher(dataset), []
    rows: dict[Sample, int] = {}
    for row, name in enumerate(stored.names):
        if (sample := matcher.find_sample(name)) is None:
            unmatched_names.append(name)
        elif (first_row := rows.setdefault(sample, row)) != row:
            columns: tuple[Any, ...] = (stored.labels, stored.scores, stored.part_labels)
            if not all(
                column is None or np.array_equal(column[first_row], column[row]) for column in columns
            ):
                raise InputError(f"it has two different predictions for the sample {sample.name!r}")
    if not stored.names:
        raise InputError("it holds no predictions")
    if not rows:
        expected = format_names([sample.name for sample in dataset.samples])
        raise InputError(f"no name matches a sample; found {format_names(stored.names)}; expected {expected}")
    return rows, unmatched_names


def _select_samples(
    stored: StoredPredictions, dataset: Dataset, rows: dict[Sample, int], split: str | None
) -> list[Sample]:
    if split is None:
        splits = {sample.split for sample in rows}
        default = get_default_split(dataset)
        split = (splits.pop() or "all") if len(splits) == 1 else default if default in splits else "all"
    samples = choose_samples(dataset, split)
    if other_count := len(rows.keys() - set(samples)):
        stored.notes.append(f"Left out {format_count(other_count, 'prediction')} outside the {split} split.")
    return samples


def _build_evaluation(
    name: str, stored: StoredPredictions, dataset: Dataset, rows: dict[Sample, int]
) -> Evaluation:
    indices = list(rows.values())
    if stored.scores is not None:
        classes = [find_name(name, dataset.classes) or name for name in stored.classes]
        probabilities = _convert_scores(stored.scores[indices])
        if len(set(map(normalize_name, classes))) < len(classes):
            raise InputError(f"its class names are not distinct: {format_names(classes)}")
        labels = _choose_labels(stored, classes, probabilities, indices)
    else:
        given = [stored.labels[row] for row in indices] if stored.labels else [s.truth for s in rows]
        classes, labels = _convert_labels(given, dataset.classes)
        if dataset.classes and (others := classes[len(dataset.classes) :]):
            stored.notes.append(f"These labels are not classes of the data set: {format_names(others)}.")
        probabilities = (np.array(labels)[:, None] == np.array(classes)).astype(float)
    truths = {"": UNLABELED, **match_names(dataset.classes, classes)}
    embeddings = np.empty((len(rows), 0)) if stored.embeddings is None else stored.embeddings[indices]
    if embeddings.dtype.kind not in "iuf" or not np.isfinite(embeddings).all():
        stored.notes.append("The embeddings are ignored, because they are not all finite numbers.")
        embeddings = np.empty((len(rows), 0))
    outcomes, failures = [], []
    for index, (sample, row) in enumerate(rows.items()):
        if np.isnan(probabilities[index]).any():
            failures.append(Failure(sample, f"{sample.name}: a score is missing or is not a number"))
            continue
        up = stored.up_axes[row] if stored.up_axes else dataset.up
        outcomes.append(
            SampleResult(
                sample,
                truths[sample.truth],
                labels[index],
                probabilities[index],
                embeddings[index].astype(np.float32),
                up if up in UP_DIRECTIONS else "z",
                unknown=labels[index] == NO_CATEGORY
                or (stored.unknown is not None and bool(stored.unknown[row])),
            )
        )
    return Evaluation(
        name,
        tuple(classes),
        None,
        {},
        tuple(outcomes),
        tuple(failures),
        len(rows),
        uses_grid=False,
        has_labels=stored.labels is not None or stored.scores is not None,
        has_scores=stored.scores is not None,
        notes=tuple(stored.notes),
    )


def _convert_scores(scores: np.ndarray) -> np.ndarray:
    """(N, C) probabilities from probabilities, percentages or logits. A row with an unusable score is NaN."""
    from scipy.special import softmax

    is_usable = np.isfinite(scores.max(axis=1))
    usable, probabilities = scores[is_usable], np.full(scores.shape, np.nan)
    sums = usable.sum(axis=1)
    if (usable >= 0).all() and (sums <= 1 + _SUM_TOLERANCE).all():
        probabilities[is_usable] = usable
    elif (usable >= 0).all() and np.allclose(sums, 100, rtol=_SUM_TOLERANCE):
        probabilities[is_usable] = usable / 100
    else:
        probabilities[is_usable] = softmax(usable, axis=1)
    return probabilities


def _choose_labels(
    stored: StoredPredictions, classes: list[str], probabilities: np.ndarray, rows: list[int]
) -> list[str]:
    """The highest score decides. A label column, which may hold the truth, only breaks ties."""
    labels = [classes[index] for index in probabilities.argmax(axis=1)]
    if stored.labels is not None:
        spellings, conflict_count = match_names(set(stored.labels), classes), 0
        for index, (row, scores) in enumerate(zip(rows, probabilities, strict=True)):
            if (label := spellings[stored.labels[row]]) in classes:
                if scores[classes.index(label)] < scores.max():
                    conflict_count += 1
                else:
                    labels[index] = label
        if conflict_count:
            count = format_count(conflict_count, "row")
            stored.notes.append(
                f"In {count} the label is not the highest-scoring class; the scores were used."
            )
    return labels


def _convert_labels(labels: list[str], dataset_classes: Sequence[str]) -> tuple[list[str], list[str]]:
    """The data set's classes followed by any others that were predicted, and `labels` in their spelling."""
    classes = {normalize_name(name): name for name in dataset_classes}
    if classes and not classes.keys() & set(map(normalize_name, labels)):
        found = format_names(sorted(set(labels)))
        raise InputError(f"labels must be class names ({format_names(dataset_classes)}); found {found}")
    labels = [classes.setdefault(normalize_name(label), label) if label else NO_CATEGORY for label in labels]
    return [name for name in classes.values() if name != NO_CATEGORY], labels


def _score_parts(
    evaluation: Evaluation, sources: Sequence[np.ndarray | Path], dataset: Dataset, rows: dict[Sample, int]
) -> Evaluation:
    """Add the part confusion of each sample that has both true and predicted per-point labels."""

    def read_labels(sample: Sample) -> tuple[np.ndarray, np.ndarray] | None:
        try:
            predicted = read_point_labels(sources[rows[sample]])
        except InputError as error:
            raise InputError(f"{sample.name}: {error}") from error
        if not len(predicted) or (shape := dataset.load(sample)).labels is None:
            return None
        if len(predicted) == shape.row_count and shape.rows is not None:
            predicted = predicted[shape.rows]
        if len(predicted) != len(shape.points):
            raise InputError(f"{sample.name}: {len(predicted):,} labels for {shape.row_count:,} points")
        assert shape.labels is not None
        return (shape.labels, predicted) if shape.labels.max() >= 0 else None

    samples = [outcome.sample for outcome in evaluation.outcomes if outcome.sample.truth in dataset.parts]
    if not samples and not evaluation.has_labels:
        raise InputError("it holds per-point labels, but these samples have no part labels to compare with")
    results = dict(zip(samples, read_each(samples, read_labels), strict=True))
    labels = {sample: result for sample, result in results.items() if isinstance(result, tuple)}
    failures = {sample: result for sample, result in results.items() if isinstance(result, Failure)}
    first_labels, notes = _detect_numbering(dataset, {sample: pair[1] for sample, pair in labels.items()})
    outcomes, parts = [], {}
    for outcome in evaluation.outcomes:
        if (sample := outcome.sample) in labels:
            names = parts[outcome.truth] = dataset.parts[sample.truth]
            true_labels, predicted = labels[sample][0], labels[sample][1] - first_labels[sample.truth]
            predicted = np.where((predicted >= 0) & (predicted < len(names)), predicted, -1).astype(np.int16)
            confusion = metrics.part_confusion(true_labels, predicted, len(names))
            outcome = replace(outcome, part_confusion=confusion, part_labels=predicted)
        if sample not in failures:
            outcomes.append(outcome)
    return replace(
        evaluation,
        parts=parts,
        outcomes=tuple(outcomes),
        failures=(*evaluation.failures, *failures.values()),
        notes=(*evaluation.notes, *notes),
    )


def _detect_numbering(
    dataset: Dataset, predicted: dict[Sample, np.ndarray]
) -> tuple[dict[str, int], list[str]]:
    """The label of each category's first part, under the numbering that makes the most labels valid."""
    counts = {category: len(names) for category, names in dataset.parts.items()}
    starts = dict(zip(counts, np.cumsum([0, *counts.values()]).tolist(), strict=False))
    numberings = {
        "from 0 within each category": dict.fromkeys(counts, 0),
        "through all categories": starts,
        "from 1 within each category": dict.fromkeys(counts, 1),
    }
    if (
        counts.keys() <= SHAPENET_FIRST_PART_IDS.keys()
    ):  # also for a data set with only some of the categories
        numberings["as in ShapeNetPart, from 0 to 49"] = SHAPENET_FIRST_PART_IDS

    def count_valid(first_labels: dict[str, int]) -> int:
        shifted = ((labels - first_labels[s.truth], counts[s.truth]) for s, labels in predicted.items())
        return sum(int(np.count_nonzero((labels >= 0) & (labels < count))) for labels, count in shifted)

    best = max(numberings, key=lambda name: count_valid(numberings[name]))
    if 2 * count_valid(numberings[best]) < sum(
        np.count_nonzero(labels >= 0) for labels in predicted.values()
    ):
        raise InputError("most per-point labels are out of range; number each category's parts from 0")
    is_default = best == next(iter(numberings))
    return numberings[best], [] if is_default else [f"Part labels were read as numbered {best}."]
