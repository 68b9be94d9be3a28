"""A histogram of the cells' point counts, with K marked."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from fgcore.settings import K_RANGE
from fgviewer import colors
from fgviewer.widgets.controls import LEFT, RIGHT, PaintedWidget, Painter
from fgviewer.widgets.theme import Theme

TEXT_HEIGHT = 14
MIN_BAR_COUNT = 12


class Marker(NamedTuple):
    x: float
    text: str
    color: str
    style: Qt.PenStyle


class CountHistogram(PaintedWidget):
    def __init__(self) -> None:
        super().__init__(52)
        self.bars = np.zeros(0, int)
        self._k: int | None = None
        self._mean_count, self._max_count = 0.0, 0
        self.setToolTip(
            "Cells by the number of points they hold. Orange cells hold more than K and drop some;\n"
            "once none is left, raising K changes nothing. The dotted line is the paper's rule\n"
            "for K: points ÷ occupied cells."
        )

    def set_counts(self, counts: np.ndarray, k: int | None) -> None:
        """Show (M,) point counts. `k` is None for a network that drops no point."""
        self._k, self._max_count = k, int(counts.max(initial=0))
        self._mean_count = float(counts.mean()) if len(counts) else 0.0
        bar_count = min(max(self._max_count, (k or 0) + 1, MIN_BAR_COUNT), K_RANGE[1] + 1)
        self.bars = np.bincount(np.minimum(counts, bar_count), minlength=bar_count + 1)[1:]
        self.update()

    def draw(self, painter: Painter, theme: Theme) -> None:
        if not self._max_count:
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        width, baseline = self.width(), self.height() - TEXT_HEIGHT
        bar_width, scale = width / len(self.bars), (baseline - TEXT_HEIGHT) / self.bars.max()
        kept_color, dropped_color = QColor(colors.KEPT), QColor(colors.DROPPED)
        for index, cell_count in enumerate(self.bars.tolist()):
            height = max(cell_count * scale, 1) if cell_count else 0
            bar = QRectF(index * bar_width + 1, baseline - height, bar_width - 2, height)
            painter.fillRect(bar, kept_color if self._k is None or index < self._k else dropped_color)
        painter.fillRect(QRectF(0, baseline, width, 1), QColor(theme.border))
        mean_x = (min(self._mean_count, len(self.bars)) - 0.5) * bar_width
        markers = [Marker(mean_x, f"mean {self._mean_count:,.1f}", theme.muted, Qt.PenStyle.DotLine)]
        if self._k is not None:
            markers.append(Marker(self._k * bar_width, f"K {self._k}", theme.text, Qt.PenStyle.SolidLine))
        self._draw_markers(painter, sorted(markers), baseline)
        axis = QRectF(0, baseline + 1, width, TEXT_HEIGHT - 1)
        last_label = f"{len(self.bars)}" + ("+" if self._max_count > len(self.bars) else "")
        for text, alignment in (
            ("1", LEFT),
            ("points in a cell", Qt.AlignmentFlag.AlignCenter),
            (last_label, RIGHT),
        ):
            painter.draw_text_line(axis, text, theme.muted, alignment, 10)

    def _draw_markers(self, painter: Painter, markers: list[Marker], baseline: float) -> None:
        """Each label is centered on its line, unless that would overlap another label or an edge."""
        label_widths = [6.5 * len(marker.text) + 8 for marker in markers]
        min_left = 0.0
        for index, (marker, label_width) in enumerate(zip(markers, label_widths, strict=True)):
            painter.setPen(QPen(QColor(marker.color), 1, marker.style))
            painter.drawLine(QLineF(marker.x, TEXT_HEIGHT - 1, marker.x, baseline))
            left = min(max(marker.x - label_width / 2, min_left), self.width() - sum(label_widths[index:]))
            box = QRectF(left, 0, label_width, TEXT_HEIGHT - 2)
            painter.draw_text_line(box, marker.text, marker.color, Qt.AlignmentFlag.AlignCenter, 10)
            min_left = left + label_width
