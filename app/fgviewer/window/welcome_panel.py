"""The panel shown at a start without files: how to open data, what G and K are, and the tours."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPen
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from fgviewer import colors
from fgviewer.widgets.controls import (
    CENTER,
    PaintedWidget,
    Painter,
    escape_menu_text,
    escape_tooltip,
    make_plain_label,
    make_tool_button,
)
from fgviewer.widgets.layouts import make_column, make_row, set_panel_layout
from fgviewer.widgets.theme import Theme
from fgviewer.window.documents import DocumentController

MAX_RECENT_PATHS = 5
EXPLANATION = (
    "The network divides a shape into G×G×G cells and keeps the K points nearest to each cell's centre. "
    "Drag the G and K sliders to see the prediction change."
)


class SamplingDiagram(PaintedWidget):
    """A 2D illustration of the sampling: points along a curve, of which each cell keeps K."""

    COLUMNS, ROWS, K = 6, 2, 2

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(78)
        x = np.linspace(0.15, self.COLUMNS - 0.15, 34)
        y = 1 + 0.62 * np.sin(1.15 * x + 0.6) + np.random.default_rng(3).uniform(-0.2, 0.2, len(x))
        self._points = np.column_stack([x, y])
        cells = self._points.astype(int)
        distances = np.linalg.norm(self._points - cells - 0.5, axis=1)
        is_nearer_in_cell = (cells[:, None] == cells).all(axis=2) & (distances < distances[:, None])
        self._is_kept = is_nearer_in_cell.sum(axis=1) < self.K
        self._cells = np.unique(cells, axis=0)

    def draw(self, painter: Painter, theme: Theme) -> None:
        side = min((self.width() - 2) / self.COLUMNS, (self.height() - 2) / self.ROWS)
        painter.translate((self.width() - side * self.COLUMNS) / 2, 1)
        painter.setPen(QPen(QColor(theme.border), 1.2))
        painter.setBrush(QColor(theme.view))
        for column, row in self._cells.tolist():
            painter.drawRect(QRectF(column * side, row * side, side, side))
        painter.setPen(Qt.PenStyle.NoPen)
        for point, is_kept in zip(self._points * side, self._is_kept, strict=True):
            radius = 3.4 if is_kept else 2.2
            painter.setBrush(QColor(colors.KEPT if is_kept else colors.DROPPED))
            painter.drawEllipse(QPointF(*point), radius, radius)


class WelcomePanel(QWidget):
    def __init__(
        self,
        documents: DocumentController,
        prompt_for_model: Callable[[], object],
        tours: Sequence[tuple[str, Callable[[], object]]],
    ) -> None:
        """`tours` holds the text and slot of each button that a feature has added."""
        super().__init__()
        self.open_button = _make_button("Open a shape…", documents.prompt_for_files, "primary")
        self.open_directory_button = _make_button("Open a data set…", documents.prompt_for_directory)
        self.tour_buttons = [_make_button(text, slot) for text, slot in tours]
        hint = make_plain_label("or drop a mesh, a point cloud or a folder on the window", "muted", wrap=True)
        hint.setAlignment(CENTER)
        drop_zone = QFrame()
        drop_zone.setObjectName("dropZone")
        drop_zone.setLayout(
            buttons := make_column(self.open_button, self.open_directory_button, hint, spacing=7)
        )
        buttons.setContentsMargins(14, 14, 14, 12)
        layout = set_panel_layout(
            self,
            make_plain_label("See what a 3D network sees, and why it errs", "title", wrap=True),
            drop_zone,
            _make_button("Use your own network…", prompt_for_model),
            _make_heading("What G and K are"),
            SamplingDiagram(),
            make_plain_label(EXPLANATION, "muted", wrap=True),
            spacing=9,
        )
        if tours:
            layout.addLayout(make_column(_make_heading("New here?"), *self.tour_buttons, spacing=7))
        if recent_paths := documents.recent[:MAX_RECENT_PATHS]:
            links = (make_row(self._make_recent_link(documents, path), None) for path in recent_paths)
            layout.addLayout(make_column(_make_heading("Recent"), *links, spacing=1))
        layout.addStretch(1)

    def _make_recent_link(self, documents: DocumentController, path: Path) -> QWidget:
        name = self.fontMetrics().elidedText(path.name, Qt.TextElideMode.ElideMiddle, 190)
        open_path = partial(documents.open_paths, [path])
        return make_tool_button(escape_menu_text(name), open_path, tooltip=escape_tooltip(str(path)))


def _make_heading(text: str) -> QWidget:
    heading = make_plain_label(text, "heading")
    heading.setContentsMargins(0, 8, 0, 0)
    return heading


def _make_button(text: str, on_click: Callable[[], object], role: str | None = None) -> QPushButton:
    button = QPushButton(escape_menu_text(text))
    button.setProperty("role", role)
    button.setMinimumHeight(28)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: on_click())
    return button
