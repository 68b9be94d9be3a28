"""The confusion matrix and its most frequent errors."""

from functools import partial

from fgcore.analysis.text_summary import collect_warnings
from fgcore.metrics import find_worst_pairs
from fgviewer.widgets.controls import make_plain_label, make_tool_button, set_optional_text
from fgviewer.widgets.heat_map import HeatMap
from fgviewer.widgets.layouts import make_column, make_row
from fgviewer.widgets.table_view import TableView
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.panels.base import WorkbenchPanel
from fgviewer.workbench.panels.matrix_cells import CORNER_TEXT, make_confusion_cells
from fgviewer.workbench.panels.run_status import ScoreSwitch
from fgviewer.workbench.panels.unmatched_dialog import show_unmatched_names
from fgviewer.workbench.selection import UNKNOWN, SampleFilter

MAX_LISTED_PAIRS = 50


class ConfusionPanel(WorkbenchPanel):
    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__(controller)
        self._pairs: list[tuple[str, str]] = []
        self.matrix = HeatMap("Confusion matrix", CORNER_TEXT)
        self.pair_table = TableView("Most frequent errors", "Shapes")
        self.score_switch = ScoreSwitch(self.model)
        self.warning = make_plain_label("", "warning", wrap=True)
        self.percent_button = make_tool_button(
            "Row %", self.refresh, "chip", "Show each count as a percentage of its true class"
        )
        self.unknown_button = make_tool_button(
            "",
            self._list_unknown_shapes,
            tooltip="List the shapes that are unlike all of the model's classes",
        )
        self.unmatched_button = make_tool_button("List them…", partial(show_unmatched_names, controller))
        buttons = (self.unknown_button, self.percent_button, self.make_export_button("Confusion matrix"))
        self.set_body(
            make_row((self.score_switch, 1), *buttons, spacing=2),
            (
                self.make_adaptive_layout(
                    (make_column((self.matrix, 1)), 4), (self.pair_table, 1), spacing=8
                ),
                1,
            ),
            make_row((self.warning, 1), self.unmatched_button),
        )
        self.matrix.cell_clicked.connect(self._on_cell_clicked)
        self.pair_table.row_chosen.connect(lambda row: self._list_pair(*self._pairs[row]))
        self.model.playlist_changed.connect(self._mark_filter)

    def get_empty_message(self) -> str:
        evaluation = self.model.evaluation
        if evaluation is not None and not evaluation.has_labels:
            return (
                f"{evaluation.model} was given each shape's category and predicts only parts: see Part IoU."
            )
        return super().get_empty_message()

    def refresh(self) -> None:
        evaluation, dataset = self.model.evaluation, self.model.scored_dataset
        assert evaluation is not None and dataset is not None
        names, confusion = evaluation.classes, evaluation.confusion
        rows = confusion.sum(axis=1).nonzero()[0]
        # A class that the model lacks is never predicted, so it needs no column.
        columns = [index for index, name in enumerate(names) if name not in evaluation.unknown_classes]
        row_names, column_names = ([names[index] for index in indices] for indices in (rows, columns))
        as_percent = self.percent_button.isChecked()
        get_cell = make_confusion_cells(
            confusion[rows][:, columns], row_names, column_names, "shapes", as_percent
        )
        self.matrix.set_data(row_names, column_names, get_cell)

        worst_pairs = find_worst_pairs(confusion)[:MAX_LISTED_PAIRS]
        self._pairs = [(names[truth], names[label]) for truth, label, _ in worst_pairs]
        self.pair_table.set_rows(
            (f"{names[truth]} → {names[label]}", f"{count:,}") for truth, label, count in worst_pairs
        )
        self.pair_table.set_heading(
            0, "Most frequent errors" if dataset.classes else "Predictions (no labels)"
        )
        unknown_count = sum(outcome.unknown for outcome in evaluation.outcomes)
        self.unknown_button.setText(f"{unknown_count:,} unknown")
        self.unknown_button.setVisible(unknown_count > 0)
        set_optional_text(
            self.warning, "" if self.model.is_evaluating else " ".join(collect_warnings(evaluation))
        )
        self.unmatched_button.setVisible(bool(evaluation.unmatched_names or evaluation.missing_names))
        self._mark_filter()

    def find_cell(self, truth: str | None, label: str | None) -> tuple[int, int] | None:
        if truth not in self.matrix.row_names or label not in self.matrix.column_names:
            return None
        return self.matrix.row_names.index(truth), self.matrix.column_names.index(label)

    def _mark_filter(self) -> None:
        sample_filter = self.model.selection.sample_filter or SampleFilter("")
        pair = (sample_filter.truth, sample_filter.label)
        self.matrix.set_marked_cell(self.find_cell(*pair))
        self.pair_table.set_current_row(
            next((row for row, other in enumerate(self._pairs) if other == pair), None)
        )

    def _on_cell_clicked(self, row: int, column: int) -> None:
        self._list_pair(
            self.matrix.row_names[row] if row >= 0 else None,
            self.matrix.column_names[column] if column >= 0 else None,
        )

    def _list_pair(self, truth: str | None, label: str | None) -> None:
        self.controller.apply_filter(SampleFilter(f"{truth or 'any'} → {label or 'any'}", truth, label))

    def _list_unknown_shapes(self) -> None:
        self.model.update_selection(sample_filter=None, search_text="", status=UNKNOWN)
        self.controller.show_first_sample()
