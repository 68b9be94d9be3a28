"""The brush, the lasso and the fill tool."""

import math
from typing import ClassVar

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainterPath, QPen, QPolygonF

from fgviewer import colors
from fgviewer.jobs.cache import LruCache
from fgviewer.jobs.coloring import CategoricalScale
from fgviewer.jobs.runner import Job
from fgviewer.labeling.color_mode import EditableShape
from fgviewer.labeling.commands import Label, LabelCommands, SpecialLabel
from fgviewer.labeling.regions import SurfaceGraph, build_surface_graph
from fgviewer.labeling.selection import PointSelector, make_selector
from fgviewer.scene.projection import Pixel
from fgviewer.viewport.tool import ToolEvent, ViewportTool
from fgviewer.viewport.viewport import Viewport
from fgviewer.widgets.controls import Painter
from fgviewer.widgets.theme import Theme
from fgviewer.window.notifier import Notifier

LASSO_STEP_PIXELS = 3
TAG_HEIGHT, TAG_MAX_WIDTH = 18, 160


class LabelTool(ViewportTool):
    """Works from either pane on the shape, and always paints the labels. Ctrl+click picks a point's label."""

    title: ClassVar[str]

    def __init__(self, commands: LabelCommands, viewport: Viewport, notifier: Notifier) -> None:
        self._commands, self._editor, self._viewport = commands, commands.editor, viewport
        self._notifier = notifier
        self._pointer: Pixel | None = None
        self._selector: PointSelector | None = None
        self._stroke_shape: EditableShape | None = None  # as it was at the press; None between strokes

    def on_hover(self, event: ToolEvent | None) -> None:
        self._pointer = event.pixel if event is not None and self._is_on_shape(event) else None
        if self._pointer is not None:
            self._get_selector()  # so that the first frame of a stroke does not wait for it

    def on_press(self, event: ToolEvent) -> None:
        if not self._is_on_shape(event):
            return
        self._pointer = event.pixel
        if not event.modifiers & Qt.KeyboardModifier.ControlModifier:
            self._stroke_shape = self._editor.editable
            self._start_stroke(event.pixel)
        elif (row := self._get_selector().projection.find_nearest(event.pixel)) is not None:
            self._commands.pick_label(row)

    def on_drag(self, event: ToolEvent) -> None:
        if self._validate_stroke():
            self._extend_stroke(event.pixel)
        self._pointer = event.pixel

    def on_release(self, event: ToolEvent) -> None:
        if self._validate_stroke():
            if event.pixel != self._pointer:
                self._extend_stroke(event.pixel)
            self._stroke_shape = None
            self._finish_stroke(event.pixel)

    def on_cancel(self) -> bool:
        if self._stroke_shape is None:
            return False
        self._stroke_shape = None
        self._viewport.clear_preview()
        return True

    def draw_overlay(self, painter: Painter, theme: Theme) -> None:
        if self._pointer is not None and self._stroke_shape is None:
            self._draw_tag(painter, theme, QPointF(*self._pointer) + self._get_tag_offset())

    def _start_stroke(self, pixel: Pixel) -> None:
        pass

    def _extend_stroke(self, pixel: Pixel) -> None:
        pass

    def _finish_stroke(self, pixel: Pixel) -> None:
        raise NotImplementedError

    def _get_tag_offset(self) -> QPointF:
        return QPointF(10, 10)

    def _is_on_shape(self, event: ToolEvent) -> bool:
        editable, results = self._editor.editable, self._viewport.results
        return (
            editable is not None
            and event.pane < len(results)
            and results[event.pane].pane.source == editable.source
        )

    def _validate_stroke(self) -> bool:
        """Return whether a stroke is in progress. A key may have opened another shape, which cancels it."""
        if self._stroke_shape is not None and not self._is_still_shown(self._stroke_shape):
            self.on_cancel()
        return self._stroke_shape is not None

    def _is_still_shown(self, earlier: EditableShape) -> bool:
        current = self._editor.editable
        return current is not None and (current.source, current.mask) == (earlier.source, earlier.mask)

    def _get_selector(self) -> PointSelector:
        projection = self._viewport.project_shape(self._editor.pane_index)
        if self._selector is None or self._selector.projection is not projection:
            self._selector = make_selector(projection)
        return self._selector

    def _preview_rows(self, rows: np.ndarray) -> None:
        editable = self._editor.editable
        assert editable is not None
        changed_rows, labels = self._commands.plan_assignment(editable, rows, self._commands.label)
        if len(changed_rows):
            scale = CategoricalScale(editable.part_labels.part_names, editable.part_colors)
            self._viewport.preview_colors(self._editor.pane_index, changed_rows, scale.map_colors(labels))

    def _paint_rows(self, rows: np.ndarray, label: Label) -> None:
        changed_count = self._commands.paint_rows(self.title, rows, label)
        if not self._commands.part_names:
            self._notifier.show_status("This shape has no parts yet. Add a part first (Shift+P).")
        elif len(rows):
            self._notifier.show_status(f"{self.title}: changed {changed_count:,} of {len(rows):,} points")

    def _get_color(self, theme: Theme) -> str:
        label, editable = self._commands.label, self._editor.editable
        if isinstance(label, str) and editable is not None:
            return editable.part_colors[self._commands.part_names.index(label)]
        return theme.text if label is SpecialLabel.PREDICTED else colors.NO_VALUE

    def _draw_outline(self, painter: Painter, theme: Theme, path: QPainterPath) -> None:
        """The line is dashed when the tool paints through the shape."""
        style = Qt.PenStyle.SolidLine if self._commands.visible_only else Qt.PenStyle.DashLine
        painter.strokePath(path, QPen(QColor(theme.view), 3.5))  # keeps the line visible on its own color
        painter.strokePath(path, QPen(QColor(self._get_color(theme)), 1.8, style))

    def _draw_tag(self, painter: Painter, theme: Theme, position: QPointF) -> None:
        label = self._commands.label
        text = label if isinstance(label, str) else label.value
        width = min(self._viewport.fontMetrics().horizontalAdvance(text) + 28, TAG_MAX_WIDTH)
        box = QRectF(position.x(), position.y(), width, TAG_HEIGHT)
        painter.fill_rounded_rect(box, theme.panel, 4, 0.9)
        painter.fill_rounded_rect(QRectF(box.x() + 5, box.y() + 4, 10, 10), self._get_color(theme))
        painter.draw_text_line(box.adjusted(20, 0, 0, 0), text, theme.text)


class BrushTool(LabelTool):
    title = "Brush"

    def __init__(self, commands: LabelCommands, viewport: Viewport, notifier: Notifier) -> None:
        super().__init__(commands, viewport, notifier)
        self._is_selected = np.zeros(0, bool)
        viewport.refreshed.connect(self._restore_preview)

    def on_wheel(self, steps: float) -> None:
        self._commands.scale_brush(steps)

    def draw_overlay(self, painter: Painter, theme: Theme) -> None:
        if self._pointer is not None:
            path, radius = QPainterPath(), self._commands.brush_radius
            path.addEllipse(QPointF(*self._pointer), radius, radius)
            self._draw_outline(painter, theme, path)
        super().draw_overlay(painter, theme)

    def _get_tag_offset(self) -> QPointF:
        offset = self._commands.brush_radius * math.sqrt(0.5) + 4
        return QPointF(offset, offset)

    def _start_stroke(self, pixel: Pixel) -> None:
        self._is_selected = np.zeros(len(self._get_selector().projection.pixels), bool)
        self._extend_stroke(pixel)

    def _extend_stroke(self, pixel: Pixel) -> None:
        radius, visible_only = self._commands.brush_radius, self._commands.visible_only
        rows = self._get_selector().select_stroke(self._pointer or pixel, pixel, radius, visible_only)
        rows = rows[~self._is_selected[rows]]
        self._is_selected[rows] = True
        self._preview_rows(rows)

    def _finish_stroke(self, pixel: Pixel) -> None:
        self._paint_rows(np.flatnonzero(self._is_selected), self._commands.label)

    def _restore_preview(self) -> None:
        """The result of the previous stroke can arrive during this one, and a result clears the preview."""
        if self._stroke_shape is not None and self._is_still_shown(self._stroke_shape):
            self._preview_rows(np.flatnonzero(self._is_selected))


class LassoTool(LabelTool):
    title = "Lasso"

    def __init__(self, commands: LabelCommands, viewport: Viewport, notifier: Notifier) -> None:
        super().__init__(commands, viewport, notifier)
        self._vertices: list[Pixel] = []

    def draw_overlay(self, painter: Painter, theme: Theme) -> None:
        if self._stroke_shape is not None:
            path, fill = QPainterPath(), QColor(self._get_color(theme))
            path.addPolygon(QPolygonF([QPointF(*vertex) for vertex in self._vertices]))
            path.closeSubpath()
            fill.setAlphaF(0.2)
            painter.fillPath(path, fill)
            self._draw_outline(painter, theme, path)
        super().draw_overlay(painter, theme)

    def _start_stroke(self, pixel: Pixel) -> None:
        self._vertices = [pixel]

    def _extend_stroke(self, pixel: Pixel) -> None:
        if math.dist(pixel, self._vertices[-1]) >= LASSO_STEP_PIXELS:
            self._vertices.append(pixel)

    def _finish_stroke(self, pixel: Pixel) -> None:
        rows = self._get_selector().select_polygon(np.array(self._vertices), self._commands.visible_only)
        self._preview_rows(rows)
        self._paint_rows(rows, self._commands.label)


class FillTool(LabelTool):
    """Paints the connected region that has the clicked point's label. A slice bounds the region."""

    title = "Fill"

    def __init__(self, commands: LabelCommands, viewport: Viewport, notifier: Notifier) -> None:
        super().__init__(commands, viewport, notifier)
        self._graphs: LruCache[SurfaceGraph] = LruCache(2, 0, lambda graph: 0)

    def _finish_stroke(self, pixel: Pixel) -> None:
        editable, projection = self._editor.editable, self._get_selector().projection
        if editable is None or (seed_row := projection.find_nearest(pixel)) is None:
            return
        shape, labels = self._viewport.results[self._editor.pane_index].shape, editable.shown_labels
        label = self._commands.label  # the user may choose another while the job runs

        def find_region(job: Job) -> np.ndarray:
            key = editable.source, editable.file_stamp, editable.mask
            graph = self._graphs.get(key, lambda: build_surface_graph(shape))
            is_allowed = (labels == labels[seed_row]) & projection.unclipped
            return graph.find_region(seed_row, is_allowed)

        def paint_region(rows: np.ndarray) -> None:
            if self._is_still_shown(editable):
                self._paint_rows(rows, label)

        self._editor.session.jobs.start("Filling", find_region, paint_region)
