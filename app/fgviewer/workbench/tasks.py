"""The workbench's background work, as functions of a job. No widgets."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fgcore.errors import InputError
from fgcore.settings import Settings
from fgviewer.jobs.runner import Job
from fgviewer.session import Session

if TYPE_CHECKING:
    from fgcore.analysis.results import Evaluation
    from fgcore.analysis.saved_runs import SavedRun
    from fgcore.analysis.sweep import SweepResult
    from fgcore.datasets import Dataset
    from fgcore.datasets.corrected import CorrectedDataset
    from fgcore.model_description import ModelDescription

# A single reader thread beside the network leaves CPU time for the sliders.
READER_COUNT = 1


@dataclass(frozen=True)
class EvaluationConfig:
    """Every input of an evaluation besides the data set."""

    model: str
    model_stamp: int  # changes when the model's file, code or weights do
    settings: Settings
    split: str

    @classmethod
    def from_session(cls, session: Session, dataset: Dataset, split: str) -> EvaluationConfig:
        """Return the config of the active pane, with the data set's up direction in place of "auto"."""
        pane = session.store.state.pane.without_scan()
        settings = replace(pane.settings, up=dataset.up) if pane.settings.up == "auto" else pane.settings
        return cls(pane.model, session.get_model_stamp(pane.model), settings, split)

    def is_model_unchanged(self, session: Session) -> bool:
        return session.get_model_stamp(self.model) == self.model_stamp


@dataclass(frozen=True, eq=False)
class EvaluationRun:
    """An evaluation against the original labels. `config` and `info` are None if it was read from a file."""

    evaluation: Evaluation
    split: str
    config: EvaluationConfig | None = None  # with the model's defaults filled in
    info: ModelDescription | None = None
    model_fingerprint: str = ""
    is_finished: bool = True
    predictions_path: Path | None = None

    def matches_config(self, config: EvaluationConfig) -> bool:
        """Return whether evaluating `config` would reproduce this run."""
        if self.info is None or self.config is None:
            return False
        try:
            settings = self.info.resolve(config.settings)
        except InputError:
            return False
        if not self.info.uses_grid:  # the network never sees the grid
            used = self.config.settings
            settings = replace(settings, grid=used.grid, k=used.k, sampler=used.sampler)
        return replace(config, settings=settings) == self.config


@dataclass(frozen=True, eq=False)
class CorrectedResults:
    """A run and its reference run, scored against corrected labels."""

    dataset: CorrectedDataset
    evaluation: Evaluation
    reference: Evaluation | None
    corrected_count: int  # samples of `evaluation` whose class or part labels were corrected


def report_step(job: Job, done_count: int, total_count: int) -> None:
    job.raise_if_cancelled()
    job.report_progress(done_count, total_count)


def run_evaluation(job: Job, session: Session, dataset: Dataset, config: EvaluationConfig) -> EvaluationRun:
    """Evaluate `config`, and publish the partial runs."""
    from fgcore.analysis.cache import DiskCache
    from fgcore.analysis.evaluation import choose_samples, evaluate, filter_scorable_samples

    model = session.load_model(config.model)
    config = replace(config, settings=model.info.resolve(config.settings))
    samples = filter_scorable_samples(choose_samples(dataset, config.split), dataset, model.info)

    def make_run(evaluation: Evaluation, is_finished: bool) -> EvaluationRun:
        report_step(job, evaluation.done, evaluation.total)
        evaluation = evaluation.precompute_metrics()
        return EvaluationRun(evaluation, config.split, config, model.info, model.fingerprint, is_finished)

    def publish_run(evaluation: Evaluation) -> None:
        job.publish(make_run(evaluation, is_finished=False))

    with closing(DiskCache()) as cache:
        evaluation = evaluate(model, dataset, samples, config.settings, cache, publish_run, READER_COUNT)
    return make_run(evaluation, is_finished=True)


def read_predictions(job: Job, dataset: Dataset, path: Path, split: str | None) -> EvaluationRun:
    """With `split` None, the names in the file decide the split."""
    from fgcore.analysis.predictions import load_predictions

    evaluation = load_predictions(path, dataset, split).precompute_metrics()
    splits = {outcome.sample.split for outcome in evaluation.outcomes}
    split = split or (splits.pop() if len(splits) == 1 else "") or "all"
    return EvaluationRun(evaluation, split, predictions_path=path)


def is_run_reproducible(session: Session, run: SavedRun) -> bool:
    """Return whether the run's model still loads and is unchanged. Python runs only if the user chose it."""
    try:
        return (
            bool(run.model_reference)
            and session.load_model(run.model_reference).fingerprint == run.model_fingerprint
        )
    except InputError, OSError:
        return False


def correct_results(
    job: Job,
    session: Session,
    dataset: CorrectedDataset,
    run: EvaluationRun,
    reference: Evaluation | None = None,
    previous: CorrectedResults | None = None,
) -> CorrectedResults:
    """Score stored predictions against the corrected labels.

    With `previous` results for the same run, only samples whose corrections have changed are read again.
    The network runs only for edited shapes that had no part labels, whose parts were never predicted.
    """
    from fgcore.analysis.cache import DiskCache
    from fgcore.analysis.rescoring import rescore_evaluation

    model = None
    if run.config and run.info and run.info.parts and run.config.is_model_unchanged(session):
        model = session.load_model(run.config.model)
    changed_names = _find_changed_names(previous.dataset, dataset) if previous else None

    def rescore(evaluation: Evaluation, previous_result: Evaluation | None) -> Evaluation:
        job.raise_if_cancelled()
        if changed_names is None or previous_result is None:
            return rescore_evaluation(evaluation, dataset, model, cache).precompute_metrics()
        outcomes = tuple(evaluation.by_name[name] for name in changed_names & evaluation.by_name.keys())
        updated = rescore_evaluation(replace(evaluation, outcomes=outcomes), dataset, model, cache)
        merged = tuple((previous_result.by_name | updated.by_name).values())
        return replace(previous_result, outcomes=merged).precompute_metrics()

    with closing(DiskCache()) as cache:
        corrected = rescore(run.evaluation, previous.evaluation if previous else None)
        if reference is run.evaluation:
            reference = corrected
        elif reference is not None:
            reference = rescore(reference, previous.reference if previous else None)
    names = dataset.relabeled | (dataset.corrections.part_edits.keys() if corrected.parts else set())
    return CorrectedResults(dataset, corrected, reference, len(names & corrected.by_name.keys()))


def _find_changed_names(before: CorrectedDataset, after: CorrectedDataset) -> set[str] | None:
    """Return the samples whose corrections differ, or None if a new class or part affects all samples."""
    if (before.classes, before.parts) != (after.classes, after.parts):
        return None
    changed_edits = before.corrections.part_edits.items() ^ after.corrections.part_edits.items()
    pairs = zip(before.samples, after.samples, strict=True)
    return {name for name, _ in changed_edits} | {new.name for old, new in pairs if old.truth != new.truth}


def run_sweep(
    job: Job, session: Session, dataset: Dataset, config: EvaluationConfig, classes: tuple[str, ...]
) -> list[SweepResult]:
    """Sweep G and K on the samples of `classes`, or on all samples if `classes` is empty."""
    from fgcore.analysis.cache import DiskCache
    from fgcore.analysis.evaluation import choose_samples, filter_by_class, filter_scorable_samples
    from fgcore.analysis.sweep import list_variants, sweep

    model = session.load_model(config.model)
    samples = filter_scorable_samples(choose_samples(dataset, config.split), dataset, model.info)
    samples = filter_by_class(samples, classes) if classes else samples

    def publish_results(results: list[SweepResult]) -> None:
        report_step(job, results[0].evaluation.done, len(samples))
        job.publish(
            [replace(result, evaluation=result.evaluation.precompute_metrics()) for result in results]
        )

    variants = list_variants(model.info, config.settings)
    with closing(DiskCache()) as cache:
        return sweep(model, dataset, samples, variants, cache, publish_results, READER_COUNT)
