"""An exported figure with a caption below it."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter

from fgviewer.widgets.plot_view import make_plot_font
from fgviewer.widgets.theme import LIGHT
from fgviewer.widgets.vector_export import VectorFigure

MARGIN = 10
FONT_SIZE = 10


@dataclass(frozen=True)
class CaptionedFigure:
    figure: VectorFigure
    paragraphs: Sequence[str]

    def get_export_size(self) -> QSize:
        return QSize(self.figure.get_export_size().width(), self._get_caption_rect().bottom() + MARGIN)

    def paint_export(self, painter: QPainter) -> None:
        painter.fillRect(0, 0, *self.get_export_size().toTuple(), QColor(LIGHT.panel))
        self.figure.paint_export(painter)
        painter.setFont(make_plot_font(FONT_SIZE))
        painter.setPen(QColor(LIGHT.muted))
        flags = Qt.TextFlag.TextWordWrap | Qt.TextFlag.TextDontClip
        painter.drawText(self._get_caption_rect(), flags, "\n".join(self.paragraphs))

    def _get_caption_rect(self) -> QRect:
        size = self.figure.get_export_size()
        rect = QRect(MARGIN, size.height(), size.width() - 2 * MARGIN, 0)
        metrics = QFontMetrics(make_plot_font(FONT_SIZE))
        rect.setHeight(
            metrics.boundingRect(rect, Qt.TextFlag.TextWordWrap, "\n".join(self.paragraphs)).height()
        )
        return rect
