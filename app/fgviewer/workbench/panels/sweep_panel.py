"""Accuracy and latency over G and K, for all classes or one pair."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QPushButton

from fgcore.analysis.sweep import GRIDS, KS, SweepResult
from fgcore.metrics import compute_accuracy_interval, find_worst_pairs
from fgviewer import colors
from fgviewer.widgets.controls import NameComboBox, make_plain_label, set_style_role
from fgviewer.widgets.heat_map import HeatMap, HeatMapCell
from fgviewer.widgets.layouts import make_column, make_row
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.panels.base import WorkbenchPanel
from fgviewer.workbench.tasks import EvaluationConfig, run_sweep

MAX_OFFERED_PAIRS = 15
MIN_COLOR_RANGE = 0.04  # so that color does not exaggerate a fraction of a percentage point
SWEEP_JOB = "sweep"


class SweepPanel(WorkbenchPanel):
    """As everywhere, G runs along the columns and K along the rows."""

    needs_labels = True

    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__(controller)
        self.results: dict[tuple[int | None, int | None], SweepResult] = {}  # by (G, K)
        self._grids: list[int | None] = list(GRIDS)
        self._ks: list[int | None] = list(KS)
        self._classes_by_scope: dict[str, tuple[str, ...]] = {}
        self._swept_scope = ""
        self._swept_config: EvaluationConfig | None = None
        self.scope = NameComboBox("Classes to sweep", self.start_sweep, width=16)
        self.start_button = QPushButton("Run the sweep")
        self.start_button.setProperty("role", "primary")
        self.start_button.clicked.connect(self.start_sweep)
        self.description = make_plain_label("", "muted", wrap=True)
        self.score_map, self.latency_map = HeatMap("Accuracy over G and K"), HeatMap("Latency over G and K")
        self.score_title = make_plain_label("Accuracy", "heading")
        latency_title = make_plain_label("Milliseconds per shape", "heading")
        sections = [
            (make_column(make_row(title, None, self.make_export_button(plot_title)), (heat_map, 1)), 1)
            for title, heat_map, plot_title in (
                (self.score_title, self.score_map, "Sweep accuracy"),
                (latency_title, self.latency_map, "Sweep latency"),
            )
        ]
        self.set_body(
            make_row(self.scope, self.start_button, None),
            self.description,
            (self.make_adaptive_layout(*sections), 1),
        )
        for heat_map in (self.score_map, self.latency_map):
            heat_map.cell_clicked.connect(self._apply_settings)
        self.model.session.result_changed.connect(self._update_description)
        self.model.dataset_closing.connect(self._on_dataset_closing)

    def get_empty_message(self) -> str:
        run = self.model.run
        if run is not None and run.config is None:
            return f"A sweep runs the network again, and {run.evaluation.model} holds only its predictions."
        if run is not None and not run.evaluation.uses_grid:
            return f"G and K do not apply: {run.evaluation.model} takes the points without a grid."
        return super().get_empty_message()

    def get_export_problem(self) -> str:
        return "" if self.results else "Run the sweep first."

    def refresh(self) -> None:
        evaluation, sample_filter = self.model.evaluation, self.model.selection.sample_filter
        assert evaluation is not None
        names, present_classes = evaluation.classes, {outcome.truth for outcome in evaluation.outcomes}
        worst_pairs = find_worst_pairs(evaluation.confusion)[:MAX_OFFERED_PAIRS]
        candidates = [
            (sample_filter.truth, sample_filter.label) if sample_filter else (),
            *((names[truth], names[label]) for truth, label, _ in worst_pairs),
            self._classes_by_scope.get(self.scope.currentText(), ()),
        ]
        pairs = [
            tuple(sorted(map(str, pair))) for pair in candidates if len(set(pair) & present_classes) == 2
        ]
        self._classes_by_scope = {"All classes": (), **{" and ".join(pair): pair for pair in pairs}}
        self.scope.set_names(list(self._classes_by_scope))
        self._update_maps()

    def start_sweep(self) -> None:
        model, self._swept_scope = self.model, self.scope.currentText()
        assert model.dataset is not None
        classes = self._classes_by_scope[self._swept_scope]
        work = partial(
            run_sweep, session=model.session, dataset=model.dataset, config=model.config, classes=classes
        )
        self._swept_config = self._get_config_without_grid()
        model.jobs.start("Sweeping G and K", work, self._set_results, self._set_results, key=SWEEP_JOB)
        self._set_results([])

    def _get_config_without_grid(self) -> EvaluationConfig:
        config = self.model.config
        return replace(config, settings=replace(config.settings, grid=None, k=None))

    def _on_dataset_closing(self) -> None:
        self.model.jobs.discard(SWEEP_JOB)
        self.results = {}

    def _set_results(self, results: list[SweepResult]) -> None:
        self.results = {
            (settings.grid, settings.k): result
            for result in results
            if (settings := result.evaluation.settings)
        }
        self._update_maps()

    def _update_maps(self) -> None:
        results = self.results
        grids = self._grids = list(dict.fromkeys(grid for grid, _ in results)) or list(GRIDS)
        ks = self._ks = list(dict.fromkeys(k for _, k in results)) or list(KS)
        scores = {key: result.score for key, result in results.items()}
        best_score = max(scores.values(), default=0.0)
        color_range = max(best_score - min(scores.values(), default=0.0), MIN_COLOR_RANGE)
        max_latency = max((result.latency_ms or 0 for result in results.values()), default=0.0)

        def get_score_cell(row: int, column: int) -> HeatMapCell:
            if (key := (grids[column], ks[row])) not in results:
                return HeatMapCell()
            evaluation = results[key].evaluation
            low, high = compute_accuracy_interval(int(evaluation.confusion.trace()), len(evaluation.outcomes))
            interval = "" if evaluation.shape_ious else f"95% interval {low:.1%} to {high:.1%}. "
            opacity = 0.75 - 0.7 * (best_score - scores[key]) / color_range
            return HeatMapCell(f"{scores[key]:.1%}", colors.NEUTRAL, opacity, f"{interval}Click to apply.")

        def get_latency_cell(row: int, column: int) -> HeatMapCell:
            result = results.get((grids[column], ks[row]))
            if result is None or not (latency := result.latency_ms):
                return HeatMapCell()
            tooltip = "One shape at a time, from voxelization to label. Click to apply."
            return HeatMapCell(f"{latency:.1f}", colors.NEUTRAL, 0.75 * latency / max_latency, tooltip)

        settings = self.model.evaluation.settings if self.model.evaluation else None
        is_applied = settings is not None and (settings.grid, settings.k) in results
        marked_cell = (ks.index(settings.k), grids.index(settings.grid)) if settings and is_applied else None
        for heat_map, get_cell in ((self.score_map, get_score_cell), (self.latency_map, get_latency_cell)):
            heat_map.set_data([f"K {k}" for k in ks], [f"G {grid}" for grid in grids], get_cell)
            heat_map.set_marked_cell(marked_cell)
        self._update_description()

    def _update_description(self) -> None:
        if not self.isVisible():
            return
        text, is_stale = "Evaluates these classes at every G and K, against the original labels.", False
        if self.results and self._swept_config is not None:
            evaluation = next(iter(self.results.values())).evaluation
            is_stale = self._swept_config != self._get_config_without_grid()
            self.score_title.setText("Accuracy" if evaluation.instance_miou is None else "Instance mIoU")
            text = (
                f"{self._swept_scope}: {evaluation.done:,} of {evaluation.total:,} shapes "
                f"({self._swept_config.split}), {evaluation.model}, original labels."
            )
            text = f"Out of date: run it again. {text}" if is_stale else f"{text} Click a cell to apply it."
        self.description.setText(text)
        set_style_role(self.description, "warning" if is_stale else "muted")

    def _apply_settings(self, row: int, column: int) -> None:
        if self.results and min(row, column) >= 0:
            self.controller.store.change_settings("Change G and K", grid=self._grids[column], k=self._ks[row])
            if self.model.is_stale:
                self.model.start_evaluation()
