"""The samples that break at one point of a curve, each of which can be shown under its corruption."""

from dataclasses import replace

from PySide6.QtWidgets import QHeaderView, QWidget

from fgcore.analysis.corruptions import CORRUPTIONS
from fgviewer.panels.prediction_panel import format_probability
from fgviewer.robustness.curves import MEAN_TITLE, BrokenSample, Curve
from fgviewer.robustness.view_state import activate_corrupted_pane, apply_corruption, has_clean_pane
from fgviewer.session import Session
from fgviewer.state.view import Source, ViewState
from fgviewer.widgets.controls import make_plain_label
from fgviewer.widgets.layouts import make_column
from fgviewer.widgets.table_view import TableView

HINT = "Click a point to list the shapes that broke."
CORRUPTION_COLUMN, SCORE_COLUMN = 1, 3


class BrokenSampleList(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._store = session, session.store
        self._curve: Curve | None = None
        self.samples: list[BrokenSample] = []
        self.heading = make_plain_label(role="heading", wrap=True)
        self.summary = make_plain_label(HINT, "muted", wrap=True)
        self.table = TableView("Shape", "Corruption", "Prediction", "Confidence", text_column_count=3)
        self.table.header().setSectionResizeMode(CORRUPTION_COLUMN, QHeaderView.ResizeMode.ResizeToContents)
        self.table.row_chosen.connect(self.show_sample)
        size_policy = self.table.sizePolicy()
        size_policy.setRetainSizeWhenHidden(True)  # so that a click on the plot does not move its points
        self.table.setSizePolicy(size_policy)
        self.setLayout(make_column(self.heading, self.summary, (self.table, 1), spacing=2))
        self._store.subscribe(self._on_state_changed)

    def set_point(self, curve: Curve | None, severity: int) -> None:
        """List the samples that break on `curve` at `severity`. None empties the list."""
        self._curve, self.samples = curve, curve.list_broken_samples(severity) if curve else []
        self.heading.setVisible(curve is not None)
        self.summary.setText(_format_summary(curve, severity, len(self.samples)) if curve else HINT)
        self.table.set_rows(map(_format_row, self.samples))
        self.table.setVisible(bool(self.samples))
        self.table.setColumnHidden(CORRUPTION_COLUMN, curve is None or curve.corruption_name is not None)
        if curve is not None:
            corruption_title = CORRUPTIONS.get(curve.corruption_name or "", MEAN_TITLE)
            point_title = f"{corruption_title}, severity {severity}" if severity else "Clean"
            self.heading.setText(f"{point_title} · {curve.measurement.title}")
            self.table.set_heading(SCORE_COLUMN, "IoU" if curve.measurement.scores_parts else "Confidence")
        self._mark_displayed_sample()

    def show_in_gallery(self) -> None:
        """List the samples in the gallery too, and show the first."""
        if self.samples:
            names = [broken.clean.sample.name for broken in self.samples]
            titles = {CORRUPTIONS[broken.corruption.name] for broken in self.samples}
            cause = titles.pop() if len(titles) == 1 else "severity"
            title = f"Broken: {cause} {self.samples[0].corruption.severity}"
            self._store.begin_gesture()  # one undo entry
            self._session.dataset_context.show_samples(title, names)
            self.show_sample(0)
            self._store.end_gesture()

    def show_sample(self, row: int) -> None:
        """Show a listed sample with the corruption, model and settings under which it broke."""
        dataset, broken = self._session.dataset_context.dataset, self.samples[row]
        assert dataset is not None and self._curve is not None
        measured, state = self._curve.measurement, activate_corrupted_pane(self._store.state)
        source = Source.from_sample(dataset, broken.clean.sample)
        pane = replace(
            state.pane.with_source(source),
            model=measured.model,
            settings=measured.settings,
            category=None,
            disabled_branch=None,
        )
        color_mode = self._session.color_modes.get(pane.color)
        if color_mode is not None and color_mode.parts and not measured.info.parts:
            # The cloud would be sampled with the part model's point count.
            pane = replace(pane, color="plain", color_args=(), isolate=None)
        if has_clean_pane(state):
            state = replace(state, panes=(pane, pane), active=1).with_pane(0, replace(pane, corruption=None))
        elif measured.scores_parts:
            predicted = replace(pane, color="parts", color_args=(), isolate=None)
            state = replace(state, panes=(predicted, replace(predicted, color="truth")), active=0)
        else:
            state = replace(state, panes=(pane,), active=0)
        self._store.set(
            f"Open {source.title}", replace(apply_corruption(state, broken.corruption), cell=None)
        )

    def _find_displayed_row(self, state: ViewState) -> int | None:
        sample = self._session.dataset_context.find_sample(state.pane.source)
        return next((row for row, broken in enumerate(self.samples) if broken.clean.sample == sample), None)

    def _mark_displayed_sample(self) -> None:
        self.table.set_current_row(self._find_displayed_row(self._store.state))

    def _on_state_changed(self, state: ViewState, old_state: ViewState) -> None:
        if state.pane.source == old_state.pane.source or not self.samples:
            return
        self._mark_displayed_sample()
        # The samples of a mean broke under different corruptions, so stepping to one switches to its own.
        row, old_row = self._find_displayed_row(state), self._find_displayed_row(old_state)
        if row is not None and old_row is not None:
            state = activate_corrupted_pane(state)
            old_corruption = activate_corrupted_pane(old_state).pane.corruption
            if state.pane.corruption == old_corruption == self.samples[old_row].corruption:
                self._store.set(None, apply_corruption(state, self.samples[row].corruption))


def _format_summary(curve: Curve, severity: int, broken_count: int) -> str:
    scores_parts, clean = curve.measurement.scores_parts, curve.measurement.robustness.clean
    score = f"{'mIoU' if scores_parts else 'Accuracy'} {curve.compute_score(severity):.1%}"
    if severity == 0:
        return f"{score} without corruption."
    effect = "lost IoU" if scores_parts else "broke"
    cause = " at least once" if curve.corruption_name is None else ""
    counts = f"{broken_count:,} of {len(clean.outcomes):,} shapes"
    return f"{score}, from {clean.score:.1%} clean. {counts} {effect}{cause}."


def _format_row(broken: BrokenSample) -> tuple[str, str, str, str]:
    clean, corrupted = broken.clean, broken.corrupted
    prediction = f"{clean.truth} → {corrupted.label}" if corrupted.wrong else corrupted.label
    if clean.iou is None or corrupted.iou is None:
        score = format_probability(corrupted.confidence)
    else:
        score = f"{clean.iou:.0%} → {corrupted.iou:.0%}"
    return clean.sample.name, CORRUPTIONS[broken.corruption.name], prediction, score
