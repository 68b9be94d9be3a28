"""The Help menu's dialogs."""

from collections.abc import Iterable
from importlib.metadata import version

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDialog, QGridLayout, QMessageBox, QWidget

from fgviewer.jobs.result import PaneResult
from fgviewer.widgets.controls import RIGHT, escape_tooltip, make_plain_label
from fgviewer.widgets.layouts import make_column, make_row
from fgviewer.window.action_search import format_shortcut, get_action_name

MOUSE_BINDINGS = [
    ("Drag", "Orbit"),
    ("Right-drag", "Pan"),
    ("Wheel", "Zoom"),
    ("Click", "Pick a cell or a pane"),
    ("Double-click", "Orbit around that point"),
]
MAX_ROWS_PER_COLUMN = 30


def show_shortcuts(parent: QWidget, actions: Iterable[tuple[str, QAction]]) -> None:
    """Show the mouse bindings, and the shortcuts of the (menu path, action) pairs grouped by menu."""
    groups = {"Mouse": MOUSE_BINDINGS}
    for path, action in actions:
        if shortcut := format_shortcut(action):
            title = path.rpartition("/")[2]
            groups.setdefault(title, []).append((shortcut, get_action_name(action)))
    tables: list[QGridLayout] = []
    for title, bindings in groups.items():
        if not tables or tables[-1].rowCount() + len(bindings) >= MAX_ROWS_PER_COLUMN:
            tables.append(QGridLayout())
        _append_group(tables[-1], title, bindings)
    dialog = QDialog(parent)
    dialog.setWindowTitle("Keys and mouse")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setLayout(layout := make_row(*(make_column(table, None) for table in tables), spacing=32))
    layout.setContentsMargins(24, 8, 24, 20)
    dialog.show()


def _append_group(table: QGridLayout, title: str, bindings: list[tuple[str, str]]) -> None:
    heading = make_plain_label(title, "heading")
    heading.setContentsMargins(0, 10, 0, 2)
    table.setHorizontalSpacing(16)
    table.addWidget(heading, table.rowCount(), 0, 1, 2)
    for row, (shortcut, name) in enumerate(bindings, start=table.rowCount()):
        table.addWidget(make_plain_label(name), row, 0)
        table.addWidget(make_plain_label(shortcut, "key"), row, 1, RIGHT)


def show_about(parent: QWidget, result: PaneResult | None) -> None:
    text = f"<h3>fgviewer {version('fgviewer')}</h3><p>See what a 3D shape network sees, and why it errs.</p>"
    if result is not None and result.info.command:
        text += escape_tooltip(f"The model in use was made by:\n{result.info.command}\n\n{result.info.terms}")
    QMessageBox.about(parent, "About fgviewer", text)
