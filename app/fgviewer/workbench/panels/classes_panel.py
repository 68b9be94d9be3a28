"""Precision, recall and F1 for each class, the precision-recall curves, and the summary metrics."""

import numpy as np

from fgcore.analysis.results import UNLABELED, Evaluation
from fgcore.analysis.text_summary import format_summary_metrics
from fgcore.metrics import compute_average_precision, compute_class_metrics, compute_pr_curve
from fgviewer import colors
from fgviewer.widgets.controls import PlaceholderLabel, make_tool_button
from fgviewer.widgets.layouts import make_row
from fgviewer.widgets.line_plot import LinePlot, Series
from fgviewer.widgets.table_view import TableView
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.panels.base import WorkbenchPanel
from fgviewer.workbench.panels.run_status import ScoreSwitch
from fgviewer.workbench.selection import SampleFilter

MAX_CURVE_POINTS = 200
BACKGROUND_CURVE_COLOR = f"{colors.NO_VALUE}70"  # translucent, so that it suits both themes
AP_COLUMN, CORRECTED_COLUMN = 5, 2


class ClassesPanel(WorkbenchPanel):
    needs_labels = True

    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__(controller)
        self._chosen_class = ""
        self._summarized: list[Evaluation] = []
        self.class_table = TableView("Class, worst first", "Shapes", "Precision", "Recall", "F1", "AP")
        self.curves = LinePlot("", "recall", "precision")
        self.all_curves_button = make_tool_button(
            "All curves", self.refresh, "chip", "Color and name every curve"
        )
        self.curves.set_ranges((0, 1), (0, 1))
        self.no_scores_message = PlaceholderLabel(
            "The curves need a score for each class; these predictions have only labels."
        )
        self.summary_table = TableView("Summary", "Original", "Corrected")
        self.summary_table.setMinimumHeight(160)
        self.summary_table.setSelectionMode(TableView.SelectionMode.NoSelection)
        sections = self.make_adaptive_layout(
            (self.class_table, 4),
            (self.curves, 5),
            (self.no_scores_message, 1),
            (self.summary_table, 3),
            spacing=8,
        )
        self.set_body(
            make_row(
                (ScoreSwitch(self.model), 1),
                self.all_curves_button,
                self.make_export_button("Precision-recall curves"),
            ),
            (sections, 1),
        )
        self.class_table.row_chosen.connect(self._on_class_chosen)
        self.model.corrections_changed.connect(self.refresh_if_visible)

    def get_empty_message(self) -> str:
        evaluation = self.model.evaluation
        if evaluation is not None and not evaluation.has_labels:
            return (
                f"{evaluation.model} was given each shape's category and predicts only parts: see Part IoU."
            )
        if evaluation is not None and {outcome.truth for outcome in evaluation.outcomes} == {UNLABELED}:
            return "This needs true labels: put the shapes in one subdirectory for each class."
        return super().get_empty_message()

    def get_export_problem(self) -> str:
        return (
            ""
            if self.model.evaluation and self.model.evaluation.has_scores
            else self.no_scores_message.text()
        )

    def refresh(self) -> None:
        evaluation = self.model.evaluation
        assert evaluation is not None
        names, metrics = evaluation.classes, compute_class_metrics(evaluation.confusion)
        present = [index for index in np.flatnonzero(metrics.support).tolist() if names[index] != UNLABELED]
        indices = sorted(present, key=lambda index: metrics.f1[index])
        chosen_row = next((row for row, index in enumerate(indices) if names[index] == self._chosen_class), 0)
        has_distinct_colors = evaluation.has_scores and len(indices) <= len(colors.CATEGORIES)
        self.all_curves_button.setVisible(has_distinct_colors)
        shows_all = has_distinct_colors and self.all_curves_button.isChecked()
        rows, curves = [], []
        for row, index in enumerate(indices):
            is_positive, scores = evaluation.truth == index, evaluation.probabilities[:, index]
            values = (metrics.precision[index], metrics.recall[index], metrics.f1[index])
            texts = [f"{value:.1%}" for value in (*values, compute_average_precision(is_positive, scores))]
            rows.append((names[index], f"{metrics.support[index]:,}", *texts))
            recall, precision = _sample_pr_curve(is_positive, scores)
            is_colored = shows_all or row == chosen_row
            color, width = (
                (colors.get_category_color(index), 2) if is_colored else (BACKGROUND_CURVE_COLOR, 1)
            )
            curves.append(Series(names[index], recall, precision, color, width, in_legend=is_colored))
        self.class_table.set_rows(rows)
        self.class_table.set_current_row(chosen_row)
        self.class_table.setColumnHidden(AP_COLUMN, not evaluation.has_scores)
        self.curves.set_series(sorted(curves, key=lambda curve: curve.in_legend))
        self.curves.setVisible(evaluation.has_scores)
        self.no_scores_message.setVisible(not evaluation.has_scores)
        self._request_summary()

    def _request_summary(self) -> None:
        run, corrected = self.model.run, self.model.corrected
        assert run is not None
        evaluations = [] if self.model.is_evaluating else [run.evaluation]
        if evaluations and corrected is not None and corrected.corrected_count:
            evaluations.append(corrected.evaluation)
        if evaluations != self._summarized:
            self._summarized = evaluations
            self._show_summary([])
            self.model.jobs.start(
                None,
                lambda job: list(map(format_summary_metrics, evaluations)),
                self._show_summary,
                key="summary",
            )

    def _show_summary(self, columns: list[dict[str, str]]) -> None:
        names = dict.fromkeys(name for column in columns for name in column)
        self.summary_table.set_rows((name, *(column.get(name, "–") for column in columns)) for name in names)
        self.summary_table.set_heading(1, "Original" if len(columns) > 1 else "")
        self.summary_table.setColumnHidden(CORRECTED_COLUMN, len(columns) < 2)

    def _on_class_chosen(self, row: int) -> None:
        self._chosen_class = self.class_table.rows[row][0]
        self.refresh()
        self.controller.apply_filter(SampleFilter(self._chosen_class, self._chosen_class))


def _sample_pr_curve(is_positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return recall and precision at up to `MAX_CURVE_POINTS` thresholds, from recall 0 to full recall."""
    precision, recall = compute_pr_curve(is_positive, scores)
    point_count = min(int(np.searchsorted(recall, 1)) + 2, len(recall) + 1)
    indices = np.unique(np.linspace(0, point_count - 1, MAX_CURVE_POINTS).astype(int))
    return np.append(0, recall)[indices], np.append(precision[0], precision)[indices]
