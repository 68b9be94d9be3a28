"""The workbench's effects on the window: which samples the 3D view shows, and which panels are raised."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from PySide6.QtCore import QObject

from fgcore.settings import Settings
from fgviewer.jobs.result import PaneResult
from fgviewer.jobs.runner import Job
from fgviewer.session import OPEN_DATASET_JOB
from fgviewer.state.stored_paths import decode_path, encode_path
from fgviewer.state.view import Pane, Source, ViewState
from fgviewer.workbench.color_modes import (
    EVIDENCE,
    PART_PAIR,
    STORED_PARTS,
    add_color_modes,
    get_evidence_pair,
    has_scored_parts,
)
from fgviewer.workbench.model import WorkbenchModel
from fgviewer.workbench.selection import ALL, SampleFilter
from fgviewer.workbench.tasks import is_run_reproducible
from fgviewer.workbench.thumbnails import ThumbnailCache

if TYPE_CHECKING:
    from fgcore.analysis.results import Evaluation
    from fgcore.analysis.saved_runs import SavedRun
    from fgviewer.window.main_window import MainWindow


class WorkbenchController(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window, self.session, self.store = window, window.session, window.store
        self.model = WorkbenchModel(self.session, self)
        self.thumbnails = ThumbnailCache(self.model, self)
        self._stored_evaluations: WeakValueDictionary[str, Evaluation] = WeakValueDictionary()
        self._reveals_next_run = False  # later runs leave the user's choice of panels alone
        self._on_first_run_finished: Callable[[], object] | None = None
        self._initial_pane: Pane | None = None
        self._placeholder_sources: list[Source | None] = []  # shown only until the worst sample is known
        self._side_source: Source | None = None  # a neighbor or a duplicate in the second pane
        self._restores_part_comparison = False  # when the side pane closes
        add_color_modes(self.session, self._stored_evaluations)
        self.model.notice_raised.connect(window.show_notice)
        self.model.dataset_closing.connect(self._on_dataset_closing)
        self.model.changed.connect(self._update_available_panels)
        window.layout_changed.connect(self._update_available_panels)
        self.session.result_changed.connect(self._update_available_panels)
        self.model.run_started.connect(self._on_run_started)
        self.model.run_finished.connect(self._on_run_finished)
        window.documents.directory_requested.connect(self.open_dataset)
        window.documents.files_opened.connect(self.model.list_files)
        self.session.dataset_context.samples_requested.connect(
            lambda title, names: self.apply_filter(SampleFilter(title, names=names))
        )
        self.session.dataset_context.evaluation_requested.connect(self.model.start_evaluation)
        self.session.result_changed.connect(self._list_bundled_samples)
        self.store.subscribe(self._on_state_changed)

    def open_dataset(self, directory: Path, on_evaluated: Callable[[], object] | None = None) -> None:
        """Open and evaluate a data set. At the end, call `on_evaluated` or else show the worst sample."""
        context = self.session.dataset_context
        predictions_path, context.predictions_path = context.predictions_path, None

        def on_opened(model_name: str) -> None:
            # Before the model is set, so that it is set on the pane that remains.
            self.store.change("Close comparison", panes=(self.store.state.pane.without_scan(),), active=0)
            if model_name != self.store.state.pane.model:
                self.session.set_model(model_name)
                self.window.show_status(f"Changed to {model_name}, which has this data set's classes")
            color = self.store.state.pane.color
            color_mode = self.session.color_modes.get(color)
            if color == EVIDENCE or (color_mode and color_mode.parts):  # these refer to the previous labels
                self.session.set_color("plain")
            previous_source = self.store.state.pane.source  # restored if the first sample cannot be read
            self.show_first_sample()
            self._initial_pane = self.store.state.pane
            self._placeholder_sources = [previous_source, self._initial_pane.source]
            self._on_first_run_finished = on_evaluated
            if predictions_path is None:
                self.model.start_evaluation()
            else:
                self.model.open_predictions(predictions_path)

        self.model.open_dataset(directory, on_opened)

    def open_predictions(self, path: Path) -> None:
        """Show a predictions file for the open data set."""
        self._reveals_next_run = True
        self.model.open_predictions(path)

    def apply_filter(self, sample_filter: SampleFilter, name: str | None = None) -> None:
        """List the samples of `sample_filter`, and show the sample `name` or else the first."""
        self.model.update_selection(sample_filter=sample_filter, search_text="", status=ALL)
        self.window.show_panel("samples")
        pane = self.store.state.panes[0]
        if sample_filter.parts is None and self._is_highlighting_chosen_pair(pane):
            self.store.change_pane(None, 0, **self._get_predicted_part_colors())
        elif pane.color == EVIDENCE:  # a class pair that was chosen for other samples
            self.store.change_pane(None, 0, color_args=())
        if name is None:
            self.show_first_sample()
        else:
            self.show_sample(name)

    def show_first_sample(self) -> None:
        evaluation, playlist = self.model.evaluation, self.model.playlist
        unreadable_names = {failure.sample.name for failure in evaluation.failures} if evaluation else set()
        samples = playlist.samples if playlist is not None else ()
        if sample := next((sample for sample in samples if sample.name not in unreadable_names), None):
            self.show_sample(sample.name)

    def show_sample(self, name: str) -> None:
        assert self.model.playlist is not None
        self._close_side_pane()
        self.session.set_playlist(self.model.playlist)
        self.session.open(self.model.get_source(name))

    def show_beside(self, name: str) -> None:
        """Put a sample in a second pane until the first pane moves on. Colors mean the same in both."""
        state, source = self.store.state, self.model.get_source(name)
        first, result = state.panes[0], self.session.results[0] if self.session.results else None
        if not self._has_side_pane(state):
            self._restores_part_comparison = len(state.panes) > 1 and state.panes[1].color == "truth"
        if self.model.evaluation is not None and self.model.evaluation.parts:
            first = replace(first, color="truth", color_args=(), isolate=None)
        second = first.with_source(source)
        if result is not None and result.unerased_prediction is not None and result.pane.color == EVIDENCE:
            second = replace(second, color_args=get_evidence_pair(result))
        self._side_source = source
        self.store.change("Compare", panes=(first, second), active=0)

    def show_part_comparison(self) -> None:
        """Show the predicted parts beside the true ones."""
        self.store.change("Compare", panes=self._make_part_comparison(self.store.state.panes[0]), active=0)

    def show_under_runs(self, before: SavedRun, after: SavedRun) -> None:
        """Show the current shape under the models and settings of two runs, with the later one active."""

        def find_unavailable_runs(job: Job) -> list[SavedRun]:
            return [run for run in (before, after) if not is_run_reproducible(self.session, run)]

        def show_panes(unavailable_runs: list[SavedRun]) -> None:
            if unavailable_runs:
                self.window.show_status(
                    f"The 3D view cannot repeat the run of {unavailable_runs[0].model}: "
                    "its model has changed or is not loaded"
                )
                return
            pane = self.store.state.panes[0]
            if pane.color == STORED_PARTS:
                pane = replace(pane, color="parts", color_args=())
            self.store.change(
                "Compare runs", panes=(_apply_run(pane, before), _apply_run(pane, after)), active=1
            )

        self.session.jobs.start(None, find_unavailable_runs, show_panes, key="repeat runs")

    def highlight_part_pair(self, true_name: str, predicted_name: str) -> None:
        """Color the points with this true and predicted part in the first pane."""
        predicted = self._get_predicted_part_colors()
        color = STORED_PARTS if predicted["color"] == STORED_PARTS else PART_PAIR
        color_args = (*predicted["color_args"], true_name, predicted_name)
        self.store.change_pane("Highlight points", 0, color=color, color_args=color_args, isolate=None)

    def toggle_evidence(self) -> None:
        """Switch evidence on or off. For labeled parts, the evidence is the worst part pair."""
        results = self.session.results
        if results and has_scored_parts(results[0]):
            is_on = results[0].pane.color == PART_PAIR
            fields = self._get_predicted_part_colors() if is_on else {"color": PART_PAIR, "color_args": ()}
            self.store.change_pane("Change colors", 0, **{**fields, "isolate": None})
        else:
            self.session.set_color("plain" if self.store.state.pane.color == EVIDENCE else EVIDENCE)

    def save_workspace(self, workspace_directory: Path) -> Any:
        model = self.model
        if model.dataset is None or model.file_sources:  # the workspace itself stores separate files
            return None
        from fgcore.datasets.selector_files import find_dataset_path

        record = {
            "folder": encode_path(find_dataset_path(model.dataset), workspace_directory),
            "split": model.split,
            "evaluated": model.run is not None,
        }
        if model.run is not None and model.run.predictions_path is not None:
            record["predictions"] = encode_path(model.run.predictions_path, workspace_directory)
        return record

    def restore_workspace(self, record: Any, workspace_directory: Path) -> None:
        if record is None:
            return
        is_evaluated, predictions = record["evaluated"], record.get("predictions")
        predictions_path = predictions and decode_path(predictions, workspace_directory)

        def on_opened(model_name: str) -> None:
            self._reveals_next_run = False  # the workspace has its own layout and panes
            if predictions_path:
                self.model.open_predictions(predictions_path, self.model.split)
            elif is_evaluated:
                self.model.start_evaluation()

        self.model.open_dataset(
            decode_path(record["folder"], workspace_directory), on_opened, record["split"]
        )

    def _get_predicted_part_colors(self) -> dict[str, Any]:
        """Return the pane fields that show the run's predicted parts."""
        run = self.model.run
        if run is not None and run.config is None and run.evaluation.parts:
            return {"color": STORED_PARTS, "color_args": (run.evaluation.model,), "isolate": None}
        return {"color": "parts", "color_args": (), "isolate": None}

    def _make_part_comparison(self, pane: Pane) -> tuple[Pane, Pane]:
        predicted = replace(pane, **self._get_predicted_part_colors())
        return predicted, replace(predicted, color="truth", color_args=())

    def _is_highlighting_chosen_pair(self, pane: Pane) -> bool:
        return pane.color in (PART_PAIR, STORED_PARTS) and len(pane.color_args) > 1

    def _has_side_pane(self, state: ViewState) -> bool:
        return len(state.panes) > 1 and state.panes[1].source == self._side_source != state.panes[0].source

    def _close_side_pane(self) -> None:
        state = self.store.state
        if self._has_side_pane(state):
            self._set_panes_without_side(state.panes[0])

    def _set_panes_without_side(self, pane: Pane) -> None:
        panes = self._make_part_comparison(pane) if self._restores_part_comparison else (pane,)
        self.store.change(None, panes=panes, active=0)

    def _on_state_changed(self, state: ViewState, old_state: ViewState) -> None:
        if len(state.panes) < 2:
            return
        has_first_moved = state.panes[0].source != old_state.panes[0].source
        if self._has_side_pane(old_state) and has_first_moved and state.panes[1].source == self._side_source:
            self._set_panes_without_side(state.panes[0])
        is_part_comparison = _is_truth_beside_prediction(old_state) and _is_truth_beside_prediction(state)
        if is_part_comparison and len(_get_configs(old_state)) == 1 < len(_get_configs(state)):
            # Both panes must show the shape with the same pose and input points.
            fields = {name: getattr(state.pane, name) for name in ("model", "parts_model", "settings")}
            self.store.change(None, panes=tuple(replace(pane, **fields) for pane in state.panes))

    def _on_dataset_closing(self) -> None:
        self._reveals_next_run, self._on_first_run_finished = True, None
        self._initial_pane, self._placeholder_sources, self._side_source = None, [], None

    def _update_available_panels(self) -> None:
        dataset, source = self.model.dataset, self.store.state.pane.source
        has_samples = dataset is not None
        if dataset is not None and source is not None and source.dataset is None and self.model.run is None:
            from fgcore.datasets import bundled_samples

            # The bundled samples are listed at the start, and are unrelated to a file that is opened later.
            has_samples = dataset.root != bundled_samples().resolve()
        self.window.set_panel_available("samples", has_samples or self.window.layout_name != "inspect")
        if (evaluation := self.model.evaluation) is not None:
            self.window.set_panel_available("part_scores", bool(evaluation.parts))

    def _on_run_started(self) -> None:
        run = self.model.run
        assert run is not None
        scores_parts = bool(run.evaluation.parts)
        if run.config is None and scores_parts:
            self._stored_evaluations[run.evaluation.model] = run.evaluation
            self.session.refresh()
        if run.predictions_path is not None:
            from fgcore.analysis.text_summary import collect_warnings

            if warnings := collect_warnings(run.evaluation):
                self.window.show_notice(" ".join(warnings))
        if self._reveals_next_run:
            self._reveals_next_run = False
            self.window.show_panel("part_scores" if scores_parts else "confusion")
            self.window.show_panel("samples")
            if scores_parts and len(self.store.state.panes) == 1:
                self.show_part_comparison()
        if (
            self.store.state.panes[0].color in ("parts", STORED_PARTS)
            and len(_get_configs(self.store.state)) == 1
        ):
            self.store.change_pane(None, 0, **self._get_predicted_part_colors())

    def _on_run_finished(self) -> None:
        state, initial_pane = self.store.state, self._initial_pane
        is_view_untouched = state.pane.source in self._placeholder_sources and not state.pane.erased
        on_finished, self._on_first_run_finished = self._on_first_run_finished, None
        self._initial_pane, self._placeholder_sources = None, []
        if is_view_untouched and initial_pane is not None and initial_pane.source != state.pane.source:
            # The first file was unreadable, and the roll-back also reverted the data set's model.
            self.store.change(None, panes=(replace(initial_pane, source=state.pane.source),), active=0)
            if self.model.evaluation is not None and self.model.evaluation.parts:
                self.show_part_comparison()
        if on_finished is not None:
            on_finished()
        elif is_view_untouched:
            self.show_first_sample()

    def _list_bundled_samples(self, result: PaneResult | None) -> None:
        """After a start on the bundled sample, list the others once the first prediction is done."""
        if result is None or result.model is None or self.model.dataset is not None:
            return
        source = result.pane.source
        if (
            source
            and source.synthetic
            and source.dataset
            and not self.session.jobs.is_job_running(OPEN_DATASET_JOB)
        ):
            self.model.open_dataset(source.dataset, lambda model_name: None, "all", quiet=True)


def _get_configs(state: ViewState) -> set[tuple[str, Settings]]:
    return {(pane.model, pane.settings) for pane in state.panes}


def _is_truth_beside_prediction(state: ViewState) -> bool:
    first, last = state.panes[0], state.panes[-1]
    return last.color == "truth" != first.color and first.source == last.source


def _apply_run(pane: Pane, run: SavedRun) -> Pane:
    """Return `pane` with the run's model and settings. The data set's up direction stays "auto"."""
    assert run.settings is not None
    is_default_up = pane.source is not None and pane.source.up == run.settings.up
    settings = replace(run.settings, up="auto") if is_default_up else run.settings
    return replace(pane, model=run.model_reference, settings=settings, disabled_branch=None)
