"""The strip above the status bar that shows an error or a notice until it is dismissed."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QScrollArea

from fgviewer.widgets.controls import make_plain_label, make_tool_button, set_style_role
from fgviewer.widgets.layouts import make_row

MAX_TEXT_HEIGHT = 130  # a longer message scrolls


class Banner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.message = make_plain_label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._scroll_area = QScrollArea(widgetResizable=True)
        self._scroll_area.setWidget(self.message)
        self._scroll_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(layout := make_row((self._scroll_area, 1), make_tool_button("Dismiss", self.hide)))
        layout.setContentsMargins(12, 6, 8, 6)
        self.hide()

    def show_message(self, text: str, is_error: bool) -> None:
        self.message.setText(text)
        set_style_role(self, "error" if is_error else None)
        self.show()
        self._fit_text()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_text()

    def _fit_text(self) -> None:
        height = self.message.heightForWidth(self._scroll_area.width())
        self._scroll_area.setFixedHeight(min(max(height, 0), MAX_TEXT_HEIGHT))
