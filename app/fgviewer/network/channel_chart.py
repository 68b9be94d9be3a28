"""A bar for each channel of a block, in which a click or a drag chooses one."""

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter

from fgviewer import colors
from fgviewer.widgets.controls import PaintedWidget, Painter
from fgviewer.widgets.theme import Theme


class ChannelChart(PaintedWidget):
    channel_chosen = Signal(int)
    drag_started = Signal()
    drag_ended = Signal()

    def __init__(self) -> None:
        super().__init__(22)
        self.setMaximumHeight(120)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Channels")
        self.setToolTip("Each channel's highest activation on this shape. Click or drag to choose one.")
        self.peaks = np.zeros(0)
        self.selected_channel: int | None = None

    def set_peaks(self, peaks: np.ndarray, selected_channel: int | None) -> None:
        self.peaks, self.selected_channel = peaks, selected_channel
        self.update()

    def draw(self, painter: Painter, theme: Theme) -> None:
        if not len(self.peaks):
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        step, baseline = self.width() / len(self.peaks), self.height() - 1
        bar_width = step - 1 if step >= 3 else max(step, 1)
        heights = np.maximum(self.peaks, 0) * (baseline / max(float(self.peaks.max()), 1e-9))
        bars = [
            QRectF(index * step, baseline - height, bar_width, height)
            for index, height in enumerate(heights.tolist())
        ]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colors.NEUTRAL))
        painter.drawRects(bars)
        painter.fillRect(QRectF(0, baseline, self.width(), 1), QColor(theme.border))
        if self.selected_channel is not None:
            bar = bars[self.selected_channel].adjusted(0, 0, max(2 - bar_width, 0), 1)
            painter.fillRect(QRectF(bar.left(), 0, bar.width(), baseline), QColor(theme.selected))
            painter.fillRect(bar, QColor(theme.accent))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.drag_started.emit()
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if channel_count := len(self.peaks):
            channel = int(event.position().x() / self.width() * channel_count)
            self.channel_chosen.emit(min(max(channel, 0), channel_count - 1))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.drag_ended.emit()
