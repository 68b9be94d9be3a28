"""The workbench's state without a window: the open data set, its evaluation and the listed samples."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from fgviewer.jobs.runner import Job, describe_error
from fgviewer.session import OPEN_DATASET_JOB, Session
from fgviewer.state.models import is_custom_model
from fgviewer.state.view import Source, ViewState
from fgviewer.workbench.run_history import RunHistory, open_run_store
from fgviewer.workbench.selection import Playlist, Selection, select_samples
from fgviewer.workbench.tasks import (
    CorrectedResults,
    EvaluationConfig,
    EvaluationRun,
    correct_results,
    read_predictions,
    run_evaluation,
)
from fgviewer.workbench.verdict_store import VerdictStore

if TYPE_CHECKING:
    from fgcore.analysis.results import Evaluation, SampleResult
    from fgcore.analysis.saved_runs import SavedRun
    from fgcore.datasets import Dataset, Sample
    from fgcore.datasets.corrected import CorrectedDataset

EVALUATION_JOB, REFERENCE_JOB, CORRECTION_JOB = "evaluate", "reference", "correct"


class WorkbenchModel(QObject):
    dataset_closing = Signal()  # before another data set replaces this one
    changed = Signal()  # `dataset`, `split` or `evaluation`
    run_started = Signal()  # the first results of a run are in
    run_finished = Signal()
    reference_changed = Signal()
    corrections_changed = Signal()  # the verdicts, the part edits or `corrected`
    playlist_changed = Signal()
    view_changed = Signal()  # `current_sample`, `selected_names` or `is_stale`
    notice_raised = Signal(str)

    def __init__(self, session: Session, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.session, self.jobs = session, session.jobs
        self.verdict_store, self.history = VerdictStore(session, self), RunHistory(session.jobs, self)
        self.dataset: Dataset | None = None
        self.split, self.splits = "all", ["all"]
        self.file_sources: dict[str, Source] = {}  # by sample name, if files were opened without a directory
        self.run: EvaluationRun | None = None
        self.reference_run: EvaluationRun | None = None  # of the training split, for nearest neighbors
        self.corrected_dataset: CorrectedDataset | None = None  # None while no label is corrected
        self.corrected: CorrectedResults | None = None
        self.uses_corrections = False  # whether `evaluation` and `reference` use the corrected labels
        self.is_stale = False  # whether the view's model or settings differ from the run's
        self.selection = Selection()
        self.playlist: Playlist | None = None
        self.selected_names: tuple[str, ...] = ()  # empty unless several samples are selected
        self._is_reference_requested = False
        self._corrected_labels: object = None  # the corrections behind `corrected_dataset`
        self.verdict_store.changed.connect(self._on_verdicts_changed)
        self.verdict_store.notice_raised.connect(self.notice_raised)
        self.history.notice_raised.connect(self.notice_raised)
        session.store.subscribe(self._on_state_changed)
        # A model file can be rewritten under the same name, which changes no state.
        session.result_changed.connect(self._update_staleness)

    @property
    def evaluation(self) -> Evaluation | None:
        """The run's results against the labels that the user chose to see."""
        if self.uses_corrections and self.corrected is not None:
            return self.corrected.evaluation
        return self.run.evaluation if self.run else None

    @property
    def reference(self) -> Evaluation | None:
        if self.uses_corrections and self.corrected is not None and self.corrected.reference is not None:
            return self.corrected.reference
        return self.reference_run.evaluation if self.reference_run else None

    @property
    def scored_dataset(self) -> Dataset | None:
        """The data set with the labels that the user chose to see."""
        return (self.corrected_dataset if self.uses_corrections else None) or self.dataset

    @property
    def config(self) -> EvaluationConfig:
        """The config that `start_evaluation` would use now."""
        assert self.dataset is not None
        return EvaluationConfig.from_session(self.session, self.dataset, self.split)

    @property
    def current_sample(self) -> Sample | None:
        """The data set's sample in the active pane."""
        return self.find_sample(self.session.store.state.pane.source)

    @property
    def target_names(self) -> tuple[str, ...]:
        """The samples that a verdict applies to: the selected ones, or else the current one."""
        sample = self.current_sample
        return self.selected_names or ((sample.name,) if sample else ())

    @property
    def is_evaluating(self) -> bool:
        return self.jobs.is_job_running(EVALUATION_JOB)

    def find_sample(self, source: Source | None) -> Sample | None:
        if self.playlist is None:
            return None
        return self.playlist.dataset.by_name.get(self.playlist.find_name(source) or "")

    def get_source(self, name: str) -> Source:
        assert self.playlist is not None
        return self.playlist.get_source(self.playlist.dataset.by_name[name])

    def get_outcome(self, name: str, corrected: bool = False) -> SampleResult | None:
        """Return the sample's result in the run or the reference run, optionally against corrected labels."""
        if corrected and self.corrected is not None:
            evaluations = [self.corrected.evaluation, self.corrected.reference]
        else:
            evaluations = [run.evaluation for run in (self.run, self.reference_run) if run]
        return next((e.by_name[name] for e in evaluations if e is not None and name in e.by_name), None)

    def list_label_choices(self) -> dict[str, str]:
        """Map the classes of the data set and the model to the spelling that training would use."""
        from fgcore.names import match_names

        datasets = filter(None, (self.dataset, self.corrected_dataset))
        known_classes = list(dict.fromkeys(name for dataset in datasets for name in dataset.classes))
        model_classes = self.run.evaluation.model_classes if self.run else ()
        return match_names([*known_classes, *model_classes], known_classes)

    def open_dataset(
        self,
        directory: Path,
        on_opened: Callable[[str], object],
        split: str | None = None,
        quiet: bool = False,
    ) -> None:
        """Open `directory` in the background, then call `on_opened` with the name of a model that fits it."""
        current_model = self.session.store.state.pane.without_scan().model

        def read_dataset(job: Job) -> tuple[Dataset, str, str]:
            from fgcore.analysis.evaluation import get_default_split
            from fgcore.analysis.policies import select_default_model
            from fgcore.datasets import open_dataset

            dataset = open_dataset(directory)
            is_custom = is_custom_model(current_model)
            model = current_model if is_custom else select_default_model(dataset, current_model)
            return dataset, split if split and dataset.split(split) else get_default_split(dataset), model

        def on_read(result: tuple[Dataset, str, str]) -> None:
            dataset, initial_split, model = result
            self._set_dataset(dataset, initial_split, {})
            if dataset.skipped:
                self.notice_raised.emit(
                    f"Files that are not samples are left out: {len(dataset.skipped):,}, "
                    f"such as {dataset.skipped[0].name}."
                )
            on_opened(model)

        title = None if quiet else f"Opening {directory.name}"
        self.jobs.start(title, read_dataset, on_read, key=OPEN_DATASET_JOB)

    def list_files(self, sources: list[Source]) -> None:
        """Treat files that were opened together as a data set without classes."""
        from fgcore.datasets import Dataset, Sample

        file_sources = {source.path.name: source for source in sources}
        if len(file_sources) < len(set(sources)):
            file_sources = {str(source.path): source for source in sources}
        samples = tuple(Sample(name, source.path, "", "") for name, source in file_sources.items())
        self._set_dataset(Dataset(sources[0].path.parent, samples), "all", file_sources)

    def set_split(self, split: str) -> None:
        """Evaluate `split`, or read it from the predictions file that is open."""
        if self.run is not None and self.run.predictions_path is not None:
            self.open_predictions(self.run.predictions_path, split)
        else:
            self._set_split(split)
            self.start_evaluation()

    def start_evaluation(self, run_name: str = "") -> None:
        """Evaluate the split with the active pane's model and settings, and save the run as `run_name`."""
        if self.dataset is None:
            self.notice_raised.emit("Open a data set's directory first.")
            return
        self._clear_run()
        self.jobs.start(
            f"Evaluating {self.dataset.root.name}",
            partial(run_evaluation, session=self.session, dataset=self.dataset, config=self.config),
            on_done=partial(self._finish_run, run_name),
            on_partial=self._set_run,
            on_error=self._on_run_failed,
            on_cancel=self._on_run_stopped,
            key=EVALUATION_JOB,
        )
        self._publish()

    def open_predictions(self, path: Path, split: str | None = None) -> None:
        assert self.dataset is not None
        self._read_run(
            f"Reading {path.name}",
            partial(read_predictions, dataset=self.dataset, path=path, split=split),
            "",
        )

    def open_saved_run(self, saved_run: SavedRun) -> None:
        dataset = self.dataset
        assert dataset is not None

        def read_run(job: Job) -> EvaluationRun:
            evaluation = open_run_store(dataset).read_evaluation(saved_run)
            evaluation = replace(evaluation, model=saved_run.name or evaluation.model)
            return EvaluationRun(evaluation.precompute_metrics(), saved_run.split)

        self._read_run("Reading the saved run", read_run, None)

    def request_reference(self) -> None:
        """Evaluate the training split, once for each run and only when a panel needs it."""
        run = self.run
        if self.dataset is None or run is None or not run.is_finished or self._is_reference_requested:
            return
        self._is_reference_requested = True
        if run.config is None or run.split in ("train", "all") or not self.dataset.split("train"):
            self._set_reference_run(run)
            return
        config = replace(run.config, split="train")
        self.jobs.start(
            "Embedding the training shapes",
            partial(run_evaluation, session=self.session, dataset=self.dataset, config=config),
            self._set_reference_run,
            self._set_reference_run,
            key=REFERENCE_JOB,
            on_cancel=self.reference_changed.emit,
        )

    def set_uses_corrections(self, uses_corrections: bool) -> None:
        self.uses_corrections = uses_corrections
        self._publish()

    def update_selection(self, **fields: Any) -> None:
        self.selection = replace(self.selection, **fields)
        self._update_playlist()
        if self.playlist is not None:
            self.session.set_playlist(self.playlist)

    def set_selected_names(self, names: tuple[str, ...]) -> None:
        if (names := names if len(names) > 1 else ()) != self.selected_names:
            self.selected_names = names
            self.view_changed.emit()

    def _set_dataset(self, dataset: Dataset, split: str, file_sources: dict[str, Source]) -> None:
        self.dataset_closing.emit()
        self.jobs.discard(EVALUATION_JOB)
        self._clear_run()
        present_splits = {sample.split for sample in dataset.samples}
        self.splits = [*(name for name in ("test", "val", "train") if name in present_splits), "all"]
        self.dataset, self.file_sources, self.playlist = dataset, file_sources, None
        self.selection, self.selected_names = Selection(), ()
        self.corrected_dataset, self._corrected_labels, self.uses_corrections = None, None, False
        self.verdict_store.set_dataset(dataset)
        self.history.set_dataset(dataset)
        self._set_split(split)
        self._publish()

    def _set_split(self, split: str) -> None:
        self.split, self.selection = split, replace(self.selection, sample_filter=None)
        self.session.dataset_context.set_dataset(self.dataset, split, self.verdict_store.path)

    def _clear_run(self) -> None:
        for key in (REFERENCE_JOB, CORRECTION_JOB):
            self.jobs.discard(key)
        self.run = self.reference_run = self.corrected = None
        self._is_reference_requested = False

    def _read_run(self, title: str, work: Callable[[Job], EvaluationRun], run_name: str | None) -> None:
        """Replace the run with one from a file. If that cannot be read, the current run stays."""

        def on_read(run: EvaluationRun) -> None:
            self._clear_run()
            self._finish_run(run_name, run)

        self.jobs.start(title, work, on_read, None, self._on_run_failed, EVALUATION_JOB, self._on_run_stopped)
        self._publish()

    def _finish_run(self, run_name: str | None, run: EvaluationRun) -> None:
        """`run_name` None leaves the run unsaved."""
        self._set_run(run)
        if run_name is not None and any(outcome.sample.truth for outcome in run.evaluation.outcomes):
            self.history.save_run(run, run_name)
        self._update_corrected()
        self.run_finished.emit()

    def _on_run_stopped(self) -> None:
        self._update_corrected()
        self._publish()

    def _on_run_failed(self, error: Exception) -> None:
        self.session.failed.emit(describe_error(error))
        self._on_run_stopped()

    def _set_run(self, run: EvaluationRun) -> None:
        is_first, self.run = self.run is None, run
        if run.split != self.split and run.split in self.splits:
            self._set_split(run.split)
        self._publish()
        if is_first:
            self.run_started.emit()

    def _set_reference_run(self, run: EvaluationRun) -> None:
        self.reference_run = run
        if run.is_finished:
            self._update_corrected()
        self.reference_changed.emit()

    def _on_verdicts_changed(self) -> None:
        from fgcore.datasets.corrected import apply_corrections

        assert self.dataset is not None
        corrections = self.verdict_store.corrections
        labels = {name: v.corrected_label for name, v in corrections.verdicts.items() if v.corrected_label}
        corrected_labels = (labels, corrections.part_edits) if labels or corrections.part_edits else None
        if corrected_labels != self._corrected_labels:
            self._corrected_labels = corrected_labels
            self.corrected_dataset = (
                apply_corrections(self.dataset, corrections) if corrected_labels else None
            )
            self._update_corrected()
        self.corrections_changed.emit()

    def _update_corrected(self) -> None:
        self.jobs.discard(CORRECTION_JOB)
        if self.corrected_dataset is None or self.run is None or self.is_evaluating:
            if self.corrected is not None:
                self._set_corrected(None)
            return
        reference = self.reference_run if self.reference_run and self.reference_run.is_finished else None
        work = partial(
            correct_results,
            session=self.session,
            dataset=self.corrected_dataset,
            run=self.run,
            reference=reference.evaluation if reference else None,
            previous=self.corrected,
        )
        self.jobs.start(None, work, self._set_corrected, key=CORRECTION_JOB)

    def _set_corrected(self, corrected: CorrectedResults | None) -> None:
        self.corrected = corrected
        if self.uses_corrections:
            self._publish()
        self.corrections_changed.emit()

    def _publish(self) -> None:
        self.is_stale = self._compute_staleness()
        self._update_playlist()
        self.changed.emit()

    def _update_playlist(self) -> None:
        if self.dataset is None:
            return
        corrections = self.verdict_store.corrections
        samples = select_samples(self.selection, self.dataset, self.split, self.evaluation, corrections)
        self.playlist = Playlist(self.dataset, samples, self.file_sources)
        self.set_selected_names(tuple(n for n in self.selected_names if n in self.playlist.row_by_name))
        if self.current_sample is not None:
            self.session.set_playlist(self.playlist)
        self.playlist_changed.emit()

    def _compute_staleness(self) -> bool:
        return (
            self.run is not None and self.run.config is not None and not self.run.matches_config(self.config)
        )

    def _update_staleness(self) -> None:
        if (is_stale := self._compute_staleness()) != self.is_stale:
            self.is_stale = is_stale
            self.view_changed.emit()

    def _on_state_changed(self, state: ViewState, old_state: ViewState) -> None:
        if state.pane.source != old_state.pane.source:
            self.selected_names = ()
            self.view_changed.emit()
        self._update_staleness()
