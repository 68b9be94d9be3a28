"""How a sample is drawn in the gallery: its thumbnail, its prediction and its verdict."""

from typing import Any, NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from fgcore.datasets import Sample
from fgviewer.widgets.controls import CENTER, LEFT, Painter
from fgviewer.widgets.theme import get_theme
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.model import WorkbenchModel
from fgviewer.workbench.thumbnails import ThumbnailCache

LINE_HEIGHT = 15
ROW_SIZE = QSize(210, 56)  # thumbnail beside the text
TILE_SIZE = QSize(112, 122)  # thumbnail above the text
Index = QModelIndex | QPersistentModelIndex


class CardLine(NamedTuple):
    text: str
    color: str


def paint_thumbnail(painter: QPainter, rect: QRect, thumbnails: ThumbnailCache, sample: Sample) -> None:
    pixmap = thumbnails.get_pixmap(sample)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    if pixmap is not None and pixmap.isNull():
        painter.setPen(QColor(get_theme().warning))
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, "?")
    elif pixmap is not None:
        painter.drawPixmap(rect, pixmap)


def describe_sample(model: WorkbenchModel, sample: Sample) -> tuple[CardLine, CardLine, CardLine]:
    """Return the sample's name, its result, and a line of details that includes its verdict."""
    theme, evaluation = get_theme(), model.evaluation
    name_line = CardLine(sample.name, theme.text)
    outcome = model.get_outcome(sample.name, model.uses_corrections)
    details = [sample.split] if sample.split not in ("", model.split) else []
    if outcome is None:
        failures = evaluation.failures if evaluation else ()
        if failure := next((failure for failure in failures if failure.sample.name == sample.name), None):
            cause = failure.error.removeprefix(f"{sample.path}: ")
            return name_line, CardLine("unreadable", theme.warning), CardLine(cause, theme.muted)
        result_line = CardLine(sample.truth, theme.muted)
    elif outcome.iou is not None:
        result_line = CardLine(f"{outcome.truth}, IoU {outcome.iou:.0%}", theme.muted)
        details += [f"as {outcome.label}"] if outcome.wrong else []
    else:
        is_wrong = outcome.wrong
        text = f"{outcome.truth} → {outcome.label}" if is_wrong else outcome.label
        result_line = CardLine(text, theme.bad if is_wrong else theme.muted)
        details += [f"{outcome.confidence:.0%}"] if evaluation and evaluation.has_scores else []
    is_unknown = outcome is not None and outcome.unknown
    details += ["unknown"] if is_unknown else []
    if correction := _describe_correction(model, sample.name):
        return name_line, result_line, CardLine(correction, theme.accent)
    return name_line, result_line, CardLine(" · ".join(details), theme.warning if is_unknown else theme.muted)


def _describe_correction(model: WorkbenchModel, name: str) -> str:
    corrections = model.verdict_store.corrections
    verdict = corrections.verdicts.get(name)
    if verdict is not None and verdict.corrected_label:
        return f"now {verdict.corrected_label}"
    if name in corrections.part_edits:
        outcome = (
            None if model.uses_corrections or not model.corrected else model.get_outcome(name, corrected=True)
        )
        return "parts edited" if outcome is None or outcome.iou is None else f"edited: IoU {outcome.iou:.0%}"
    return verdict.kind if verdict else ""


def _measure_text_width(text: str, font_size: int) -> int:
    font = QFont()
    font.setPixelSize(font_size)
    return QFontMetrics(font).horizontalAdvance(text)


class CardDelegate(QStyledItemDelegate):
    """Paints the items of a model whose text is the sample's name."""

    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__(controller)
        self._controller = controller
        self.card_size, self.is_tiled = ROW_SIZE, False

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self.card_size

    def paint(self, painter: Any, option: QStyleOptionViewItem, index: Index) -> None:
        model = self._controller.model
        if model.dataset is None or (sample := model.dataset.by_name.get(index.data())) is None:
            return
        theme, rect = get_theme(), option.rect.adjusted(1, 1, -1, -1)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if option.state & QStyle.StateFlag.State_Selected:
            Painter.fill_rounded_rect(painter, rect, theme.selected, 6)
        elif option.state & QStyle.StateFlag.State_MouseOver:
            Painter.fill_rounded_rect(painter, rect, theme.raised, 6)
        text_height = 3 * LINE_HEIGHT
        if self.is_tiled:
            side = rect.height() - text_height - 2
            image_rect = QRect(rect.center().x() - side // 2, rect.top(), side, side)
            line_rect = QRect(rect.left() + 2, image_rect.bottom(), rect.width() - 4, LINE_HEIGHT)
        else:
            side = rect.height()
            image_rect = QRect(rect.left() + 2, rect.top(), side, side)
            top = rect.center().y() - text_height // 2
            line_rect = QRect(image_rect.right() + 6, top, rect.width() - side - 10, LINE_HEIGHT)
        paint_thumbnail(painter, image_rect, self._controller.thumbnails, sample)
        alignment, default_font_size = (CENTER, 11) if self.is_tiled else (LEFT, 12)
        for text, color in describe_sample(model, sample):
            is_too_wide = _measure_text_width(text, default_font_size) > line_rect.width()
            font_size = default_font_size - 1 if is_too_wide else default_font_size
            Painter.draw_text_line(painter, line_rect, text.replace("\n", " "), color, alignment, font_size)
            line_rect.translate(0, LINE_HEIGHT)
        painter.restore()
