"""The current shape predicted again with other sampling seeds, and over G and K."""

import zlib
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from fgviewer import colors
from fgviewer.jobs.result import PaneResult
from fgviewer.jobs.runner import Job, describe_error
from fgviewer.widgets.controls import PlaceholderLabel, make_plain_label
from fgviewer.widgets.heat_map import LINE_HEIGHT, HeatMap, HeatMapCell
from fgviewer.widgets.layouts import make_column, make_row
from fgviewer.workbench.color_modes import get_known_truth, has_scored_parts
from fgviewer.workbench.controller import WorkbenchController

if TYPE_CHECKING:
    from fgcore.analysis.stability import Stability, StabilityTrial

MEASURE_DELAY_MS = 200  # the view must be unchanged this long before some fifty predictions are spent on it
SEED_ROW_COUNT = 4
STABILITY_JOB = "stability"


class StabilitySection(QWidget):
    """As everywhere, G runs along the columns and K along the rows."""

    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__()
        self._session = controller.session
        self.stability: Stability | None = None
        self._result: PaneResult | None = None
        self._measured_inputs: object = None
        self._trial_by_cell: dict[tuple[int, int], StabilityTrial] = {}
        self.finding = make_plain_label("", "heading", wrap=True)
        self.legend = make_plain_label("", "muted", wrap=True)
        self.seed_title = make_plain_label("", "muted")
        self.seed_title.setStyleSheet("font-size: 11px")
        self.seed_title.setFixedHeight(LINE_HEIGHT)  # aligns the rows of the two heat maps
        self.seed_map, self.grid_map = (
            HeatMap("Predictions by sampling seed"),
            HeatMap("Predictions over G and K"),
        )
        self.seed_map.setMinimumWidth(115)
        self.grid_map.setMinimumSize(230, 90)
        self.no_grid_message = PlaceholderLabel(
            "G and K do not apply: this network takes the points without a grid."
        )
        self.no_grid_message.hide()
        self._seed_box = QWidget()
        self._seed_box.setLayout(make_column(self.seed_title, (self.seed_map, 1), spacing=0))
        maps = make_row((self._seed_box, 1), (self.grid_map, 2), (self.no_grid_message, 2), spacing=10)
        self.setLayout(make_column(self.finding, (maps, 1), self.legend))
        self._timer = QTimer(self, singleShot=True, interval=MEASURE_DELAY_MS)
        self._timer.timeout.connect(self._start_measuring)
        self.seed_map.cell_clicked.connect(self._apply_seed)
        self.grid_map.cell_clicked.connect(self._apply_grid)

    def refresh(self, result: PaneResult) -> None:
        self._result = result
        if _get_inputs(result) != self._measured_inputs:
            self._session.jobs.discard(STABILITY_JOB)
            self.finding.setText("Trying other seeds and settings…")
            self.stability = self._measured_inputs = None
            self._timer.start()
        self.grid_map.setVisible(result.info.uses_grid)
        self.no_grid_message.setVisible(not result.info.uses_grid)
        self._update_maps()

    def _start_measuring(self) -> None:
        result = self._result
        if result is None or (model := result.model) is None or not self.isVisible():
            return

        def measure(job: Job) -> Stability:
            from fgcore.analysis.stability import measure_stability

            category = result.segmentation.category if result.segmentation and result.info.parts else None
            part_names = (
                (result.true_parts or result.scores.names)
                if result.scores and has_scored_parts(result)
                else ()
            )
            settings = result.pane.effective_settings
            return measure_stability(
                model, result.shape, settings, job.raise_if_cancelled, category, part_names
            )

        def on_measured(stability: Stability) -> None:
            self.stability = stability
            self._update_maps()

        self._measured_inputs = _get_inputs(result)
        self._session.jobs.start(
            None,
            measure,
            on_measured,
            on_error=lambda error: self.finding.setText(describe_error(error)),
            key=STABILITY_JOB,
        )

    def _update_maps(self) -> None:
        result, stability = self._result, self.stability
        if result is None or stability is None:
            for heat_map in (self.seed_map, self.grid_map):
                heat_map.set_data(
                    heat_map.row_names, heat_map.column_names, lambda row, column: HeatMapCell()
                )
            return
        from fgcore.analysis.stability import describe_stability

        truth = get_known_truth(result)
        expected_label = truth or stability.seeds[0].label
        seed_column_count = len(stability.seeds) // SEED_ROW_COUNT
        grids = list(dict.fromkeys(trial.settings.grid for trial in stability.table))
        ks = list(dict.fromkeys(trial.settings.k for trial in stability.table))
        self._trial_by_cell = trials = {
            (ks.index(trial.settings.k), grids.index(trial.settings.grid)): trial for trial in stability.table
        }

        def get_seed_cell(row: int, column: int) -> HeatMapCell:
            trial = stability.seeds[row * seed_column_count + column]
            return _make_trial_cell(trial, f"Seed {trial.settings.seed}", expected_label)

        def get_grid_cell(row: int, column: int) -> HeatMapCell:
            return _make_trial_cell(trials[row, column], f"G {grids[column]}, K {ks[row]}", expected_label)

        self.seed_title.setText(f"{len(stability.seeds)} seeds")
        self._seed_box.setVisible(stability.sampled)
        self.seed_map.set_data([""] * SEED_ROW_COUNT, [""] * seed_column_count, get_seed_cell)
        self.grid_map.set_data([f"K {k}" for k in ks], [f"G {grid}" for grid in grids], get_grid_cell)
        grid, k = result.settings.grid, result.settings.k
        self.grid_map.set_marked_cell((ks.index(k), grids.index(grid)) if k in ks and grid in grids else None)
        self.finding.setText(describe_stability(stability, truth))
        rivals = sorted({trial.label for trial in (*stability.seeds, *stability.table)} - {expected_label})
        if stability.seeds[0].iou is not None:
            self.legend.setText("The shape's mean IoU in %. Click a cell to apply it.")
        else:
            rival_text = f"Purple: {', '.join(rivals)}. " if rivals else ""
            self.legend.setText(
                f"Green: {expected_label}. {rival_text}Confidence in %. Click a cell to apply it."
            )

    def _apply_seed(self, row: int, column: int) -> None:
        if self.stability is not None and min(row, column) >= 0:
            trial = self.stability.seeds[row * len(self.seed_map.column_names) + column]
            self._session.store.change_settings("Change seed", seed=trial.settings.seed)

    def _apply_grid(self, row: int, column: int) -> None:
        if self.stability is not None and (trial := self._trial_by_cell.get((row, column))):
            self._session.store.change_settings(
                "Change G and K", grid=trial.settings.grid, k=trial.settings.k
            )


def _get_inputs(result: PaneResult) -> object:
    pane = result.pane
    labels = result.shape.labels if has_scored_parts(result) else None
    labels_digest = None if labels is None else zlib.crc32(np.ascontiguousarray(labels).data)
    return (
        pane.source,
        pane.mask,
        pane.corruption,
        pane.category,
        result.model,
        pane.effective_settings,
        labels_digest,
    )


def _make_trial_cell(trial: StabilityTrial, description: str, expected_label: str) -> HeatMapCell:
    if trial.iou is not None:
        return HeatMapCell(
            f"{100 * trial.iou:.0f}",
            colors.NEUTRAL,
            0.7 * trial.iou**2,
            f"{description}: IoU {trial.iou:.1%}",
        )
    color = colors.TRUE_CLASS if trial.label == expected_label else colors.RIVAL_CLASS
    text = str(min(round(100 * trial.confidence), 99))
    tooltip = f"{description}: {trial.label} {trial.confidence:.0%}"
    return HeatMapCell(text, color, 0.12 + 0.5 * trial.confidence**2, tooltip)
