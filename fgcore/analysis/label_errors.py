"""Ranking samples by how likely their class or part labels are wrong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fgcore.analysis.neighbors import find_nearest
from fgcore.analysis.results import Evaluation, SampleResult
from fgcore.metrics import divide_or_zero

NEIGHBOR_COUNT = 10
NEIGHBOR_WEIGHT = 2 / 3  # above a half, so that neighbors can outweigh a memorized label of probability 1
_MIN_SWAP_AGREEMENT = 0.5


@dataclass(frozen=True)
class Suspect:
    outcome: SampleResult
    suggested: str
    score: float  # 0 to 1: support for the suggested label minus support for the given one
    probability: float  # the model's, for the suggested label
    agreeing_count: int  # neighbors that have the suggested label
    neighbor_count: int  # 0 if the evaluation has no embeddings


@dataclass(frozen=True)
class PartPair:
    """Two confused parts of one shape, as indices into its category's part names."""

    labeled: int
    predicted: int
    labeled_name: str
    predicted_name: str
    fraction: float  # of the points labeled `labeled`, those predicted as `predicted`
    swapped: bool  # whether exchanging the two labels would make both parts agree with the prediction


@dataclass(frozen=True)
class PartSuspect:
    outcome: SampleResult
    score: float  # 0 to 1
    pair: PartPair


def rank_suspects(evaluation: Evaluation, reference: Evaluation | None = None) -> list[Suspect]:
    """Return the samples whose class has less support than another, the likeliest label error first.

    Support is a weighted mean of the model's probability and the fraction of the nearest shapes that have
    the label; the neighbors expose wrong labels that training has memorized. The samples of `reference`,
    such as the training split under the same model and settings, are ranked too.
    """
    evaluation = _merge_evaluations(evaluation, reference)
    if not evaluation.outcomes:
        return []
    sample_rows = np.arange(len(evaluation.outcomes))
    embeddings = evaluation.embeddings
    neighbor_rows, _ = find_nearest(
        embeddings, embeddings, NEIGHBOR_COUNT if embeddings.size else 0, sample_rows
    )
    neighbor_count = neighbor_rows.shape[1]
    votes = np.zeros(evaluation.probabilities.shape, np.int64)
    np.add.at(votes, (sample_rows[:, None], evaluation.truth[neighbor_rows]), 1)
    support = evaluation.probabilities
    if neighbor_count:
        support = (1 - NEIGHBOR_WEIGHT) * support + NEIGHBOR_WEIGHT * votes / neighbor_count
    suggested = support.argmax(axis=1)
    scores = support.max(axis=1) - support[sample_rows, evaluation.truth]
    scores[evaluation.truth >= len(evaluation.model_classes)] = 0  # classes that the model cannot predict
    return [
        Suspect(
            evaluation.outcomes[row],
            evaluation.classes[suggested[row]],
            float(scores[row]),
            float(evaluation.probabilities[row, suggested[row]]),
            int(votes[row, suggested[row]]),
            neighbor_count,
        )
        for row in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
    ]


def rank_part_suspects(evaluation: Evaluation, reference: Evaluation | None = None) -> list[PartSuspect]:
    """Return the shapes whose part labels differ from the prediction, the likeliest label error first.

    The score is the mean of the shape's IoU deficit and of the IoU that exchanging two labels would gain.
    A model's errors mostly move boundaries, whereas a labeling error gives a whole part another name.
    """
    evaluation = _merge_evaluations(evaluation, reference)
    suspects = []
    for outcome in evaluation.outcomes:
        if outcome.part_confusion is None or outcome.iou is None:
            continue
        if pair := find_worst_part_pair(outcome.part_confusion, evaluation.parts[outcome.truth]):
            gain, _ = _find_best_swap(outcome.part_confusion)
            suspects.append(PartSuspect(outcome, (1 - outcome.iou + max(gain, 0)) / 2, pair))
    return sorted(suspects, key=lambda suspect: -suspect.score)


def find_worst_part_pair(confusion: np.ndarray, part_names: Sequence[str]) -> PartPair | None:
    """Return the two parts whose confusion costs one shape the most IoU, or None if no two are confused.

    `confusion` is (P, P + 1) point counts from `metrics.part_confusion`, in the order of `part_names`.
    """
    counts, labeled_totals = confusion[:, :-1], confusion.sum(axis=1)
    errors = counts - np.diag(counts.diagonal())
    if not errors.any():
        return None
    fractions = divide_or_zero(errors, labeled_totals[:, None])
    gain, (first, second) = _find_best_swap(confusion)
    swapped = gain > 0 and all(
        fractions[row, column] > _MIN_SWAP_AGREEMENT or not labeled_totals[row]
        for row, column in ((first, second), (second, first))
    )
    if swapped:
        row, column = (first, second) if errors[first, second] >= errors[second, first] else (second, first)
    else:
        unions = labeled_totals + counts.sum(axis=0) - counts.diagonal()
        costs = divide_or_zero(errors, unions[:, None]) + divide_or_zero(errors, unions[None, :])
        row, column = divmod(int(costs.argmax()), len(counts))
    return PartPair(row, column, part_names[row], part_names[column], float(fractions[row, column]), swapped)


def _find_best_swap(confusion: np.ndarray) -> tuple[float, tuple[int, int]]:
    """The largest gain in mean IoU from exchanging two labels, and those labels. Needs P >= 2."""
    counts = confusion[:, :-1]
    unions = confusion.sum(axis=1)[:, None] + counts.sum(axis=0) - counts
    ious = divide_or_zero(counts, unions, empty=1.0)  # of each labeled part with each predicted part
    gains = ious + ious.T - ious.diagonal()[:, None] - ious.diagonal()
    np.fill_diagonal(gains, -np.inf)
    first, second = divmod(int(gains.argmax()), len(counts))
    return float(gains[first, second]) / len(counts), (first, second)


def _merge_evaluations(evaluation: Evaluation, reference: Evaluation | None) -> Evaluation:
    if reference is None:
        return evaluation
    return replace(evaluation, outcomes=tuple((reference.by_name | evaluation.by_name).values()))
