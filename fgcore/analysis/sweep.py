"""Accuracy and latency over a table of grid sizes and K."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import median

from fgcore.analysis.cache import DiskCache
from fgcore.analysis.content import DEFAULT_READER_COUNT
from fgcore.analysis.evaluation import Evaluator, Variant
from fgcore.analysis.results import Evaluation
from fgcore.datasets import Dataset, Sample
from fgcore.errors import InputError
from fgcore.inference.model import Model
from fgcore.model_description import ModelDescription
from fgcore.settings import Settings

GRIDS = (8, 16, 32, 64)
KS = (1, 4, 8, 16)
TIMED_SHAPES = 7


@dataclass(frozen=True)
class SweepResult:
    evaluation: Evaluation
    latency_ms: float | None = None  # median for one prepared shape, from gridding to label; timed last

    @property
    def score(self) -> float:
        return self.evaluation.score


def list_variants(
    info: ModelDescription,
    settings: Settings,
    grids: Sequence[int] | None = None,
    ks: Sequence[int] | None = None,
) -> list[Settings]:
    """The settings at every G and K, by rows of G. A fixed model defaults to its only pair."""
    if not info.uses_grid:
        raise InputError("G and K do not affect a wrapped network, so there is nothing to sweep")
    grids = grids or ((info.grid,) if info.has_fixed_grid else GRIDS)
    ks = ks or ((info.k,) if info.has_fixed_grid else KS)
    return [replace(settings, grid=grid, k=k) for grid, k in product(dict.fromkeys(grids), dict.fromkeys(ks))]


def sweep(
    model: Model,
    dataset: Dataset,
    samples: Sequence[Sample],
    table: Sequence[Settings],
    cache: DiskCache,
    on_progress: Callable[[list[SweepResult]], None] = lambda partial: None,
    readers: int = DEFAULT_READER_COUNT,
) -> list[SweepResult]:
    """One result for each of the `list_variants` in `table`. All of them progress together."""
    evaluator = Evaluator(model, dataset, [Variant(settings) for settings in table], cache)
    table = [variant.settings for variant in evaluator.variants]
    evaluations = evaluator.evaluate(
        samples, lambda partial: on_progress([SweepResult(e) for e in partial]), readers
    )
    if not (outcomes := evaluations[0].outcomes):
        return [SweepResult(evaluation) for evaluation in evaluations]
    seconds: list[list[float]] = [[] for _ in table]
    for outcome in outcomes[:: max(len(outcomes) // TIMED_SHAPES, 1)][:TIMED_SHAPES]:
        on_progress([SweepResult(evaluation) for evaluation in evaluations])
        pose = model.preprocess_shape(dataset.load(outcome.sample), table[0])
        for settings, times in zip(table, seconds, strict=True):
            start = time.perf_counter()
            model.predict_preprocessed([pose], settings)
            times.append(time.perf_counter() - start)
    return [SweepResult(e, 1000 * median(times)) for e, times in zip(evaluations, seconds, strict=True)]
