"""The saved evaluations, and what changed between two of them."""

from functools import partial
from typing import NamedTuple

from PySide6.QtWidgets import QFormLayout, QInputDialog, QMessageBox, QStackedWidget, QWidget

from fgcore.analysis.comparison import Comparison, ScoreChange, compare_runs, describe_comparison
from fgcore.analysis.rescoring import rescore_evaluation
from fgcore.analysis.results import Evaluation, SampleResult
from fgcore.analysis.saved_runs import RunStore, SavedRun
from fgcore.names import normalize_name
from fgviewer.jobs.runner import Job, describe_error
from fgviewer.widgets.controls import (
    NameComboBox,
    ValueComboBox,
    make_plain_label,
    make_tool_button,
    set_style_role,
)
from fgviewer.widgets.heat_map import HeatMap
from fgviewer.widgets.layouts import make_column, make_row
from fgviewer.widgets.table_view import TableView
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.panels.base import WorkbenchPanel
from fgviewer.workbench.panels.matrix_cells import CORNER_TEXT, make_difference_cells
from fgviewer.workbench.panels.run_status import format_run_settings
from fgviewer.workbench.selection import SampleFilter

MAX_LISTED_SAMPLES = 500
FIXED, BROKEN = "Fixed", "Broken"
COMPARISON_JOB = "compare runs"
SINGLE_RUN_MESSAGE = "Change the model or the settings and press F5, to see what that fixes and breaks."


class ComparedRuns(NamedTuple):
    before: Evaluation
    after: Evaluation
    comparison: Comparison


def get_run_title(run: SavedRun) -> str:
    return run.name or format_run_settings(run.model, run.settings, run.uses_grid)


class ComparisonView(QWidget):
    """The change for each class, the difference of the matrices, and the fixed and broken samples."""

    def __init__(self, export_button: QWidget) -> None:
        super().__init__()
        self.compared: ComparedRuns | None = None
        self.class_table = TableView("Class, largest loss first", "Shapes", "Before", "After", "Change")
        self.matrix = HeatMap("Difference of the confusion matrices", CORNER_TEXT)
        self.category = NameComboBox("Category", self._update_matrix)
        self.sample_tables = {kind: TableView(kind, "Before", "After") for kind in (FIXED, BROKEN)}
        matrix_page, sample_page = QWidget(), QWidget()
        legend = make_plain_label("Green is better, red is worse.", "muted")
        legend.setMinimumWidth(1)
        matrix_page.setLayout(
            make_column(make_row(self.category, (legend, 1), export_button), (self.matrix, 1))
        )
        sample_page.setLayout(make_column(*((table, 1) for table in self.sample_tables.values())))
        self._pages = QStackedWidget()
        self.page_buttons = {}
        for title, page in (
            ("By class", self.class_table),
            ("Matrix", matrix_page),
            ("Samples", sample_page),
        ):
            self._pages.addWidget(page)
            self.page_buttons[title] = make_tool_button(
                title, partial(self._pages.setCurrentWidget, page), "chip"
            )
            self.page_buttons[title].setAutoExclusive(True)
        self.page_buttons["By class"].setChecked(True)
        self.setLayout(make_column(make_row(*self.page_buttons.values(), None, spacing=2), (self._pages, 1)))

    def set_comparison(self, compared: ComparedRuns) -> None:
        self.compared, comparison = compared, compared.comparison
        changes = sorted(comparison.by_class.items(), key=lambda item: item[1].difference)
        self.class_table.set_rows(
            (
                name,
                f"{change.sample_count:,}",
                f"{change.before:.1%}",
                f"{change.after:.1%}",
                _format_change(change),
            )
            for name, change in changes
        )
        for kind, table in self.sample_tables.items():
            names = self.get_changed_names(kind)
            table.set_heading(0, f"{kind}: {len(names):,}")
            table.set_rows(
                (
                    name,
                    _format_outcome(compared.before.by_name[name]),
                    _format_outcome(compared.after.by_name[name]),
                )
                for name in names[:MAX_LISTED_SAMPLES]
            )
        self.category.set_names([name for name, _ in changes if name in comparison.part_confusions])
        self.category.setVisible(comparison.confusion is None)
        self._update_matrix()

    def get_changed_names(self, kind: str) -> list[str]:
        assert self.compared is not None
        return self.compared.comparison.fixed if kind == FIXED else self.compared.comparison.broken

    def _update_matrix(self) -> None:
        assert self.compared is not None
        comparison = self.compared.comparison
        matrices = comparison.confusion or comparison.part_confusions[self.category.currentText()]
        names = matrices.row_names, matrices.column_names
        unit = "points" if comparison.confusion is None else "shapes"
        self.matrix.set_data(*names, make_difference_cells(matrices.before, matrices.after, *names, unit))


class RunsPanel(WorkbenchPanel):
    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__(controller)
        self._runs: list[SavedRun] = []  # newest first
        self._chosen_ids = ["", ""]  # before and after
        self._compared_inputs: object = None
        self.run_table = TableView("Saved runs", "Shapes", "Score", "Saved")
        self.run_table.setMinimumHeight(90)
        self.before, self.after = (
            ValueComboBox(name, partial(self._choose_run, index))
            for index, name in enumerate(("Before", "After"))
        )
        self.corrected_button = make_tool_button(
            "Corrected labels",
            lambda: self.model.set_uses_corrections(self.corrected_button.isChecked()),
            "chip",
            "Score both runs against your corrections",
        )
        self.headline, self.conclusion = (
            make_plain_label("", "heading", True),
            make_plain_label("", wrap=True),
        )
        self.comparison_view = ComparisonView(self.make_export_button("Difference between runs"))
        self.matrix = self.comparison_view.matrix
        buttons = make_row(
            make_tool_button(
                "Name…", self.rename_selected_run, tooltip="A named run is never removed automatically"
            ),
            make_tool_button("Open", self._open_selected_run, tooltip="Show this run in the other panels"),
            make_tool_button("Delete…", self._delete_selected_run),
            None,
        )
        choices = QFormLayout()
        choices.setSpacing(4)
        for combo_box in (self.before, self.after):
            choices.addRow(make_plain_label(combo_box.accessibleName(), "muted"), combo_box)
        comparison = make_column(
            choices,
            make_row((self.headline, 1), self.corrected_button),
            self.conclusion,
            (self.comparison_view, 1000),
            None,
            spacing=6,
        )
        self.set_body(
            (self.make_adaptive_layout((make_column((self.run_table, 1), buttons), 1), (comparison, 4)), 1)
        )
        self.run_table.doubleClicked.connect(lambda index: self.rename_selected_run())
        self.comparison_view.class_table.row_chosen.connect(self._list_changes_in_class)
        self.matrix.cell_clicked.connect(self._list_changes_in_cell)
        for kind, table in self.comparison_view.sample_tables.items():
            table.row_chosen.connect(partial(self._show_changed_sample, kind))
        self.model.history.changed.connect(self.refresh_if_visible)
        self.model.corrections_changed.connect(self.refresh_if_visible)

    def get_empty_message(self) -> str:
        if self.model.history.runs:
            return ""
        return super().get_empty_message() or "Evaluations of labeled shapes are saved here when they end."

    def get_export_problem(self) -> str:
        return "" if self.comparison_view.isVisibleTo(self) else "Compare two runs first."

    def refresh(self) -> None:
        runs, previous_ids = self.model.history.runs[::-1], [run.run_id for run in self._runs]
        run_ids = [run.run_id for run in runs]
        selected_run = self._get_selected_run()
        self._runs = runs
        if run_ids[:1] != previous_ids[:1] or not set(self._chosen_ids) <= set(run_ids):
            latest = runs[0]
            comparable = (run for run in runs[1:] if (run.split, run.metric) == (latest.split, latest.metric))
            self._chosen_ids = [next(comparable, runs[min(1, len(runs) - 1)]).run_id, latest.run_id]
            selected_run = latest
        self.run_table.set_rows(
            (
                get_run_title(run),
                f"{run.sample_count:,} {run.split}",
                f"{run.score:.1%}",
                f"{run.saved_at.astimezone():%d %b %H:%M}",
            )
            for run in runs
        )
        selected_id = selected_run and selected_run.run_id
        self.run_table.set_current_row(run_ids.index(selected_id) if selected_id in run_ids else 0)
        for combo_box, run_id in zip((self.before, self.after), self._chosen_ids, strict=True):
            combo_box.set_items(
                ((run.run_id, f"{get_run_title(run)} ({run.score:.1%})") for run in runs), run_id
            )
        self.corrected_button.setVisible(self.model.corrected_dataset is not None)
        self.corrected_button.setChecked(self.model.uses_corrections)
        self._request_comparison()

    def rename_selected_run(self) -> None:
        if (run := self._get_selected_run()) is None:
            self.controller.window.show_notice("There is no saved run yet: evaluate a labeled data set (F5).")
            return
        name, is_accepted = QInputDialog.getText(self, "Name this run", "Name:", text=get_run_title(run))
        if is_accepted:
            self.model.history.rename_run(run, name.strip())

    def _get_selected_run(self) -> SavedRun | None:
        row = self.run_table.currentIndex().row()
        return self._runs[row] if 0 <= row < len(self._runs) and self.model.history.runs else None

    def _open_selected_run(self) -> None:
        if (run := self._get_selected_run()) is not None:
            self.model.open_saved_run(run)

    def _delete_selected_run(self) -> None:
        if (run := self._get_selected_run()) is None:
            return
        # The run's name is left out, because a message box would read it as HTML.
        choice = QMessageBox.question(
            self, "Delete the run", "Delete the selected run? This cannot be undone."
        )
        if choice == QMessageBox.StandardButton.Yes:
            self.model.history.delete_run(run)

    def _choose_run(self, index: int, run_id: str) -> None:
        self._chosen_ids[index] = run_id
        self._request_comparison()

    def _get_chosen_runs(self) -> tuple[SavedRun, SavedRun]:
        run_by_id = {run.run_id: run for run in self._runs}
        return run_by_id[self._chosen_ids[0]], run_by_id[self._chosen_ids[1]]

    def _request_comparison(self) -> None:
        dataset, runs = self.model.dataset, self._get_chosen_runs()
        corrected_dataset = self.model.corrected_dataset if self.model.uses_corrections else None
        assert dataset is not None
        if (inputs := (dataset, corrected_dataset, *self._chosen_ids)) == self._compared_inputs:
            return
        self._compared_inputs = inputs
        self.model.jobs.discard(COMPARISON_JOB)
        if runs[0] is runs[1]:
            self._show_message(SINGLE_RUN_MESSAGE if len(self._runs) == 1 else "Choose two different runs.")
            return

        def compare(job: Job) -> ComparedRuns:
            before, after = map(RunStore(dataset).read_evaluation, runs)
            if corrected_dataset is not None:
                before, after = (
                    rescore_evaluation(evaluation, corrected_dataset) for evaluation in (before, after)
                )
            return ComparedRuns(before, after, compare_runs(before, after))

        self._show_message("Comparing…")
        self.model.jobs.start(
            None,
            compare,
            partial(self._show_comparison, corrected_dataset is not None),
            on_error=lambda error: self._show_message(describe_error(error)),
            key=COMPARISON_JOB,
        )

    def _show_message(self, message: str) -> None:
        self.headline.setText("")
        self.conclusion.setText(message)
        set_style_role(self.conclusion, "muted")
        self.comparison_view.hide()

    def _show_comparison(self, is_corrected: bool, compared: ComparedRuns) -> None:
        comparison, change = compared.comparison, compared.comparison.overall
        metric = comparison.metric[0].upper() + comparison.metric[1:]
        self.headline.setText(
            f"{metric} {change.before:.1%} → {change.after:.1%} ({_format_change(change)} points), "
            f"{'corrected' if is_corrected else 'original'} labels"
        )
        sentences = [
            describe_comparison(comparison),
            *dict.fromkeys([*compared.before.notes, *compared.after.notes]),
        ]
        if comparison.unpaired_count:
            sentences.append(f"{comparison.unpaired_count:,} shapes without a counterpart are left out.")
        self.conclusion.setText(" ".join(sentences))
        set_style_role(self.conclusion, None)
        self.comparison_view.set_comparison(compared)
        self.comparison_view.show()

    def _list_samples(self, title: str, names: list[str], name: str | None = None) -> None:
        self.controller.apply_filter(SampleFilter(title, names=tuple(names)), name)
        if names:
            self.controller.show_under_runs(*self._get_chosen_runs())

    def _show_changed_sample(self, kind: str, row: int) -> None:
        names = self.comparison_view.get_changed_names(kind)
        self._list_samples(kind, names, names[row])

    def _list_changes_in_class(self, row: int) -> None:
        compared, class_name = self.comparison_view.compared, self.comparison_view.class_table.rows[row][0]
        assert compared is not None
        names = [*compared.comparison.broken, *compared.comparison.fixed]
        names = [name for name in names if compared.after.by_name[name].truth == class_name]
        self._list_samples(f"Changed: {class_name}", names)

    def _list_changes_in_cell(self, row: int, column: int) -> None:
        compared = self.comparison_view.compared
        if compared is None or compared.comparison.confusion is None or min(row, column) < 0:
            return
        cell = tuple(map(normalize_name, (self.matrix.row_names[row], self.matrix.column_names[column])))
        names_before, names_after = (
            {
                name
                for name, outcome in evaluation.by_name.items()
                if (normalize_name(outcome.truth), normalize_name(outcome.label)) == cell
            }
            for evaluation in (compared.before, compared.after)
        )
        paired_names = compared.before.by_name.keys() & compared.after.by_name.keys()
        title = f"Changed: {self.matrix.row_names[row]} → {self.matrix.column_names[column]}"
        self._list_samples(title, sorted((names_before ^ names_after) & paired_names))


def _format_change(change: ScoreChange) -> str:
    return f"{100 * change.difference:+.1f}".replace("-", "−") if change.difference else "0"


def _format_outcome(outcome: SampleResult) -> str:
    return outcome.label if outcome.iou is None else f"IoU {outcome.iou:.0%}"
