"""Likely errors in class or part labels, and duplicates that have different labels or splits."""

from contextlib import closing
from functools import partial
from typing import NamedTuple

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHeaderView

from fgcore.analysis.duplicates import Duplicate, find_duplicates
from fgcore.analysis.label_errors import rank_part_suspects, rank_suspects
from fgcore.analysis.results import Evaluation
from fgviewer.jobs.runner import Job
from fgviewer.widgets.controls import make_plain_label, make_tool_button, set_optional_text
from fgviewer.widgets.layouts import make_column, make_row
from fgviewer.widgets.table_view import TableView
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.panels.base import WorkbenchPanel
from fgviewer.workbench.panels.matrix_cells import format_percent
from fgviewer.workbench.selection import SampleFilter
from fgviewer.workbench.tasks import READER_COUNT, report_step

MAX_LISTED_ROWS = 500  # in the tables; the gallery lists every suspect
MIN_WIDTH_FOR_DETAILS = 400
SUSPECT_JOB, DUPLICATE_JOB = "suspects", "duplicates"
# Heading and tooltip of the suspect table's columns 1, 3 and 4.
CLASS_HEADINGS = (
    ("Label → likelier", ""),
    ("Model", "The model's probability for the likelier label"),
    ("Nearest", "How many of the most similar shapes have the likelier label"),
)
PART_HEADINGS = (
    ("Label → predicted", "The two parts whose confusion costs the most IoU; ↔ if their labels look swapped"),
    ("Points", "The fraction of the first part's points that are predicted as the second"),
    ("IoU", "The shape's mean IoU"),
)


class SuspectRow(NamedTuple):
    name: str
    texts: tuple[str, str, str, str]  # the columns between the name and the verdict
    suggested_label: str = ""


class LabelsPanel(WorkbenchPanel):
    needs_labels = True

    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__(controller)
        self.suspects: list[SuspectRow] = []
        self.duplicates: list[Duplicate] = []
        self._ranked_inputs: object = None
        self._searched_dataset: object = None
        self.suspect_title, self.duplicate_title = (
            make_plain_label("", "heading"),
            make_plain_label("", "heading"),
        )
        self.note = make_plain_label("", "muted", wrap=True)
        self.suspect_table = TableView("Sample", "", "Split", "", "", "Done", text_column_count=2)
        self.suspect_table.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.suspect_table.header().setResizeContentsPrecision(MAX_LISTED_ROWS)
        self.suspect_table.set_heading(5, "Done", "Has a verdict or edited part labels")
        self.duplicate_table = TableView("Sample", "Duplicate", "Match", "Differ in", text_column_count=2)
        self.duplicate_table.set_heading(
            2, "Match", "An exact copy, or the same surface to within the point spacing"
        )
        self.search_button = make_tool_button("Search again", self._search_duplicates)
        for title in (self.suspect_title, self.duplicate_title):
            title.setMinimumSize(100, self.search_button.sizeHint().height())
        suspects = make_column(self.suspect_title, self.note, (self.suspect_table, 1), spacing=0)
        duplicates = make_column(
            make_row((self.duplicate_title, 1), self.search_button), (self.duplicate_table, 1), spacing=0
        )
        self.set_body((self.make_adaptive_layout((suspects, 5), (duplicates, 2)), 1))
        self.suspect_table.row_chosen.connect(self._show_suspect)
        self.duplicate_table.row_chosen.connect(self._show_duplicate)
        self.model.reference_changed.connect(self.refresh_if_visible)
        self.model.corrections_changed.connect(self._update_suspect_table)
        self.model.view_changed.connect(self._mark_current_sample)
        self.model.dataset_closing.connect(self._on_dataset_closing)

    def refresh(self) -> None:
        model, evaluation = self.model, self.model.evaluation
        assert evaluation is not None
        if self._searched_dataset is not model.dataset:
            self._search_duplicates()
        ranks_parts = bool(evaluation.shape_ious)
        for column, heading in zip((1, 3, 4), PART_HEADINGS if ranks_parts else CLASS_HEADINGS, strict=True):
            self.suspect_table.set_heading(column, *heading)
        set_optional_text(self.note, "" if ranks_parts else _describe_missing_signals(evaluation))
        model.request_reference()
        reference = model.reference if model.reference_run and model.reference_run.is_finished else None
        if model.is_evaluating:
            self._ranked_inputs = None
            model.jobs.discard(SUSPECT_JOB)
            self._set_suspects([])
            self.suspect_title.setText("Likely label errors: ranked when the evaluation ends")
        elif self._ranked_inputs != (evaluation, reference):
            self._ranked_inputs = (evaluation, reference)
            rank = _rank_part_errors if ranks_parts else _rank_class_errors
            model.jobs.start(
                None, lambda job: rank(evaluation, reference), self._set_suspects, key=SUSPECT_JOB
            )

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        for table, columns in ((self.suspect_table, (2, 3, 4)), (self.duplicate_table, (2, 3))):
            for column in columns:
                table.setColumnHidden(column, self.width() < MIN_WIDTH_FOR_DETAILS)

    def _on_dataset_closing(self) -> None:
        for key in (SUSPECT_JOB, DUPLICATE_JOB):
            self.model.jobs.discard(key)
        self._set_suspects([])

    def _set_suspects(self, suspects: list[SuspectRow]) -> None:
        self.suspects = suspects
        ranks_parts = self.model.evaluation is not None and bool(self.model.evaluation.shape_ious)
        labels = " (corrected labels)" if self.model.uses_corrections and self.model.corrected else ""
        title = "Ranked by likely part-label errors" if ranks_parts else "Likely label errors"
        self.suspect_title.setText(f"{title}: {len(suspects):,}{labels}")
        self._update_suspect_table()

    def _update_suspect_table(self) -> None:
        corrections = self.model.verdict_store.corrections
        done_names = corrections.verdicts.keys() | corrections.part_edits.keys()
        self.suspect_table.set_rows(
            (suspect.name, *suspect.texts, "✓" if suspect.name in done_names else "")
            for suspect in self.suspects[:MAX_LISTED_ROWS]
        )

    def _mark_current_sample(self) -> None:
        sample = self.model.current_sample
        rows = (row for row, suspect in enumerate(self.suspects) if sample and suspect.name == sample.name)
        self.suspect_table.set_current_row(next(rows, None))

    def _search_duplicates(self) -> None:
        dataset = self._searched_dataset = self.model.dataset
        assert dataset is not None

        def search(job: Job) -> list[Duplicate]:
            from fgcore.analysis.cache import DiskCache

            with closing(DiskCache()) as cache:
                return find_duplicates(dataset, cache, partial(report_step, job), READER_COUNT)

        def on_cancelled() -> None:
            self.duplicate_title.setText("Duplicates: the search was stopped")
            self.search_button.show()

        self._set_duplicates([])
        self.duplicate_title.setText("Duplicates: searching every split…")
        self.model.jobs.start(
            "Finding duplicates", search, self._set_duplicates, key=DUPLICATE_JOB, on_cancel=on_cancelled
        )

    def _set_duplicates(self, duplicates: list[Duplicate]) -> None:
        self.duplicates = duplicates[:MAX_LISTED_ROWS]
        conflicting_count = sum(duplicate.conflicting for duplicate in duplicates)
        crossing_count = sum(duplicate.crosses_split for duplicate in duplicates)
        self.duplicate_title.setText(
            f"Duplicates: {conflicting_count:,} with two labels, {crossing_count:,} across splits"
        )
        self.search_button.hide()
        self.duplicate_table.set_rows(
            (
                duplicate.first.name,
                duplicate.second.name,
                "exact" if duplicate.identical else "surface",
                ", ".join(["label"] * duplicate.conflicting + ["split"] * duplicate.crosses_split),
            )
            for duplicate in self.duplicates
        )

    def _show_suspect(self, row: int) -> None:
        suggestions = {suspect.name: suspect.suggested_label for suspect in self.suspects}
        sample_filter = SampleFilter(
            "Likely label errors", names=tuple(suggestions), suggested_labels=suggestions
        )
        self.controller.apply_filter(sample_filter, self.suspects[row].name)

    def _show_duplicate(self, row: int) -> None:
        duplicate = self.duplicates[row]
        names = dict.fromkeys(
            sample.name for other in self.duplicates for sample in (other.first, other.second)
        )
        self.controller.apply_filter(SampleFilter("Duplicates", names=tuple(names)), duplicate.first.name)
        self.controller.show_beside(duplicate.second.name)


def _describe_missing_signals(evaluation: Evaluation) -> str:
    signals = (("class scores", evaluation.has_scores), ("embeddings", evaluation.has_embeddings))
    missing = [name for name, is_present in signals if not is_present]
    return (
        f"{evaluation.model} has no {' and no '.join(missing)}, so this ranking is coarser."
        if missing
        else ""
    )


def _rank_class_errors(evaluation: Evaluation, reference: Evaluation | None) -> list[SuspectRow]:
    return [
        SuspectRow(
            suspect.outcome.sample.name,
            (
                f"{suspect.outcome.truth} → {suspect.suggested}",
                suspect.outcome.sample.split,
                f"{suspect.probability:.0%}" if evaluation.has_scores else "–",
                f"{suspect.agreeing_count} of {suspect.neighbor_count}" if suspect.neighbor_count else "–",
            ),
            suspect.suggested,
        )
        for suspect in rank_suspects(evaluation, reference)
    ]


def _rank_part_errors(evaluation: Evaluation, reference: Evaluation | None) -> list[SuspectRow]:
    rows = []
    for suspect in rank_part_suspects(evaluation, reference):
        outcome, pair = suspect.outcome, suspect.pair
        confusion = (
            f"{outcome.truth}: {pair.labeled_name} {'↔' if pair.swapped else '→'} {pair.predicted_name}"
        )
        texts = (confusion, outcome.sample.split, format_percent(pair.fraction), f"{outcome.iou:.0%}")
        rows.append(SuspectRow(outcome.sample.name, texts))
    return rows
