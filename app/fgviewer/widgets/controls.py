"""Labels, buttons, combo boxes and custom-painted widgets shared by all panels."""

import html
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QComboBox,
    QLabel,
    QSizePolicy,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QToolButton,
    QWidget,
)

from fgviewer import colors
from fgviewer.widgets.theme import Theme, get_theme

LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CENTER = Qt.AlignmentFlag.AlignCenter


def make_plain_label(text: str = "", role: str | None = None, wrap: bool = False) -> QLabel:
    """A label that never reads its text as HTML, so it is safe for file and class names."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setText(text)
    label.setWordWrap(wrap)
    label.setProperty("role", role)
    return label


def escape_tooltip(text: str) -> str:
    """Escape `text`, because Qt has no plain-text mode for tooltips."""
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>" if text else ""


def escape_menu_text(text: str) -> str:
    return text.replace("&", "&&")


def set_optional_text(label: QLabel, text: str) -> None:
    """Set a label's text, and hide the label if `text` is empty."""
    label.setText(text)
    label.setVisible(bool(text))


def make_tool_button(
    text: str, on_click: Callable[[], object], role: str = "link", tooltip: str = ""
) -> QToolButton:
    """Make a flat button: a "link", or a checkable "chip". A click leaves the keyboard focus unchanged."""
    button = QToolButton()
    button.setText(text)
    button.setToolTip(tooltip)
    button.setProperty("role", role)
    button.setCheckable(role == "chip")
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: on_click())
    return button


def set_style_role(widget: QWidget, role: str | None) -> None:
    """Change the `role` property that the style sheet selects on."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().polish(widget)


def blend_colors(base: str, tint: str, fraction: float) -> QColor:
    """Interpolate from `base` (at `fraction` 0) to `tint` (at 1)."""
    mixed = colors.to_rgb(base) * (1 - fraction) + colors.to_rgb(tint) * fraction
    return QColor(*mixed.astype(int).tolist())


class PlaceholderLabel(QLabel):
    """The text of an empty panel, which says what to do next."""

    def __init__(self, text: str, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setAlignment(CENTER)
        self.setWordWrap(True)
        self.setMargin(10)
        self.setProperty("role", "muted")


class ValueComboBox(QComboBox):
    """A drop-down of (value, text) pairs that reports only the user's own choices."""

    def __init__(self, name: str, on_choice: Callable[[Any], object]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMaxVisibleItems(20)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setMinimumContentsLength(8)
        self.values: list[Any] = []
        self._texts: list[str] = []
        self.activated.connect(lambda index: on_choice(self.values[index]))

    def set_items(self, choices: Iterable[tuple[Any, str]], current: Any) -> None:
        choices = list(choices)
        self.values, texts = [value for value, _ in choices], [text for _, text in choices]
        if texts != self._texts:
            self._texts = texts
            self.clear()
            self.addItems(texts)
        self.setCurrentIndex(self.values.index(current) if current in self.values else -1)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Elide a text that does not fit, which Qt would clip."""
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        control, field = QStyle.ComplexControl.CC_ComboBox, QStyle.SubControl.SC_ComboBoxEditField
        width = self.style().subControlRect(control, option, field, self).width()
        option.currentText = self.fontMetrics().elidedText(
            option.currentText, Qt.TextElideMode.ElideRight, width
        )
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(control, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 24, 500))
        super().showPopup()


class NameComboBox(ValueComboBox):
    """A compact drop-down of names. A click does not give it the focus, so the arrow keys stay shortcuts."""

    def __init__(
        self, name: str, on_choice: Callable[[], object], names: Sequence[str] = (), width: int = 8
    ) -> None:
        super().__init__(name, lambda value: on_choice())
        self.setToolTip(name)
        self.setMinimumContentsLength(width)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.set_names(names)

    def set_names(self, names: Sequence[str], current: str | None = None) -> None:
        """Without `current`, keep the selection if it is among `names`, or else select the first."""
        current = current or (self.currentText() if self.currentText() in names else next(iter(names), ""))
        self.set_items(zip(names, names, strict=True), current)


@cache
def _get_font(size: int, bold: bool) -> tuple[QFont, QFontMetrics]:
    font = QFont()
    font.setPixelSize(size)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return font, QFontMetrics(font)


def measure_text(text: str, size: int = 12, bold: bool = False) -> int:
    """Return the width in pixels at which `Painter` draws `text`."""
    return _get_font(size, bold)[1].horizontalAdvance(text)


class Painter(QPainter):
    def draw_text_line(
        self,
        box: QRect | QRectF,
        text: str,
        color: str,
        align: Qt.AlignmentFlag = LEFT,
        size: int = 12,
        bold: bool = False,
    ) -> int:
        """Draw one line of plain text, elided to fit, and return its width."""
        font, metrics = _get_font(size, bold)
        self.setFont(font)
        self.setPen(QColor(color))
        if (width := metrics.horizontalAdvance(text)) > box.width():
            width = int(box.width())
            text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, width)
        self.drawText(QRectF(box), align, text)
        return width

    def fill_rounded_rect(
        self, box: QRect | QRectF, color: str, radius: float = 3, opacity: float = 1.0
    ) -> None:
        fill = QColor(color)
        fill.setAlphaF(opacity)
        self.setPen(Qt.PenStyle.NoPen)
        self.setBrush(fill)
        self.drawRoundedRect(QRectF(box), radius, radius)


class PaintedWidget(QWidget):
    """A widget that draws itself from plain data, which is much faster to update than nested labels."""

    def __init__(self, height: int = 0, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setMinimumHeight(height)

    def sizeHint(self) -> QSize:
        return QSize(200, self.minimumHeight())

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = Painter(self)
        with painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.draw(painter, get_theme())

    def draw(self, painter: Painter, theme: Theme) -> None:
        raise NotImplementedError
