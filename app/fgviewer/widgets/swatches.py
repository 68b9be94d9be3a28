"""Rows of a color, a name and numbers. A click on a row isolates its category."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QWidget

from fgviewer.widgets.controls import RIGHT, PaintedWidget, Painter
from fgviewer.widgets.theme import Theme

ROW_HEIGHT = 19
NAME_INDENT = 18


@dataclass(frozen=True)
class Swatch:
    color: str | None
    name: str
    columns: Sequence[str] = ()
    value: int | None = None  # the category that a click isolates


class Swatches(PaintedWidget):
    isolated = Signal(object)  # a value, or None for all

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent=parent)
        self.rows: Sequence[Swatch] = ()
        self.isolate: int | None = None
        self.margin, self.column_width = 0, 52
        self.setMouseTracking(True)

    def show_rows(self, rows: Sequence[Swatch], isolate: int | None) -> None:
        if (rows, isolate) != (self.rows, self.isolate):
            self.rows, self.isolate = rows, isolate
            self.update()

    def get_row_rect(self, index: int) -> QRectF:
        return QRectF(
            self.margin, self.margin + index * ROW_HEIGHT, self.width() - 2 * self.margin, ROW_HEIGHT
        )

    def draw(self, painter: Painter, theme: Theme) -> None:
        for index, swatch in enumerate(self.rows):
            box = self.get_row_rect(index)
            is_faded = self.isolate is not None and swatch.value not in (None, self.isolate)
            painter.setOpacity(0.35 if is_faded else 1.0)
            indent, text_color = 0, theme.muted
            if swatch.color is not None:
                indent, text_color = NAME_INDENT, theme.text
                painter.fill_rounded_rect(QRectF(box.x(), box.center().y() - 5.5, 11, 11), swatch.color)
            columns_width = self.column_width * len(swatch.columns)
            painter.draw_text_line(box.adjusted(indent, 0, -columns_width, 0), swatch.name, text_color)
            for offset, text in enumerate(reversed(swatch.columns)):
                painter.draw_text_line(
                    box.adjusted(0, 0, -offset * self.column_width, 0), text, theme.muted, RIGHT
                )
        painter.setOpacity(1.0)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        is_clickable = self._find_value(event) is not None
        self.setCursor(Qt.CursorShape.PointingHandCursor if is_clickable else Qt.CursorShape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (value := self._find_value(event)) is not None:
            self.isolated.emit(None if value == self.isolate else value)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()  # otherwise the canvas would pick a cell

    def _find_value(self, event: QMouseEvent) -> int | None:
        index = int((event.position().y() - self.margin) // ROW_HEIGHT)
        return self.rows[index].value if 0 <= index < len(self.rows) else None
