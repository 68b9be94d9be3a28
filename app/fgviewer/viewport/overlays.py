"""What is drawn over the 3D view: each pane's caption and legend, and the axes."""

import re

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPen
from PySide6.QtWidgets import QWidget

from fgcore.names import normalize_name
from fgviewer import colors
from fgviewer.jobs.coloring import CategoricalScale, Ramp
from fgviewer.jobs.result import PaneResult
from fgviewer.panels.prediction_panel import format_probability
from fgviewer.state.models import get_model_title
from fgviewer.widgets.controls import CENTER, LEFT, RIGHT, PaintedWidget, Painter, measure_text
from fgviewer.widgets.swatches import NAME_INDENT, ROW_HEIGHT, Swatch, Swatches
from fgviewer.widgets.theme import Theme

MARGIN = 12
SEPARATOR = " · "
CAPTION_SIZE = QSize(720, 130)
LINE_HEIGHT = 17
MAX_LEGEND_ROWS, MAX_LEGEND_WIDTH = 12, 320
RAMP_BAR_HEIGHT, RAMP_LINE_HEIGHT = 13, 15
AXIS_COLOR = "#7c8698"


def format_settings(result: PaneResult) -> str:
    grid, prepared, settings, pane = result.grid, result.prepared, result.settings, result.pane
    model = pane.model if result.part_prediction in (None, result.prediction) else pane.parts_model
    fields = [get_model_title(model)]
    if not len(grid.points):  # only the shape is drawn so far
        return fields[0]
    if result.uses_grid:
        fields += [f"G {grid.size}", f"K {grid.k}"]
    fields += [f"N {len(grid.points):,}", f"{prepared.up.upper().replace('-', '−')} up"]
    if round(result.tilt):
        fields.append(f"levelled {result.tilt:.0f}°")
    if round(prepared.heading):
        fields.append(f"turned {prepared.heading:.0f}°")
    if prepared.strays:
        fields.append(f"{prepared.strays:,} outlier{'s' * (prepared.strays > 1)} removed")
    if settings.sampler and settings.sampler != "nearest":
        fields.append(settings.sampler)
    if pane.erased:
        fields.append("cells erased")
    if result.disabled_branches:
        fields.append(f"without {', '.join(result.disabled_branches)}")
    if settings.seed:
        fields.append(f"seed {settings.seed}")
    return SEPARATOR.join(fields)


def format_corruption(result: PaneResult) -> str:
    if (corruption := result.pane.corruption) is None or not corruption.severity:
        return ""
    from fgcore.analysis.corruptions import CORRUPTIONS

    return f"Corrupted: {CORRUPTIONS[corruption.name]}, severity {corruption.severity}"


def format_ramp_labels(ramp: Ramp) -> list[tuple[str, str, str]]:
    """Return the lines under a ramp's bar, each with a left, middle and right text."""
    labels = ramp.low_label, ramp.high_label
    if all(re.fullmatch(r"[-+−<>≤≥]?\d[\d.,]*\s?%?", label) for label in labels):
        return [(labels[0], ramp.unit, labels[1])]
    is_signed = ramp.diverging and ramp.low == -ramp.high
    low, high = (_format_number(limit, is_signed) for limit in (ramp.low, ramp.high))
    numbers = (low, f"{_format_number((ramp.low + ramp.high) / 2, False)} {ramp.unit}".strip(), high)
    return [numbers, (labels[0], "", labels[1])] if any(labels) else [numbers]


def _format_number(value: float, is_signed: bool) -> str:
    sign = "+" if is_signed else ""
    return format(
        value, f"{sign}z,.0f" if abs(value) >= 100 else f"{sign}z.2g" if abs(value) < 1 else f"{sign}z.3g"
    ).replace("-", "−")


class Caption(PaintedWidget):
    """The shape's name, the prediction and the settings."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent=parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.title = self.prediction = self.settings = self.note = self.problem = ""
        self.is_stale = self.is_active = False

    def show_result(self, result: PaneResult, loading_message: str) -> None:
        source, prediction = result.pane.source, result.part_prediction or result.prediction
        assert source is not None
        self.title, self.settings = source.title, format_settings(result)
        if result.is_split_into_objects:
            self.prediction = "several objects: click one"
        elif prediction is not None:
            label = prediction.label
            text = (
                f"{label} {format_probability(prediction.probabilities[label])}" if label else "none of these"
            )
            if source.truth:
                is_right = label is not None and normalize_name(label) == normalize_name(source.truth)
                text = f"{text} ✓" if is_right else f"{source.truth} → {text}"
            self.prediction = text
        else:
            self.prediction = "" if result.model_error else loading_message
        self.note = SEPARATOR.join(
            filter(None, ("Synthetic sample" * source.synthetic, result.render_data.note))
        )
        self.problem = "\n".join(filter(None, (format_corruption(result), result.color_problem)))
        self.update()

    def draw(self, painter: Painter, theme: Theme) -> None:
        width, measure = self.width(), self.fontMetrics().horizontalAdvance
        prediction = "updating…" if self.is_stale else self.prediction
        title_color, color = (
            theme.accent if self.is_active else theme.text,
            theme.warning if self.is_stale else theme.text,
        )
        title_width = painter.draw_text_line(QRectF(0, 0, width, 20), self.title, title_color, LEFT, 13, True)
        if title_width + 10 + measure(prediction) <= width:
            painter.draw_text_line(
                QRectF(title_width + 10, 0, width - title_width - 10, 20), prediction, color
            )
            top = 20
        else:
            painter.draw_text_line(QRectF(0, 20, width, LINE_HEIGHT), prediction, color)
            top = 20 + LINE_HEIGHT
        for line in (*self._wrap_fields(self.settings), *self._wrap_fields(self.note)):
            painter.draw_text_line(QRectF(0, top, width, LINE_HEIGHT), line, theme.muted, LEFT, 11)
            top += LINE_HEIGHT
        painter.setPen(QColor(theme.warning))
        painter.drawText(
            QRectF(0, top + 2, width, self.height() - top), Qt.TextFlag.TextWordWrap, self.problem
        )

    def _wrap_fields(self, text: str) -> list[str]:
        """Break `text` into lines that fit the caption's width, between its fields."""
        lines: list[str] = []
        for field in filter(None, text.split(SEPARATOR)):
            if lines and measure_text(joined := lines[-1] + SEPARATOR + field, 11) <= self.width():
                lines[-1] = joined
            else:
                lines.append(field)
        return lines


class Legend(Swatches):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.margin = 8
        self.ramp: Ramp | None = None

    def show_result(self, result: PaneResult, layers: frozenset[str]) -> None:
        """`layers` are those drawn: the legend of the sampling lists no others."""
        coloring = result.coloring
        scale = coloring and coloring.scale
        rows = _list_sampling_rows(result, layers) if coloring is None else [Swatch(None, coloring.title)]
        if coloring is not None and coloring.note:
            rows.append(Swatch(None, coloring.note))
        if isinstance(scale, CategoricalScale):
            for index, name in enumerate(scale.names[:MAX_LEGEND_ROWS]):
                notes = (scale.notes[index],) if scale.notes else ()
                rows.append(Swatch(scale.get_color(index), name, notes, index))
            if len(scale.names) > MAX_LEGEND_ROWS:
                rows.append(Swatch(None, f"and {len(scale.names) - MAX_LEGEND_ROWS} more"))
        if (ramp := scale if isinstance(scale, Ramp) else None) != self.ramp:
            self.ramp = ramp
            self.update()
        self.show_rows(rows, result.get_isolated_category(coloring))
        self.setVisible(bool(rows))

    def draw(self, painter: Painter, theme: Theme) -> None:
        painter.fill_rounded_rect(self.rect(), theme.border, 7)
        painter.fill_rounded_rect(self.rect().adjusted(1, 1, -1, -1), theme.panel, 6)
        super().draw(painter, theme)
        if self.ramp is None:
            return
        box = self.get_row_rect(len(self.rows))
        bar = QImage(self.ramp.table.data, 256, 1, QImage.Format.Format_RGB888)
        painter.drawImage(QRectF(box.x(), box.y() + 2, box.width(), 9), bar)
        for index, (left, middle, right) in enumerate(format_ramp_labels(self.ramp)):
            top = box.y() + RAMP_BAR_HEIGHT + index * RAMP_LINE_HEIGHT
            half = QRectF(box.x(), top, box.width() / 2, RAMP_LINE_HEIGHT)
            painter.draw_text_line(half, left, theme.text, LEFT, 11)
            painter.draw_text_line(half.translated(half.width(), 0), right, theme.text, RIGHT, 11)
            painter.draw_text_line(half.translated(half.width() / 2, 0), middle, theme.muted, CENTER, 11)

    def fit_contents(self, max_width: int) -> None:
        measure = self.fontMetrics().horizontalAdvance
        self.column_width = max((measure(text) + 14 for row in self.rows for text in row.columns), default=0)
        widths = [
            NAME_INDENT * bool(row.color) + measure(row.name) + 4 + self.column_width * len(row.columns)
            for row in self.rows
        ]
        width, height = max([*widths, 180 if self.ramp else 100]), len(self.rows) * ROW_HEIGHT
        if self.ramp is not None:
            height += RAMP_BAR_HEIGHT + RAMP_LINE_HEIGHT * len(format_ramp_labels(self.ramp))
        self.resize(min(width + 2 * self.margin, max_width), height + 2 * self.margin)


def _list_sampling_rows(result: PaneResult, layers: frozenset[str]) -> list[Swatch]:
    grid = result.grid
    rows: list[Swatch] = []
    input_count = int(grid.counts.sum())
    kept_count = int(np.minimum(grid.counts, grid.k).sum()) if result.uses_grid else input_count
    if not input_count:
        return rows
    if "solid" in layers:
        rows.append(Swatch(colors.CELL, "cells", (f"{len(grid.cells):,}",)))
    if "kept" in layers:
        rows.append(Swatch(colors.KEPT, "kept" if result.uses_grid else "input", (f"{kept_count:,}",)))
    if "dropped" in layers and result.uses_grid:
        rows.append(Swatch(colors.DROPPED, "dropped", (f"{input_count - kept_count:,}",)))
    unused_count = len(result.shape.points) - input_count
    if rows and "shape" in layers and result.shape.faces is None and unused_count > 0:
        rows.append(Swatch(colors.NO_VALUE, "not input", (f"{unused_count:,}",)))
    return rows


class Axes(PaintedWidget):
    """The file's axes. They are gray, because red, green and blue have other meanings in the view."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent=parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.resize(68, 68)
        self._directions = np.eye(3)

    def set_directions(self, directions: np.ndarray) -> None:
        """The columns of the (3, 3) `directions` are the file's x, y and z in camera space."""
        if np.abs(directions - self._directions).max() > 1e-3:
            self._directions = directions
            self.update()

    def draw(self, painter: Painter, theme: Theme) -> None:
        center = QPointF(self.width() / 2, self.height() / 2)
        for axis in np.argsort(self._directions[2]):
            tip = center + QPointF(self._directions[0, axis], -self._directions[1, axis]) * 25
            painter.setPen(QPen(QColor(AXIS_COLOR), 1.4))
            painter.drawLine(QLineF(center, tip))
            label_box = QRectF(tip.x() - 7, tip.y() - 7, 14, 14)
            painter.fill_rounded_rect(label_box, AXIS_COLOR, 7)
            painter.draw_text_line(label_box, "XYZ"[axis], "#ffffff", CENTER, 9, True)
