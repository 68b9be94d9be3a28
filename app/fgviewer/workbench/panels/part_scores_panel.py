"""IoU by category, and the chosen category's part confusion matrix."""

from fgcore.analysis.text_summary import collect_warnings
from fgviewer.widgets.controls import make_plain_label, make_tool_button, set_optional_text
from fgviewer.widgets.heat_map import HeatMap
from fgviewer.widgets.layouts import make_column, make_row
from fgviewer.widgets.table_view import TableView
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.panels.base import WorkbenchPanel
from fgviewer.workbench.panels.matrix_cells import CORNER_TEXT, make_confusion_cells
from fgviewer.workbench.panels.run_status import ScoreSwitch
from fgviewer.workbench.selection import SampleFilter

CORRECTED_COLUMN = 3


class PartScoresPanel(WorkbenchPanel):
    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__(controller)
        self.category = self._chosen_category = ""
        self.category_table = TableView("Category, worst first", "Shapes", "IoU", "Corrected")
        self.matrix = HeatMap("Part confusion matrix", CORNER_TEXT)
        self.score_switch = ScoreSwitch(self.model)
        self.class_miou, self.title = make_plain_label("", "muted"), make_plain_label("", "heading")
        self.warning = make_plain_label("", "warning", wrap=True)
        self.percent_button = make_tool_button(
            "Row %", self.refresh, "chip", "Show each count as a percentage of its true part"
        )
        self.percent_button.setChecked(True)
        hint = make_plain_label("Click a cell to highlight its points", "muted")
        hint.setMinimumWidth(1)
        header = make_row(
            self.title, (hint, 1), self.percent_button, self.make_export_button("Part confusion matrix")
        )
        self.set_body(
            make_row((self.score_switch, 1), self.class_miou),
            (
                self.make_adaptive_layout(
                    (self.category_table, 1), (make_column(header, (self.matrix, 1)), 1)
                ),
                1,
            ),
            self.warning,
        )
        self.category_table.row_chosen.connect(self._on_category_chosen)
        self.matrix.cell_clicked.connect(self._on_cell_clicked)
        self.model.playlist_changed.connect(self._mark_filter)
        self.model.corrections_changed.connect(self.refresh_if_visible)

    def get_empty_message(self) -> str:
        if message := super().get_empty_message():
            return message
        assert self.model.evaluation is not None
        if not self.model.evaluation.shape_ious:
            return "Choose a part model and a data set with part labels, then press F5."
        return ""

    def refresh(self) -> None:
        evaluation, run, corrected = self.model.evaluation, self.model.run, self.model.corrected
        assert evaluation is not None and run is not None
        ious = evaluation.category_iou
        categories = sorted(ious, key=ious.__getitem__)
        self.category = self._chosen_category if self._chosen_category in ious else categories[0]
        self.class_miou.setText(f"Mean over categories {evaluation.class_miou:.1%}")
        corrected_ious = corrected.evaluation.category_iou if corrected and corrected.corrected_count else {}
        columns = (run.evaluation.category_iou, corrected_ious)
        self.category_table.set_rows(
            (
                category,
                f"{len(evaluation.shape_ious[category]):,}",
                *(f"{column[category]:.1%}" if category in column else "–" for column in columns),
            )
            for category in categories
        )
        self.category_table.setColumnHidden(CORRECTED_COLUMN, not corrected_ious)
        self.category_table.set_current_row(categories.index(self.category))

        part_names, counts = evaluation.parts[self.category], evaluation.part_confusion(self.category)
        column_names = [*part_names, "no part"] if counts[:, -1].any() else part_names
        as_percent = self.percent_button.isChecked()
        get_cell = make_confusion_cells(
            counts[:, : len(column_names)], part_names, column_names, "points", as_percent
        )
        self.matrix.set_data(part_names, column_names, get_cell)
        self.title.setText(self.category)
        set_optional_text(
            self.warning, "" if self.model.is_evaluating else " ".join(collect_warnings(evaluation))
        )
        self._mark_filter()

    def _mark_filter(self) -> None:
        sample_filter = self.model.selection.sample_filter
        is_this_category = sample_filter is not None and sample_filter.truth == self.category
        self.matrix.set_marked_cell(sample_filter.parts if sample_filter and is_this_category else None)

    def _on_category_chosen(self, row: int) -> None:
        self._chosen_category = self.category_table.rows[row][0]
        self.refresh()
        self.controller.apply_filter(SampleFilter(self.category, self.category))

    def _on_cell_clicked(self, row: int, column: int) -> None:
        if min(row, column) < 0:
            return
        self._chosen_category = self.category
        true_name, predicted_name = self.matrix.row_names[row], self.matrix.column_names[column]
        title = f"{self.category}: {true_name} → {predicted_name}"
        self.controller.apply_filter(SampleFilter(title, self.category, parts=(row, column)))
        self.controller.highlight_part_pair(true_name, predicted_name)
