"""Two evaluations compared on the samples that they share, with a paired significance test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fgcore.analysis.results import UNLABELED, Evaluation, SampleResult, compare_evaluations
from fgcore.errors import InputError
from fgcore.metrics import confusion_matrix
from fgcore.names import match_names, normalize_name

SIGNIFICANCE_LEVEL = 0.05
BOOTSTRAP_RESAMPLES = 9999
_BOOTSTRAP_VALUES_PER_BATCH = 2_000_000  # bounds memory


@dataclass(frozen=True)
class PairedTest:
    name: str
    p_value: float  # two-sided
    interval: tuple[float, float] | None = None  # 95% confidence interval of the mean difference

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE_LEVEL


@dataclass(frozen=True)
class ScoreChange:
    """The mean score of `sample_count` samples in each evaluation."""

    sample_count: int
    before: float
    after: float

    @property
    def difference(self) -> float:
        return self.after - self.before


@dataclass(frozen=True, eq=False)
class MatrixDifference:
    row_names: tuple[str, ...]  # true classes or parts
    column_names: tuple[str, ...]  # predicted ones
    before: np.ndarray  # (rows, columns) int64 counts of shapes or points
    after: np.ndarray

    @property
    def difference(self) -> np.ndarray:
        return self.after - self.before


@dataclass(frozen=True, eq=False)
class Comparison:
    metric: str  # "accuracy" or "instance mIoU"
    overall: ScoreChange
    test: PairedTest
    by_class: dict[str, ScoreChange]
    confusion: MatrixDifference | None  # of classes; None where parts are compared
    part_confusions: dict[str, MatrixDifference]  # by category; empty where classes are compared
    fixed: list[str]  # sample names, as in `compare_evaluations`
    broken: list[str]
    unpaired_count: int  # samples that only one evaluation scored, or that the two label differently


def compute_mcnemar_test(correct_before: np.ndarray, correct_after: np.ndarray) -> PairedTest:
    """Run McNemar's exact test on two (N,) bool arrays: a binomial test of the discordant pairs."""
    from scipy.stats import binomtest

    fixed_count = int(np.count_nonzero(correct_after & ~correct_before))
    discordant_count = int(np.count_nonzero(correct_after != correct_before))
    p_value = binomtest(fixed_count, discordant_count).pvalue if discordant_count else 1.0
    return PairedTest("McNemar's exact test", float(p_value))


def compute_paired_bootstrap(
    scores_before: np.ndarray, scores_after: np.ndarray, seed: int = 0
) -> PairedTest:
    """Run a percentile bootstrap of the mean difference of two (N,) float arrays, resampling pairs."""
    from scipy.stats import bootstrap

    name, differences = "paired bootstrap", scores_after - scores_before
    changed_count = np.count_nonzero(differences)
    if len(differences) < 2 or changed_count == 0:
        return PairedTest(name, 1.0)
    result = bootstrap(
        (differences,),
        np.mean,
        n_resamples=BOOTSTRAP_RESAMPLES,
        batch=max(_BOOTSTRAP_VALUES_PER_BATCH // len(differences), 1),
        method="percentile",
        rng=np.random.default_rng(seed),
    )
    means = result.bootstrap_distribution
    tail_count = min(np.count_nonzero(means <= 0), np.count_nonzero(means >= 0))
    # The bootstrap is overconfident on few samples: n changes share one sign by chance with p = 2^(1 - n).
    p_value = max(2 * (tail_count + 1) / (BOOTSTRAP_RESAMPLES + 1), 2.0 ** (1 - int(changed_count)))
    low, high = result.confidence_interval
    return PairedTest(name, min(float(p_value), 1.0), (float(low), float(high)))


def compare_runs(before: Evaluation, after: Evaluation) -> Comparison:
    """Compare instance mIoU if both evaluations scored parts, and accuracy otherwise.

    Classes are matched by name and spelled as in `after`. Raises InputError if no sample can be paired.
    """
    compares_parts = bool(before.shape_ious and after.shape_ious)
    if not compares_parts and not (before.has_labels and after.has_labels):
        raise InputError(f"only one of {before.model} and {after.model} predicts classes")
    pairs = [
        (before.by_name[name], outcome)
        for name, outcome in after.by_name.items()
        if name in before.by_name and _is_comparable(before.by_name[name], outcome, compares_parts)
    ]
    if not pairs:
        raise InputError(f"the evaluations of {before.model} and {after.model} share no labeled sample")
    scores = np.array([[outcome.iou if compares_parts else outcome.correct for outcome in p] for p in pairs])
    truths = np.array([outcome.truth for _, outcome in pairs], object)
    outcomes_before, outcomes_after = zip(*pairs, strict=True)
    paired = replace(before, outcomes=outcomes_before), replace(after, outcomes=outcomes_after)
    fixed, broken = compare_evaluations(*paired)
    return Comparison(
        metric="instance mIoU" if compares_parts else "accuracy",
        overall=_average_scores(scores),
        test=(compute_paired_bootstrap if compares_parts else compute_mcnemar_test)(*scores.T),
        by_class={name: _average_scores(scores[truths == name]) for name in sorted(set(truths))},
        confusion=None if compares_parts else _compare_class_matrices(pairs, after.classes),
        part_confusions=_compare_part_matrices(pairs, after) if compares_parts else {},
        fixed=fixed,
        broken=broken,
        unpaired_count=len(before.by_name.keys() | after.by_name.keys()) - len(pairs),
    )


def describe_comparison(comparison: Comparison) -> str:
    """Return the test's conclusion as a sentence."""
    test, difference = comparison.test, comparison.overall.difference
    if test.is_significant:
        conclusion = "Significantly better" if difference > 0 else "Significantly worse"
    else:
        conclusion = "No significant difference"
    details = [test.name, "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"]
    if test.interval is not None:
        details.append(f"95% interval {100 * test.interval[0]:+.2f} to {100 * test.interval[1]:+.2f} points")
    return f"{conclusion} on {comparison.overall.sample_count:,} paired shapes ({', '.join(details)})."


def _is_comparable(before: SampleResult, after: SampleResult, compares_parts: bool) -> bool:
    if after.truth == UNLABELED or normalize_name(before.truth) != normalize_name(after.truth):
        return False
    if not compares_parts:
        return True
    if before.part_confusion is None or after.part_confusion is None:
        return False
    # The row sums are the true part sizes, which differ if the label file changed between the evaluations.
    return np.array_equal(before.part_confusion.sum(axis=1), after.part_confusion.sum(axis=1))


def _average_scores(scores: np.ndarray) -> ScoreChange:
    before, after = scores.mean(axis=0).tolist()
    return ScoreChange(len(scores), before, after)


def _compare_class_matrices(
    pairs: Sequence[tuple[SampleResult, SampleResult]], known_classes: Sequence[str]
) -> MatrixDifference:
    spellings = match_names({outcome.label for pair in pairs for outcome in pair}, known_classes)
    truths = {after.truth for _, after in pairs}
    used_names = truths | set(spellings.values())
    names = [name for name in dict.fromkeys([*known_classes, *sorted(used_names)]) if name in used_names]
    index_by_name = {name: index for index, name in enumerate(names)}
    truth = np.array([index_by_name[after.truth] for _, after in pairs])
    predicted = np.array([[index_by_name[spellings[outcome.label]] for outcome in pair] for pair in pairs])
    rows = np.unique(truth)
    before, after = (confusion_matrix(truth, labels, len(names))[rows] for labels in predicted.T)
    return MatrixDifference(tuple(names[row] for row in rows), tuple(names), before, after)


def _compare_part_matrices(
    pairs: Sequence[tuple[SampleResult, SampleResult]], evaluation: Evaluation
) -> dict[str, MatrixDifference]:
    totals: dict[str, np.ndarray] = {}
    for before, after in pairs:
        counts = np.array([before.part_confusion, after.part_confusion], np.int64)
        totals[after.truth] = totals.get(after.truth, 0) + counts
    return {
        category: MatrixDifference(
            tuple(evaluation.parts[category]), (*evaluation.parts[category], "no part"), *counts
        )
        for category, counts in totals.items()
    }
