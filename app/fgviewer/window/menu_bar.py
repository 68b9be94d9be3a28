"""A menu bar that features populate by path, such as "File/Export"."""

from collections.abc import Callable
from typing import Any

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget

TOP_LEVEL_MENUS = ("File", "Edit", "View", "Labels", "Scan", "Data set", "Model", "Help")

type Shortcut = str | QKeySequence.StandardKey | None


class MenuBar(QMenuBar):
    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self._menus: dict[str, QMenu] = {}
        self.entries: list[QAction] = []
        for title in TOP_LEVEL_MENUS:
            self.get_menu(title).menuAction().setVisible(False)

    def get_menu(self, path: str) -> QMenu:
        """Return the menu at `path`, creating it and its parents if necessary."""
        if path not in self._menus:
            parent, _, title = path.rpartition("/")
            self._menus[path] = QMenu(title, self)
            (self.get_menu(parent) if parent else self).addMenu(self._menus[path])
        self._menus[path].menuAction().setVisible(True)
        return self._menus[path]

    def add_action(
        self,
        path: str,
        text: str,
        slot: Callable[..., Any],
        shortcut: Shortcut = None,
        checkable: bool = False,
    ) -> QAction:
        """Append an action to the menu at `path`. Only a `checkable` action passes its state to `slot`."""
        action = QAction(text, self._window, checkable=checkable)
        if shortcut is not None:
            action.setShortcut(QKeySequence(shortcut))
        action.triggered.connect(slot if checkable else lambda: slot())
        self.get_menu(path).addAction(action)
        self.entries.append(action)
        return action

    def add_separator(self, path: str) -> None:
        self.get_menu(path).addSeparator()

    def find_action(self, text: str) -> QAction:
        """Return the action with `text`, ignoring a trailing ellipsis. Raises KeyError if there is none."""
        for action in self.entries:
            if action.text().rstrip(".…") == text.rstrip(".…"):
                return action
        raise KeyError(text)

    def list_actions(self) -> list[tuple[str, QAction]]:
        """Return every action with its menu path, including those of menus that are populated on demand."""
        found: list[tuple[str, QAction]] = []
        for top_level in [path for path in self._menus if "/" not in path]:
            for path, menu in list(self._menus.items()):
                if path.partition("/")[0] == top_level:
                    menu.aboutToShow.emit()
                    menu.aboutToHide.emit()
                    submenus = {other.menuAction() for other in self._menus.values()}
                    actions = (action for action in menu.actions() if action not in submenus)
                    found += [(path, action) for action in actions if action.text() and action.isVisible()]
        return found
