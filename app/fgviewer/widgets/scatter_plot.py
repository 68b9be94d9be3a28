"""A scatter plot with wheel zoom, lasso selection and non-overlapping labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPoint, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFontMetricsF, QMouseEvent, QPainter, QPen, QPolygonF
from PySide6.QtWidgets import QStyleOptionGraphicsItem, QWidget

from fgviewer.widgets.plot_view import PICK_RADIUS_PIXELS, PlotView, make_plot_font

EXPORT_SIZE = QSize(640, 640)
LABEL_MARGIN_PIXELS = 3
# Candidate offsets from a label's anchor, in label widths and heights, in order of preference.
LABEL_OFFSETS = ((0, -1), (0, 1), (0.7, 0), (-0.7, 0), (0, -2), (0, 2))


@dataclass(frozen=True, eq=False)
class PointGroup:
    color: QColor
    rows: np.ndarray  # indices into the plot's positions


@dataclass(frozen=True, eq=False)
class PointLabel:
    text: str
    position: np.ndarray  # (2,) in data coordinates


class _Overlay(pg.GraphicsWidget):
    """Labels, the ring and the lasso, painted in pixel coordinates above the points."""

    def __init__(self, plot: ScatterPlot) -> None:
        super().__init__(plot.plot_item)
        self._plot = plot
        self.setZValue(1000)
        self.setAcceptedMouseButtons(Qt.MouseButton.NoButton)

    def boundingRect(self) -> QRectF:
        return QRectF(self.parentItem().rect())

    def paint(
        self, painter: QPainter, option: QStyleOptionGraphicsItem, widget: QWidget | None = None
    ) -> None:
        plot, theme = self._plot, self._plot.theme
        background = QColor(theme.panel)
        background.setAlphaF(0.75)
        painter.setFont(make_plot_font())
        painter.setPen(QColor(theme.text))
        for text, rect in plot.layout_labels():
            painter.fillRect(rect, background)
            painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if plot.marked_row is not None and plot.marked_row < len(plot.positions):
            painter.setPen(QPen(QColor(theme.text), 2))
            painter.drawEllipse(plot.map_to_viewport(*plot.positions[plot.marked_row]), 7, 7)
        if plot.lasso:
            painter.setPen(QPen(QColor(theme.accent), 1.5, Qt.PenStyle.DashLine))
            painter.drawPolygon(plot.lasso)


class ScatterPlot(PlotView):
    """The left button clicks and draws a lasso, the wheel zooms, and the middle button pans."""

    point_clicked = Signal(int)
    points_selected = Signal(list)

    def __init__(self, accessible_name: str) -> None:
        super().__init__(accessible_name, pg.ViewBox(enableMenu=False, invertY=True), EXPORT_SIZE)
        self.positions = np.zeros((0, 2))
        self.describe_point: Callable[[int], str] = str
        self.marked_row: int | None = None
        self.lasso: list[QPointF] = []
        self._groups: Sequence[PointGroup] = ()
        self._labels: Sequence[PointLabel] = ()
        self._overlay = _Overlay(self)
        self.setCursor(Qt.CursorShape.CrossCursor)
        for side in ("left", "bottom"):
            self.plot_item.hideAxis(side)
        self.view_box.setLimits(xMin=-0.08, xMax=1.08, yMin=-0.08, yMax=1.08, minXRange=0.01, minYRange=0.01)
        self.view_box.sigTransformChanged.connect(lambda: self._overlay.update())
        self.reset_zoom()
        self.rebuild()

    def set_data(
        self, positions: np.ndarray, groups: Sequence[PointGroup], labels: Sequence[PointLabel]
    ) -> None:
        """Show (N, 2) `positions` within [0, 1]. Later groups are on top; earlier labels have priority."""
        if positions is not self.positions:
            self.reset_zoom()
        self.positions, self._groups, self._labels = positions, groups, labels
        self.rebuild()

    def set_marked_row(self, row: int | None) -> None:
        self.marked_row = row
        self._overlay.update()

    def reset_zoom(self) -> None:
        self.view_box.setRange(xRange=(0, 1), yRange=(0, 1), padding=0.08)

    def get_pixel_positions(self) -> np.ndarray:
        """Return the (N, 2) positions in `viewport()` coordinates."""
        origin, corner = (
            np.array(self.view_box.mapViewToScene(QPointF(value, value)).toTuple()) for value in (0, 1)
        )
        return origin + self.positions * (corner - origin)

    def layout_labels(self) -> list[tuple[str, QRectF]]:
        """Return disjoint label rectangles. A label with no free position is omitted until the user zooms."""
        font_metrics, bounds = QFontMetricsF(make_plot_font()), QRectF(self.viewport().rect())
        placed: list[tuple[str, QRectF]] = []
        for label in self._labels:
            anchor = QPointF(self.map_to_viewport(*label.position))
            if not bounds.contains(anchor):
                continue
            width = font_metrics.horizontalAdvance(label.text) + 2 * LABEL_MARGIN_PIXELS
            rect = QRectF(0, 0, width, font_metrics.height())
            rect.moveCenter(anchor)
            rect.moveLeft(min(max(rect.left(), 0), bounds.width() - width))
            for x_offset, y_offset in LABEL_OFFSETS:
                candidate = rect.translated(x_offset * width, y_offset * (rect.height() + 2))
                padded = candidate.adjusted(-LABEL_MARGIN_PIXELS, -1, LABEL_MARGIN_PIXELS, 1)
                if bounds.contains(candidate) and not any(padded.intersects(other) for _, other in placed):
                    placed.append((label.text, candidate))
                    break
        return placed

    def rebuild(self) -> None:
        super().rebuild()
        self.plot_item.clear()
        marker_size = float(np.clip(170 / np.sqrt(len(self.positions) + 1), 3, 9))
        for group in self._groups:
            if len(group.rows):
                self.plot_item.addItem(
                    pg.ScatterPlotItem(
                        pos=self.positions[group.rows], size=marker_size, brush=group.color, pen=None
                    )
                )
        self._overlay.update()

    def create_export_copy(self) -> ScatterPlot:
        copy = ScatterPlot(self.accessibleName())
        copy.set_data(self.positions, self._groups, self._labels)
        copy.view_box.setRange(self.view_box.viewRect(), padding=0)
        return copy

    def get_tooltip(self, position: QPoint) -> str:
        row = self._find_row(QPointF(position))
        return "" if row is None else self.describe_point(row)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.lasso = [event.position()]
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.lasso:
            self.lasso.append(event.position())
            self._overlay.update()
        else:
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            super().mouseReleaseEvent(event)
            return
        polygon, self.lasso = QPolygonF([*self.lasso, event.position()]), []
        self._overlay.update()
        bounds = polygon.boundingRect()
        if max(bounds.width(), bounds.height()) >= PICK_RADIUS_PIXELS:
            self.points_selected.emit(
                [
                    row
                    for row, (x, y) in enumerate(self.get_pixel_positions().tolist())
                    if polygon.containsPoint(QPointF(x, y), Qt.FillRule.WindingFill)
                ]
            )
        elif (row := self._find_row(event.position())) is not None:
            self.point_clicked.emit(row)

    def _find_row(self, position: QPointF) -> int | None:
        distances = np.hypot(*(self.get_pixel_positions() - position.toTuple()).T)
        return int(distances.argmin()) if len(distances) and distances.min() <= PICK_RADIUS_PIXELS else None
