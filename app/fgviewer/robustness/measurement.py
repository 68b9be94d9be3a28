"""Measuring the robustness of several models on one data set, as a background job. No widgets."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fgcore.errors import InputError
from fgcore.settings import Settings
from fgviewer.jobs.runner import Job
from fgviewer.session import Session

if TYPE_CHECKING:
    from fgcore.analysis.robustness import Robustness
    from fgcore.datasets import Dataset, Sample
    from fgcore.model_description import ModelDescription

READER_COUNT = 1  # leaves CPU time for the sliders


@dataclass(frozen=True, eq=False)
class MeasurementRequest:
    dataset: Dataset
    split: str
    max_sample_count: int | None  # None: the whole split
    model_titles: dict[str, str]  # by model name, as in `Pane.model`
    settings: Settings  # as in `Pane.settings`


@dataclass(frozen=True, eq=False)
class ModelMeasurement:
    """One model's results on the samples done so far."""

    model: str
    title: str
    model_stamp: int
    info: ModelDescription
    settings: Settings  # those with which a pane reproduces the results
    robustness: Robustness
    warnings: tuple[str, ...]

    @property
    def scores_parts(self) -> bool:
        return bool(self.robustness.clean.shape_ious)

    @property
    def is_finished(self) -> bool:
        return self.robustness.clean.done == self.robustness.clean.total

    def matches_settings(self, settings: Settings, dataset: Dataset) -> bool:
        """Return whether a pane's `settings` would give the same results."""
        current, measured = (
            self.info.resolve(_resolve_up(_adapt_settings(candidate, self.info), dataset))
            for candidate in (settings, self.settings)
        )
        if not self.info.uses_grid:
            current = replace(current, grid=measured.grid, k=measured.k, sampler=measured.sampler)
        return current == measured


@dataclass(frozen=True, eq=False)
class Measurement:
    request: MeasurementRequest
    models: tuple[ModelMeasurement, ...] = ()
    errors: tuple[str, ...] = ()  # one for each model that could not be measured

    @property
    def is_complete(self) -> bool:
        finished_count = sum(model.is_finished for model in self.models)
        return finished_count + len(self.errors) == len(self.request.model_titles)


def select_subset(samples: Sequence[Sample], max_count: int | None) -> list[Sample]:
    """Return a seeded random subset in which the classes keep their proportions.

    A larger subset contains every smaller one, so it reuses their cached results.
    """
    class_sizes, ranks = Counter(sample.truth for sample in samples), Counter[str]()
    quantiles = np.empty(len(samples))
    for index in np.random.default_rng(0).permutation(len(samples)):
        truth = samples[index].truth
        quantiles[index] = (ranks[truth] + 0.5) / class_sizes[truth]
        ranks[truth] += 1
    return [samples[index] for index in sorted(np.argsort(quantiles, kind="stable")[:max_count])]


def measure_models(job: Job, session: Session, request: MeasurementRequest) -> Measurement:
    """Measure each model in turn, and publish the partial results. A failing model does not stop the rest."""
    measurement = Measurement(request)

    def publish_result(model_index: int, result: ModelMeasurement) -> None:
        job.raise_if_cancelled()
        clean = result.robustness.clean
        job.report_progress(model_index * clean.total + clean.done, len(request.model_titles) * clean.total)
        job.publish(replace(measurement, models=(*measurement.models, result)))

    for index, (name, title) in enumerate(request.model_titles.items()):
        job.raise_if_cancelled()
        try:
            result = _measure_model(session, request, name, partial(publish_result, index))
        except InputError as error:
            measurement = replace(measurement, errors=(*measurement.errors, f"{title} failed: {error}"))
        else:
            measurement = replace(measurement, models=(*measurement.models, result))
        job.publish(measurement)
    return measurement


def _measure_model(
    session: Session,
    request: MeasurementRequest,
    name: str,
    on_progress: Callable[[ModelMeasurement], None],
) -> ModelMeasurement:
    from fgcore.analysis.cache import DiskCache
    from fgcore.analysis.evaluation import choose_samples, filter_scorable_samples
    from fgcore.analysis.robustness import measure_robustness
    from fgcore.analysis.text_summary import collect_warnings

    dataset, stamp, model = request.dataset, session.get_model_stamp(name), session.load_model(name)
    if not model.info.predicts_category and not dataset.parts:
        raise InputError("it predicts only parts, and this data set has no part labels")
    settings = _adapt_settings(request.settings, model.info)
    samples = filter_scorable_samples(choose_samples(dataset, request.split), dataset, model.info)

    def make_result(robustness: Robustness) -> ModelMeasurement:
        clean = robustness.clean
        for result in robustness.results:  # fills cached properties, which the GUI thread then only reads
            _ = result.score, result.broken
        warnings = tuple(collect_warnings(replace(clean, total=clean.done)))  # the panel shows the progress
        title = request.model_titles[name]
        return ModelMeasurement(name, title, stamp, model.info, settings, robustness, warnings)

    with closing(DiskCache()) as cache:
        robustness = measure_robustness(
            model,
            dataset,
            select_subset(samples, request.max_sample_count),
            _resolve_up(settings, dataset),
            cache=cache,
            on_progress=lambda partial_robustness: on_progress(make_result(partial_robustness)),
            readers=READER_COUNT,
        )
    if not robustness.clean.outcomes:
        raise InputError(f"no sample could be scored. {robustness.clean.failures[0].error}")
    return make_result(robustness)


def _adapt_settings(settings: Settings, info: ModelDescription) -> Settings:
    return replace(settings, grid=None, k=None) if info.has_fixed_grid else settings


def _resolve_up(settings: Settings, dataset: Dataset) -> Settings:
    return replace(settings, up=dataset.up) if settings.up == "auto" else settings
