"""The strip at the top of the window: menus, the layout switcher and the action search."""

from collections.abc import Iterable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QFrame, QMenuBar, QSizePolicy, QToolButton

from fgviewer.widgets import theme
from fgviewer.widgets.controls import make_tool_button
from fgviewer.widgets.layouts import make_row


class HeaderBar(QFrame):
    def __init__(self, menus: QMenuBar, layout_actions: Iterable[QAction], search_action: QAction) -> None:
        super().__init__()
        self.setObjectName("bar")
        self.layout_buttons = [_make_layout_button(action) for action in layout_actions]
        switcher = QFrame()
        switcher.setObjectName("switcher")
        switcher.setLayout(buttons := make_row(*self.layout_buttons, spacing=2))
        buttons.setContentsMargins(2, 2, 2, 2)
        shortcut = search_action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        self.search_button = make_tool_button(f"Search actions   {shortcut}", search_action.trigger, "search")
        self.search_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.search_button.setIconSize(QSize(14, 14))
        menus.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        layout = make_row((make_row(menus, None), 1), switcher, (make_row(None, self.search_button), 1))
        layout.setContentsMargins(2, 2, 6, 3)
        self.setLayout(layout)

    def update_icons(self) -> None:
        self.search_button.setIcon(theme.get_icon("mdi6.magnify"))


def _make_layout_button(action: QAction) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setProperty("role", "segment")
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return button
