"""A line plot with a legend and clickable markers."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import pyqtgraph as pg
from numpy.typing import ArrayLike
from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtGui import QMouseEvent

from fgviewer.widgets.plot_view import PICK_RADIUS_PIXELS, PlotView, make_plot_font

EXPORT_SIZE = QSize(520, 380)
MIN_TICK_SPACING_PIXELS = {"left": 26, "bottom": 44}
Range = tuple[float, float] | None


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    x: ArrayLike
    y: ArrayLike
    color: str
    width: float = 2.0
    dashed: bool = False
    markers: bool = False  # only markers are clickable
    in_legend: bool = True


class _Axis(pg.AxisItem):
    """One level of ticks at round values."""

    def __init__(self, orientation: str, percent: bool = False, integer: bool = False) -> None:
        super().__init__(orientation)
        self._percent, self._integer = percent, integer
        self.enableAutoSIPrefix(False)
        self.setStyle(
            tickFont=make_plot_font(10), tickLength=0, tickTextOffset=4, hideOverlappingLabels=False
        )

    def tickSpacing(self, minimum: float, maximum: float, size: float) -> list[tuple[float, float]]:
        min_step = abs(maximum - minimum) * MIN_TICK_SPACING_PIXELS[self.orientation] / max(size, 1)
        if min_step == 0:
            return []
        magnitude = 10.0 ** np.floor(np.log10(min_step))
        step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= min_step)
        return [(ceil(step) if self._integer else step, 0)]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [self.format_value(value) for value in values]

    def format_value(self, value: float) -> str:
        return f"{round(100 * value, 2) + 0:g}%" if self._percent else f"{round(value, 10) + 0:g}"


class LinePlot(PlotView):
    """With `percent_y`, y values are fractions. Titles, labels and series names are plain text."""

    point_clicked = Signal(int, int)  # series index, point index

    def __init__(
        self,
        title: str,
        x_label: str = "",
        y_label: str = "",
        *,
        percent_y: bool = False,
        integer_x: bool = False,
    ) -> None:
        super().__init__(title or y_label, pg.ViewBox(enableMouse=False, enableMenu=False), EXPORT_SIZE)
        self.title, self.series = title, list[Series]()
        self._labels = {"bottom": x_label, "left": y_label}
        self._axis_options = {"percent_y": percent_y, "integer_x": integer_x}
        self._ranges: tuple[Range, Range] = (None, None)
        self._marked_point: tuple[int, int] | None = None
        self._axes = {"left": _Axis("left", percent=percent_y), "bottom": _Axis("bottom", integer=integer_x)}
        self.plot_item.setAxisItems(self._axes)
        self.plot_item.layout.setContentsMargins(2, 6, 14, 2)
        self._legend = pg.LegendItem(horSpacing=4, verSpacing=-8)
        self._legend.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        self.plot_item.layout.addItem(self._legend, 4, 1, Qt.AlignmentFlag.AlignHCenter)
        self.rebuild()

    def set_series(self, series: Sequence[Series]) -> None:
        """Replace the lines. Later ones are drawn on top."""
        self.series = list(series)
        self.rebuild()

    def set_title(self, title: str) -> None:
        self.title = title
        self.rebuild()

    def set_ranges(self, x: Range = None, y: Range = None) -> None:
        """Fix each axis to (minimum, maximum); None fits it to the data."""
        self._ranges = (x, y)
        self._apply_ranges()

    def set_marked_point(self, point: tuple[int, int] | None) -> None:
        """Draw a ring around (series index, point index)."""
        if point != self._marked_point:
            self._marked_point = point
            self.rebuild()

    def get_point_position(self, series_index: int, point_index: int) -> QPoint:
        """Return the point's position in `viewport()` coordinates."""
        return self.map_to_viewport(*self._get_point(series_index, point_index))

    def rebuild(self) -> None:
        super().rebuild()
        theme = self.theme
        self.plot_item.clear()
        self._legend.clear()
        title = html.escape(self.title) if self.title else None
        self.plot_item.setTitle(title, color=theme.text, size="9pt", bold=True)
        self.plot_item.titleLabel.setMinimumWidth(0)
        for side, axis in self._axes.items():
            axis.setPen(theme.border)
            axis.setTextPen(theme.muted)
            axis.setGrid(150)
            axis.setZValue(-1000)
            if self._labels[side]:
                axis.setLabel(html.escape(self._labels[side]), **{"color": theme.muted, "font-size": "11px"})
        for series in self.series:
            style = Qt.PenStyle.DashLine if series.dashed else Qt.PenStyle.SolidLine
            x, y = np.asarray(series.x, float), np.asarray(series.y, float)
            pen = pg.mkPen(series.color, width=series.width, style=style)
            item = pg.PlotCurveItem(x, y, pen=pen, connect="finite", antialias=True)
            self.plot_item.addItem(item)
            if series.markers or len(x) == 1:
                is_finite = np.isfinite(y)
                markers = pg.ScatterPlotItem(x[is_finite], y[is_finite], size=7, brush=series.color, pen=None)
                self.plot_item.addItem(markers)
            if series.in_legend:
                self._legend.addItem(item, html.escape(series.name))
        for sample, label in self._legend.items:
            sample.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
            sample.mouseClickEvent = lambda event: None  # by default a click hides the series
            label.setText(label.text, color=theme.text, size="8pt")
        self._legend.setColumnCount(min(max(len(self._legend.items), 1), max(self.width() // 130, 1)))
        self._legend.setVisible(bool(self._legend.items))
        if self._marked_point in self._list_clickable_points():
            ring_position = self._get_point(*self._marked_point)
            ring_pen = pg.mkPen(theme.text, width=2)
            self.plot_item.addItem(pg.ScatterPlotItem(pos=[ring_position], size=14, pen=ring_pen, brush=None))
        self._apply_ranges()

    def create_export_copy(self) -> LinePlot:
        copy = LinePlot(self.title, self._labels["bottom"], self._labels["left"], **self._axis_options)
        copy.series, copy._ranges = self.series, self._ranges
        return copy

    def get_tooltip(self, position: QPoint) -> str:
        if (point := self._find_point(position)) is None:
            return ""
        x, y = self._get_point(*point)
        return (
            f"{self.series[point[0]].name}: {self._axes['left'].format_value(y)} "
            f"at {self._labels['bottom']} {self._axes['bottom'].format_value(x)}"
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (
            point := self._find_point(event.position().toPoint())
        ):
            self.point_clicked.emit(*point)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def _apply_ranges(self) -> None:
        for axis, keyword, value_range in zip("xy", ("xRange", "yRange"), self._ranges, strict=True):
            if value_range is None:
                self.view_box.enableAutoRange(axis)
            else:
                self.view_box.setRange(**{keyword: value_range}, padding=0.03)

    def _get_point(self, series_index: int, point_index: int) -> tuple[float, float]:
        series = self.series[series_index]
        return float(np.asarray(series.x)[point_index]), float(np.asarray(series.y)[point_index])

    def _list_clickable_points(self) -> list[tuple[int, int]]:
        return [
            (series_index, int(point_index))
            for series_index, series in enumerate(self.series)
            if series.markers
            for point_index in np.flatnonzero(np.isfinite(np.asarray(series.y, float)))
        ]

    def _find_point(self, position: QPoint) -> tuple[int, int] | None:
        """Return the nearest marker within `PICK_RADIUS_PIXELS`; of coincident markers, the topmost."""
        distances = {
            point: np.hypot(*(self.get_point_position(*point) - position).toTuple())
            for point in reversed(self._list_clickable_points())
        }
        nearest = min(distances, key=distances.__getitem__, default=None)
        return nearest if nearest is not None and distances[nearest] <= PICK_RADIUS_PIXELS else None
