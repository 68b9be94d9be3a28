"""The interface of a tool that takes over the left mouse button in the 3D view."""

from dataclasses import dataclass

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPicture
from PySide6.QtWidgets import QWidget

from fgviewer.widgets.controls import Painter
from fgviewer.widgets.theme import Theme, get_theme

OVERLAY_MARGIN = 4  # pixels repainted around an overlay's bounds, for antialiasing and pen width


@dataclass(frozen=True)
class ToolEvent:
    pane: int  # during a drag, the pane in which it started
    pixel: tuple[float, float]  # from that pane's top left corner
    modifiers: Qt.KeyboardModifier = Qt.KeyboardModifier.NoModifier


class ViewportTool:
    """Subclasses override the handlers that they need."""

    def on_press(self, event: ToolEvent) -> None:
        """The left button was pressed."""

    def on_drag(self, event: ToolEvent) -> None:
        """The pointer moved with the left button down."""

    def on_release(self, event: ToolEvent) -> None:
        """The left button was released."""

    def on_hover(self, event: ToolEvent | None) -> None:
        """The pointer moved with no button down. `event` is None when it leaves the view."""

    def on_wheel(self, steps: float) -> None:
        """The wheel turned with Ctrl held."""

    def on_cancel(self) -> bool:
        """Esc was pressed. Return True if that aborted a stroke; otherwise the tool is deactivated."""
        return False

    def draw_overlay(self, painter: Painter, theme: Theme) -> None:
        """Draw over the scene, in the pixel coordinates of the last event's pane."""


class ToolOverlay(QWidget):
    """Displays a tool's overlay. It is recorded first, so that only the region that changed is repainted."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._picture, self._origin, self._bounds = QPicture(), QPoint(), QRect()

    def show_tool(self, tool: ViewportTool | None, pane_origin: QPoint) -> None:
        self._picture, self._origin = QPicture(), pane_origin
        if tool is not None:
            painter = Painter(self._picture)
            with painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                tool.draw_overlay(painter, get_theme())
        previous_bounds, self._bounds = self._bounds, self._picture.boundingRect().translated(pane_origin)
        if not (changed := previous_bounds.united(self._bounds)).isEmpty():
            self.update(changed.adjusted(-OVERLAY_MARGIN, -OVERLAY_MARGIN, OVERLAY_MARGIN, OVERLAY_MARGIN))

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._bounds.isEmpty():
            with QPainter(self) as painter:
                painter.drawPicture(self._origin, self._picture)
