"""The picked cell: its K slots, which of them are repeats, and the points that it dropped."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor

from fgviewer import colors
from fgviewer.jobs.coloring import CategoricalScale
from fgviewer.jobs.result import PaneResult
from fgviewer.panels.result_panel import ResultPanel
from fgviewer.session import Session
from fgviewer.state.view import ViewState
from fgviewer.widgets.controls import LEFT, RIGHT, PaintedWidget, Painter, make_plain_label, set_optional_text
from fgviewer.widgets.layouts import set_panel_layout
from fgviewer.widgets.theme import Theme

ROW_HEIGHT = 18
MAX_LISTED_POINTS = 40
COLUMNS = (("slot", 0.0, 0.25), ("row", 0.25, 0.49), ("x", 0.49, 0.66), ("y", 0.66, 0.83), ("z", 0.83, 1.0))


@dataclass(frozen=True)
class Entry:
    kind: str  # "kept", "repeat" or "dropped"
    texts: tuple[str, ...]


def list_cell_entries(result: PaneResult, cell: int) -> list[Entry]:
    """The K slots in order, then dropped points by distance from the center. Without a grid, all points."""
    grid, shape = result.grid, result.shape
    point_count, center = int(grid.counts[cell]), result.cell_centers[cell]
    points = np.flatnonzero(grid.point_cells == cell)
    points = points[np.argsort(np.square(grid.points[points] - center).sum(axis=1), kind="stable")]

    def make_entry(kind: str, name: str, point: int) -> Entry:
        row = result.prepared.rows[point]
        if shape.faces is None and shape.rows is not None:
            row = shape.rows[row]
        offsets = (f"{offset:+z.2f}" for offset in (grid.points[point] - center) * grid.size)
        return Entry(kind, (name, str(row), *offsets))

    if not result.uses_grid:
        return [
            make_entry("kept", f"{index + 1}", point)
            for index, point in enumerate(points[:MAX_LISTED_POINTS])
        ]
    slots = [
        make_entry("kept", f"{slot + 1}", point)
        if slot < point_count
        else make_entry("repeat", f"{slot + 1} = {slot % point_count + 1}", point)
        for slot, point in enumerate(grid.kept[cell])
    ]
    dropped = points[~grid.kept_mask[points]][:MAX_LISTED_POINTS]
    return slots + [make_entry("dropped", "dropped", point) for point in dropped]


def describe_cell_points(result: PaneResult, cell: int) -> str:
    point_count, k = int(result.grid.counts[cell]), result.grid.k
    total = f"{point_count:,} point{'s' * (point_count > 1)}"
    if not result.uses_grid:
        return f"{total}, all given to the network"
    remainder = (
        f"{point_count - k:,} dropped" if point_count > k else f"{k - point_count} of {k} slots repeat"
    )
    return f"{total}: {min(point_count, k)} kept, {remainder}"


def describe_cell_value(result: PaneResult, cell: int) -> str:
    """The cell's part, and its value in the color mode."""
    texts, coloring, segmentation = [], result.coloring, result.segmentation
    if segmentation is not None and (part := segmentation.cell_labels[cell]) >= 0:
        texts.append(f"Part: {segmentation.names[part]}")
    if (
        coloring
        and coloring.scale
        and coloring.cells is not None
        and coloring.points is None
        and not coloring.grid
    ):
        value = coloring.cells[cell]
        if not isinstance(coloring.scale, CategoricalScale):
            texts.append(f"{coloring.title}: {value:.3g}")
        elif 0 <= value < len(coloring.scale.names):
            texts.append(coloring.scale.names[value].capitalize())
    return " · ".join(texts)


class SlotTable(PaintedWidget):
    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self.row_heading = "row"
        self.setToolTip(
            "The point's row in the file, or the face it was sampled on, counted from 0,\n"
            "and its offset from the cell's centre in cell widths. A hollow dot is a repeat."
        )

    def draw(self, painter: Painter, theme: Theme) -> None:
        header = Entry("", tuple(self.row_heading if name == "row" else name for name, _, _ in COLUMNS))
        width, visible_box = self.width(), self.visibleRegion().boundingRect()
        for index, entry in enumerate([header, *self.entries]):
            top = index * ROW_HEIGHT
            if not visible_box.top() - ROW_HEIGHT <= top <= visible_box.bottom():
                continue
            if entry.kind:
                color = QColor(colors.DROPPED if entry.kind == "dropped" else colors.KEPT)
                painter.setPen(color)
                painter.setBrush(Qt.BrushStyle.NoBrush if entry.kind == "repeat" else color)
                painter.drawEllipse(QPointF(5, top + ROW_HEIGHT / 2), 3.5, 3.5)
            text_color = theme.text if entry.kind in ("kept", "dropped") else theme.muted
            for text, (_, start, end) in zip(entry.texts, COLUMNS, strict=True):
                box = QRectF(start * width or 15, top, (end - start) * width, ROW_HEIGHT)
                painter.draw_text_line(box, text, text_color, RIGHT if start else LEFT, 11)


class CellPanel(ResultPanel):
    """The window shows this panel only while a cell is picked."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.heading = make_plain_label(role="heading")
        self.summary = make_plain_label(role="muted", wrap=True)
        self.table = SlotTable()
        set_panel_layout(self, self.heading, self.summary, (self.table, 1), spacing=3)

    def refresh(self, result: PaneResult | None, state: ViewState) -> None:
        cell = None if result is None else result.find_cell(state.cell)
        if result is None or cell is None:
            self.heading.hide()
            set_optional_text(self.summary, "No occupied cell is picked. Click one in the view.")
            self.table.entries = []
        else:
            set_optional_text(self.heading, "Cell {}, {}, {}".format(*result.grid.cells[cell]))
            lines = describe_cell_points(result, cell), describe_cell_value(result, cell)
            set_optional_text(self.summary, "\n".join(filter(None, lines)))
            self.table.entries = list_cell_entries(result, cell)
            self.table.row_heading = "row" if result.shape.faces is None else "face"
        self.table.setVisible(bool(self.table.entries))
        self.table.setMinimumHeight(ROW_HEIGHT * (len(self.table.entries) + 1))
        self.table.update()
