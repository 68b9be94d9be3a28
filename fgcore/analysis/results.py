"""A model's predictions on a data set, and the metrics computed from them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files

import numpy as np

from fgcore import metrics
from fgcore.datasets import Sample
from fgcore.settings import Settings

NO_CATEGORY = "(no category)"  # in a predictions file, the label of a shape that was given no class
UNLABELED = "(no label)"  # the truth of a sample in a directory without classes


@dataclass(frozen=True, eq=False)
class SampleResult:
    """The prediction for one sample."""

    sample: Sample
    truth: str  # the sample's class, as the model spells it
    label: str  # `Prediction.best_label`
    probabilities: np.ndarray  # (C,) in the model's class order
    embedding: np.ndarray  # (D,); empty if a predictions file has none
    up: str  # the axis that was taken as up
    part_confusion: np.ndarray | None = None  # see `metrics.part_confusion`; the data set's part order
    unknown: bool = False  # `Prediction.label` was None
    part_labels: np.ndarray | None = None  # (N,) int16 predicted for each point, in the data set's part order

    def __repr__(self) -> str:
        score = f"{self.confidence:.1%}" if self.iou is None else f"IoU {self.iou:.1%}"
        return f"SampleResult({self.sample.name!r}, truth={self.truth!r}, label={self.label!r}, {score})"

    @property
    def correct(self) -> bool:
        return self.label == self.truth

    @property
    def wrong(self) -> bool:
        return self.truth not in (self.label, UNLABELED)

    @cached_property
    def confidence(self) -> float:
        return float(self.probabilities.max(initial=0))

    @cached_property
    def iou(self) -> float | None:
        """Mean IoU over the parts of the true category; None where parts were not scored."""
        return (
            None
            if self.part_confusion is None
            else float(metrics.compute_confusion_iou(self.part_confusion).mean())
        )


@dataclass(frozen=True)
class Failure:
    """A sample that could not be used."""

    sample: Sample
    error: str


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One model at one setting on some samples. While it runs, it holds the samples done so far."""

    model: str
    model_classes: tuple[str, ...]
    settings: Settings | None  # None for a predictions file
    parts: Mapping[
        str, Sequence[str]
    ]  # the data set's part names by `SampleResult.truth`, if parts are scored
    outcomes: tuple[SampleResult, ...]
    failures: tuple[Failure, ...]
    total: int
    uses_grid: bool = True  # whether G and K affected the results
    has_labels: bool = True  # False where each category was given to a part network, not predicted by it
    has_scores: bool = True  # False where a file gave only labels, so that the probabilities are one-hot
    notes: tuple[str, ...] = ()  # how a predictions file was interpreted
    unmatched_names: tuple[str, ...] = ()  # in a predictions file, but not in the data set
    missing_names: tuple[str, ...] = ()  # in the split, but not in the predictions file

    def __repr__(self) -> str:
        metric = "accuracy" if self.instance_miou is None else "instance mIoU"
        return f"Evaluation({self.model!r}, {len(self.outcomes):,} shapes, {metric} {self.score:.1%})"

    def _repr_html_(self) -> str:
        """The summary metrics and the confusion matrix, for notebooks."""
        import jinja2

        template = (files("fgassets") / "notebook_summary.html").read_text(encoding="utf-8")
        return jinja2.Template(template, autoescape=True, trim_blocks=True).render(evaluation=self)

    @property
    def done(self) -> int:
        return len(self.outcomes) + len(self.failures)

    @cached_property
    def by_name(self) -> dict[str, SampleResult]:
        return {outcome.sample.name: outcome for outcome in self.outcomes}

    @cached_property
    def unknown_classes(self) -> tuple[str, ...]:
        """Classes of the data set that the model cannot predict. Their samples count as mistakes."""
        return tuple(sorted({outcome.truth for outcome in self.outcomes} - set(self.model_classes)))

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The rows and columns of `confusion`: the model's classes first, in its order."""
        has_no_category = any(outcome.label == NO_CATEGORY for outcome in self.outcomes)
        return self.model_classes + self.unknown_classes + (NO_CATEGORY,) * has_no_category

    @cached_property
    def truth(self) -> np.ndarray:
        return self._indices(outcome.truth for outcome in self.outcomes)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self._indices(outcome.label for outcome in self.outcomes)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """(N, len(classes)); zero for the classes that the model lacks."""
        table = np.zeros((len(self.outcomes), len(self.classes)))
        if self.outcomes:
            table[:, : len(self.model_classes)] = [outcome.probabilities for outcome in self.outcomes]
        return table

    @cached_property
    def embeddings(self) -> np.ndarray:
        return np.array([outcome.embedding for outcome in self.outcomes], np.float32)

    @property
    def has_embeddings(self) -> bool:
        return bool(self.outcomes) and len(self.outcomes[0].embedding) > 0

    @cached_property
    def confusion(self) -> np.ndarray:
        return metrics.confusion_matrix(self.truth, self.predicted, len(self.classes))

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / max(len(self.outcomes), 1))

    @property
    def score(self) -> float:
        """Instance mIoU where parts are scored, else accuracy."""
        return self.accuracy if (iou := self.instance_miou) is None else iou

    @property
    def unknown_rate(self) -> float:
        """The fraction of samples that the model found unlike all of its classes."""
        return sum(outcome.unknown for outcome in self.outcomes) / max(len(self.outcomes), 1)

    @property
    def known_class_accuracy(self) -> float | None:
        """Accuracy over the samples whose class the model has; None when there are none."""
        known = self.confusion[: len(self.model_classes)].sum()
        return float(self.confusion.trace() / known) if known else None

    @cached_property
    def summary(self) -> metrics.Summary:
        """Requires an outcome. The time is quadratic in their number, because of the retrieval mAP."""
        embeddings = self.embeddings if self.has_embeddings else None
        summary = metrics.summarize(self.truth, self.probabilities, embeddings, self.predicted)
        return (
            summary if self.has_scores else replace(summary, average_precision=None, calibration_error=None)
        )

    @cached_property
    def shape_ious(self) -> dict[str, list[float]]:
        """Every scored shape's mean IoU, by true category."""
        ious: dict[str, list[float]] = {category: [] for category in self.parts}
        for outcome in self.outcomes:
            if outcome.iou is not None:
                ious[outcome.truth].append(outcome.iou)
        return {category: values for category, values in ious.items() if values}

    @property
    def category_iou(self) -> dict[str, float]:
        return {category: float(np.mean(values)) for category, values in self.shape_ious.items()}

    @property
    def instance_miou(self) -> float | None:
        return float(np.concatenate(list(self.shape_ious.values())).mean()) if self.shape_ious else None

    @property
    def class_miou(self) -> float | None:
        return float(np.mean(list(self.category_iou.values()))) if self.shape_ious else None

    def precompute_metrics(self) -> Evaluation:
        """Fill the cached properties and return `self`, so that the GUI thread need not compute them."""
        _ = self.by_name, self.confusion, self.shape_ious, self.embeddings
        return self

    def part_confusion(self, category: str) -> np.ndarray:
        """(P, P + 1) points of all the category's shapes, by true and predicted part."""
        count = len(self.parts[category])
        total = np.zeros((count, count + 1), np.int64)
        for outcome in self.outcomes:
            if outcome.truth == category and outcome.part_confusion is not None:
                total += outcome.part_confusion
        return total

    def _indices(self, names: Iterable[str]) -> np.ndarray:
        index = {name: position for position, name in enumerate(self.classes)}
        return np.array([index[name] for name in names], np.int64)


IOU_CHANGE = 0.02  # a smaller change in one shape's IoU is within the variation between sampling seeds


def compare_evaluations(before: Evaluation, after: Evaluation) -> tuple[list[str], list[str]]:
    """Names of the samples that `after` gets right and `before` did not, and the other way round.

    Where both scored parts, a shape is fixed or broken when its IoU moves by `IOU_CHANGE`.
    """
    fixed, broken = [], []
    for name, new in after.by_name.items():
        if (old := before.by_name.get(name)) is None:
            continue
        gain = new.correct - old.correct if new.iou is None or old.iou is None else new.iou - old.iou
        if gain >= IOU_CHANGE:
            fixed.append(name)
        elif gain <= -IOU_CHANGE:
            broken.append(name)
    return fixed, broken


def get_error_sort_key(outcome: SampleResult) -> tuple[int, float]:
    """A sort key: the lowest IoU, then the most confidently wrong, then the least confidently right."""
    if outcome.iou is not None:
        return 0, outcome.iou
    return (1, -outcome.confidence) if outcome.wrong else (2, outcome.confidence)
