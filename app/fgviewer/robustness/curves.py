"""The curves of a measurement, and the samples that break at each of their points. No Qt."""

from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from fgcore.analysis.corruptions import CORRUPTIONS, SEVERITIES, Corruption
from fgviewer import colors
from fgviewer.robustness.measurement import Measurement, ModelMeasurement

if TYPE_CHECKING:
    from fgcore.analysis.results import SampleResult
    from fgcore.analysis.robustness import RobustnessResult

PLOTTED_SEVERITIES = (0, *SEVERITIES)
MEAN_TITLE = "Mean of all corruptions"


class CurveKey(NamedTuple):
    model: str
    corruption_name: str | None  # None: the mean over all corruptions


class PlotScope(NamedTuple):
    """With a `model`, one curve for each corruption. Otherwise one for each model."""

    model: str | None = None
    corruption_name: str | None = None  # None: the mean over all corruptions


class BrokenSample(NamedTuple):
    corruption: Corruption
    clean: SampleResult
    corrupted: SampleResult

    @property
    def loss(self) -> float:
        """The decrease in IoU where parts are scored, or else the confidence in the wrong class."""
        if self.clean.iou is None or self.corrupted.iou is None:
            return self.corrupted.confidence
        return self.clean.iou - self.corrupted.iou


@dataclass(frozen=True, eq=False)
class Curve:
    measurement: ModelMeasurement
    corruption_name: str | None
    name: str
    color: str

    @property
    def key(self) -> CurveKey:
        return CurveKey(self.measurement.model, self.corruption_name)

    @property
    def scores(self) -> list[float]:
        """The score at each of `PLOTTED_SEVERITIES`."""
        return [self.compute_score(severity) for severity in PLOTTED_SEVERITIES]

    def compute_score(self, severity: int) -> float:
        if severity == 0:
            return self.measurement.robustness.clean.score
        return fmean(result.score for result in self._get_results(severity))

    def list_broken_samples(self, severity: int) -> list[BrokenSample]:
        """Return each broken sample once, under the corruption with its largest loss, sorted by loss."""
        candidates = [
            BrokenSample(result.corruption, result.clean.by_name[name], result.evaluation.by_name[name])
            for result in self._get_results(severity)
            for name in result.broken
        ]
        by_name: dict[str, BrokenSample] = {}
        for candidate in sorted(candidates, key=lambda broken: -broken.loss):
            by_name.setdefault(candidate.clean.sample.name, candidate)
        return list(by_name.values())

    def _get_results(self, severity: int) -> list[RobustnessResult]:
        return [
            result
            for result in self.measurement.robustness.results
            if result.corruption.severity == severity
            and self.corruption_name in (None, result.corruption.name)
        ]


def list_scopes(measurement: Measurement) -> dict[PlotScope, str]:
    """Return the ways to plot `measurement`, with their titles. The first is the default."""
    titles = measurement.request.model_titles
    by_model = {PlotScope(model=name): f"Each corruption: {title}" for name, title in titles.items()}
    mean = {PlotScope(): MEAN_TITLE}
    by_corruption = {PlotScope(corruption_name=name): title for name, title in CORRUPTIONS.items()}
    return by_model | mean | by_corruption if len(titles) == 1 else mean | by_corruption | by_model


def build_curves(measurement: Measurement, scope: PlotScope) -> list[Curve]:
    models = [model for model in measurement.models if model.robustness.clean.outcomes]
    if scope.model is not None:
        return [
            Curve(model, name, title, colors.get_category_color(index))
            for model in models
            if model.model == scope.model
            for index, (name, title) in enumerate(CORRUPTIONS.items())
        ]
    has_mixed_metrics = len({model.scores_parts for model in models}) > 1
    return [
        Curve(
            model,
            scope.corruption_name,
            f"{model.title} (mIoU)" if has_mixed_metrics and model.scores_parts else model.title,
            colors.get_category_color(index),
        )
        for index, model in enumerate(models)
    ]


def format_metric_name(curves: list[Curve]) -> str:
    metrics = {curve.measurement.scores_parts for curve in curves}
    return "Accuracy or mIoU" if len(metrics) > 1 else "Instance mIoU" if True in metrics else "Accuracy"
