"""The training shapes nearest to the current one. A click shows one beside it."""

from collections import Counter
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRect
from PySide6.QtGui import QHelpEvent, QMouseEvent
from PySide6.QtWidgets import QToolTip

from fgcore.analysis.neighbors import find_nearest_shapes
from fgcore.analysis.results import Evaluation, SampleResult
from fgcore.names import find_name
from fgviewer.jobs.result import PaneResult
from fgviewer.widgets.controls import CENTER, PaintedWidget, Painter, escape_tooltip
from fgviewer.widgets.theme import Theme
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.model import REFERENCE_JOB
from fgviewer.workbench.panels.cards import LINE_HEIGHT, paint_thumbnail

COLUMN_COUNT, ROW_COUNT = 4, 2
HEADING_HEIGHT = 20


class NeighborGrid(PaintedWidget):
    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__(140)
        self._controller, self._model = controller, controller.model
        self.neighbors: list[tuple[SampleResult, float]] = []  # with their cosine similarities
        self.message, self._truth = "", ""
        self._part_colors: dict[str, str] = {}
        self._category_reference: tuple[tuple[Evaluation, str], Evaluation] | None = None
        self.setMinimumWidth(230)
        self.setAccessibleName("Nearest training shapes")
        controller.thumbnails.thumbnail_ready.connect(self.update)

    def refresh(self, result: PaneResult) -> None:
        model = self._model
        model.request_reference()
        sample = model.find_sample(result.pane.source)
        outcome = model.get_outcome(sample.name, model.uses_corrections) if sample else None
        assert result.pane.source is not None
        self._truth = outcome.truth if outcome else result.pane.source.truth or ""
        self._part_colors = self._controller.thumbnails.get_part_colors(self._truth) if sample else {}
        self.neighbors = []
        embedding, self.message = self._get_query(result, outcome)
        if embedding is not None and (reference := self._get_candidates()) is not None and reference.outcomes:
            count = COLUMN_COUNT * ROW_COUNT
            self.neighbors = find_nearest_shapes(embedding, reference, count, sample.name if sample else None)
        if not self.neighbors and not self.message:
            is_waiting = model.jobs.is_job_running(REFERENCE_JOB)
            self.message = "Embedding the training shapes…" if is_waiting else "There is no other shape."
        self.update()

    def get_tile_rect(self, index: int) -> QRect:
        top = HEADING_HEIGHT + (LINE_HEIGHT if self._part_colors else 0)
        width, height = self.width() // COLUMN_COUNT, (self.height() - top) // ROW_COUNT
        row, column = divmod(index, COLUMN_COUNT)
        return QRect(column * width, top + row * height, width - 2, height - 2)

    def draw(self, painter: Painter, theme: Theme) -> None:
        panes = self._controller.store.state.panes
        side_sample = self._model.find_sample(panes[1].source) if len(panes) > 1 else None
        painter.draw_text_line(
            QRect(0, 0, self.width(), LINE_HEIGHT), self._format_title(), theme.text, bold=True
        )
        painter.draw_text_line(self.rect(), self.message, theme.muted, CENTER)
        left = 0
        for name, color in self._part_colors.items() if self.neighbors else ():
            painter.fill_rounded_rect(QRect(left, HEADING_HEIGHT + 2, 9, 9), color, 2)
            label_rect = QRect(left + 13, HEADING_HEIGHT - 1, self.width(), LINE_HEIGHT)
            left += 23 + painter.draw_text_line(label_rect, name, theme.muted, size=11)
        for index, (outcome, _) in enumerate(self.neighbors):
            rect = self.get_tile_rect(index)
            if side_sample is not None and outcome.sample.name == side_sample.name:
                painter.fill_rounded_rect(rect, theme.selected, 6)
            side = min(rect.width(), rect.height() - LINE_HEIGHT)
            top = rect.top() + (rect.height() - side - LINE_HEIGHT) // 2
            image_rect = QRect(rect.center().x() - side // 2, top, side, side)
            paint_thumbnail(painter, image_rect, self._controller.thumbnails, outcome.sample)
            is_same_class = not self._truth or find_name(outcome.truth, [self._truth])
            text = outcome.truth if outcome.iou is None else f"IoU {outcome.iou:.0%}"
            caption_rect = QRect(rect.left(), top + side - 2, rect.width(), LINE_HEIGHT)
            painter.draw_text_line(
                caption_rect, text, theme.muted if is_same_class else theme.bad, CENTER, 11
            )

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (neighbor := self._find_neighbor(event.pos())):
            tooltip = f"{neighbor[0].sample.name}: similarity {neighbor[1]:.3f}. Click to compare."
            QToolTip.showText(event.globalPos(), escape_tooltip(tooltip), self)
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if neighbor := self._find_neighbor(event.position().toPoint()):
            self._controller.show_beside(neighbor[0].sample.name)

    def _get_query(self, result: PaneResult, outcome: SampleResult | None) -> tuple[np.ndarray | None, str]:
        """Return an embedding that is comparable with the reference's, or else None and the reason."""
        model, run = self._model, self._model.run
        if run is None or not run.is_finished:
            return (
                None,
                "Shown when the evaluation ends."
                if model.is_evaluating
                else "Evaluate a data set first (F5).",
            )
        if not run.evaluation.has_embeddings:
            return None, f"{run.evaluation.model} has no embeddings."
        if run.config is None:
            return (outcome.embedding, "") if outcome else (None, f"{run.evaluation.model} lacks this shape.")
        if run.config.model != result.pane.model or not run.config.is_model_unchanged(model.session):
            return None, f"The evaluation is of {run.evaluation.model}. Press F5."
        assert result.prediction is not None
        return result.prediction.embedding, ""

    def _get_candidates(self) -> Evaluation | None:
        """Part labels are comparable only within a category, so a part run searches only that."""
        reference = self._model.reference
        if reference is None or not self._part_colors:
            return reference
        key = (reference, self._truth)
        if self._category_reference is None or self._category_reference[0] != key:
            outcomes = tuple(outcome for outcome in reference.outcomes if outcome.truth == self._truth)
            self._category_reference = key, replace(reference, outcomes=outcomes)
        return self._category_reference[1]

    def _format_title(self) -> str:
        reference_run = self._model.reference_run
        is_training = all(outcome.sample.split == "train" for outcome, _ in self.neighbors)
        title = "Nearest in training" if is_training else "Nearest shapes"
        if not self.neighbors:
            return title
        if reference_run is not None and not reference_run.is_finished:
            title = f"Nearest of {reference_run.evaluation.done:,} so far"
        if self._part_colors:
            return f"{title}, with their labels"
        votes = Counter(outcome.truth for outcome, _ in self.neighbors).most_common()
        return f"{title}: {', '.join(f'{count} {name}' for name, count in votes)}"

    def _find_neighbor(self, position: QPoint) -> tuple[SampleResult, float] | None:
        return next(
            (
                neighbor
                for index, neighbor in enumerate(self.neighbors)
                if self.get_tile_rect(index).contains(position)
            ),
            None,
        )
