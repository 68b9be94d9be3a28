"""A popup that finds a menu action by name and triggers it."""

from collections.abc import Iterable

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QColor, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QDialog, QHeaderView, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from fgviewer.widgets import theme
from fgviewer.widgets.controls import RIGHT
from fgviewer.widgets.layouts import make_column

ROW_STEPS: dict[int, int] = {
    Qt.Key.Key_Up: -1,
    Qt.Key.Key_Down: 1,
    Qt.Key.Key_PageUp: -10,
    Qt.Key.Key_PageDown: 10,
}


def get_action_name(action: QAction) -> str:
    return action.text().replace("&&", "&").rstrip("…")


def format_shortcut(action: QAction) -> str:
    return action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)


def rank_actions(actions: Iterable[tuple[str, QAction]], query: str) -> list[tuple[str, QAction]]:
    """Return the (menu path, action) pairs that contain every word of `query`, best match first."""
    words = _normalize(query).split()

    def get_rank(entry: tuple[str, QAction]) -> tuple[bool, bool, bool]:
        name = _normalize(get_action_name(entry[1]))
        is_in_name = all(word in name for word in words)
        return not entry[1].isEnabled(), not name.startswith(" ".join(words)), not is_in_name

    matches = [
        (path, action)
        for path, action in actions
        if all(word in _normalize(f"{path} {get_action_name(action)}") for word in words)
    ]
    return sorted(matches, key=get_rank)


def _normalize(text: str) -> str:
    return text.casefold().replace("colour", "color")


class ActionSearchDialog(QDialog):
    def __init__(self, parent: QWidget, actions: list[tuple[str, QAction]]) -> None:
        super().__init__(parent, Qt.WindowType.Popup)
        self.setObjectName("popup")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._actions = actions
        self.matches: list[QAction] = []
        self.query = QLineEdit(placeholderText="Type the name of an action")
        self.results = QTreeWidget(columnCount=3)
        self.results.setHeaderHidden(True)
        self.results.setRootIsDecorated(False)
        self.results.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.results.header().setStretchLastSection(False)
        self.results.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.results.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.setLayout(layout := make_column(self.query, self.results, spacing=8))
        layout.setContentsMargins(10, 10, 10, 10)
        self.query.textChanged.connect(self._update_results)
        self.query.returnPressed.connect(self._trigger_current)
        self.results.clicked.connect(self._trigger_current)
        self._update_results("")
        self.resize(560, 360)
        self.move(parent.mapToGlobal(QPoint((parent.width() - self.width()) // 2, 44)))
        self.query.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ROW_STEPS:
            row = min(
                max(self.results.currentIndex().row() + ROW_STEPS[event.key()], 0), len(self.matches) - 1
            )
            self.results.setCurrentIndex(self.results.model().index(row, 0))
        else:
            super().keyPressEvent(event)

    def _update_results(self, query: str) -> None:
        ranked, muted = rank_actions(self._actions, query), QColor(theme.get_theme().muted)
        self.matches = [action for _, action in ranked]
        self.results.clear()
        for path, action in ranked:
            name = get_action_name(action) + "  ✓" * action.isChecked()
            item = QTreeWidgetItem(self.results, [name, path.replace("/", " > "), format_shortcut(action)])
            item.setDisabled(not action.isEnabled())
            item.setForeground(1, muted)
            item.setTextAlignment(2, RIGHT)
        if not ranked:
            QTreeWidgetItem(self.results, ["No action matches."]).setDisabled(True)
        self.results.setCurrentIndex(self.results.model().index(0, 0))

    def _trigger_current(self) -> None:
        row = self.results.currentIndex().row()
        if 0 <= row < len(self.matches) and self.matches[row].isEnabled():
            self.accept()
            self.matches[row].trigger()
