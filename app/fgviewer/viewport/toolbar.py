"""The toolbar above the 3D view: layers, the color mode and tools."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QFrame, QLayout, QToolButton

from fgviewer.session import Session
from fgviewer.widgets import theme
from fgviewer.widgets.controls import ValueComboBox, make_plain_label
from fgviewer.widgets.layouts import make_row

MIN_WIDTH = 416
_BOTH, _TEXT, _ICON = (
    Qt.ToolButtonStyle.ToolButtonTextBesideIcon,
    Qt.ToolButtonStyle.ToolButtonTextOnly,
    Qt.ToolButtonStyle.ToolButtonIconOnly,
)
# The styles of the layer buttons and of the others, widest first.
BUTTON_STYLES = ((_BOTH, _BOTH), (_TEXT, _BOTH), (_TEXT, _ICON), (_ICON, _ICON))


class ToolbarButton(NamedTuple):
    action: QAction
    text: str
    icon_name: str


class ViewToolbar(QFrame):
    def __init__(
        self,
        session: Session,
        layers: Sequence[ToolbarButton],
        parts: ToolbarButton,
        tools: Sequence[ToolbarButton],
    ) -> None:
        super().__init__()
        self.setObjectName("bar")
        self._session, self._definitions = session, (*layers, parts, *tools)
        self.buttons = {button.action: self._make_button(button) for button in self._definitions}
        self._layer_buttons = [self.buttons[button.action] for button in layers]
        self.color_mode = ValueComboBox("Colour by", session.set_color)
        self.color_mode.setMinimumWidth(80)
        self.color_mode.setMaximumWidth(160)
        self.color_mode.setMinimumContentsLength(15)
        self.color_mode.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._color_label = make_plain_label("  Colour ", "muted")
        middle = (None, self._color_label, self.color_mode, self.buttons[parts.action], None)
        tool_buttons = (self.buttons[button.action] for button in tools)
        self._layout = make_row(*self._layer_buttons, *middle, *tool_buttons, spacing=3)
        self._layout.setContentsMargins(6, 2, 6, 3)
        self._layout.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        self.setLayout(self._layout)
        session.store.subscribe(lambda state, old_state: self._update_color_modes())
        session.color_modes_changed.connect(self._update_color_modes)
        self._update_color_modes()

    def minimumSizeHint(self) -> QSize:
        return QSize(MIN_WIDTH, super().minimumSizeHint().height())

    def update_icons(self) -> None:
        for action, _, icon_name in self._definitions:
            action.setIconVisibleInMenu(False)
            action.setIcon(theme.get_icon(icon_name))
        self._fit_buttons()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_buttons()

    def _fit_buttons(self) -> None:
        for layer_style, other_style in BUTTON_STYLES:
            for button in self.buttons.values():
                button.setToolButtonStyle(layer_style if button in self._layer_buttons else other_style)
            self._color_label.setVisible(layer_style != _ICON)
            if self._layout.sizeHint().width() <= self.width():
                break

    def _make_button(self, definition: ToolbarButton) -> QToolButton:
        action, button = definition.action, QToolButton(self)
        action.setIconText(definition.text)
        action.setToolTip(f"{action.text().rstrip('…')} ({action.shortcut().toString()})")
        button.setDefaultAction(action)
        button.setProperty("role", "chip")
        button.setIconSize(QSize(16, 16))
        button.setFixedHeight(24)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        return button

    def _update_color_modes(self) -> None:
        current, modes = self._session.store.state.pane.color, self._session.color_modes
        self.color_mode.set_items(
            ((key, mode.title) for key, mode in modes.items() if mode.listed or key == current), current
        )
