"""The OpenGL widget: one or two panes under one camera, and mouse input on them."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QImage,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QResizeEvent,
    QShowEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from fgviewer.scene import box_handles
from fgviewer.scene.offscreen import OffscreenRenderer, use_vtk_state
from fgviewer.scene.pane_scene import PaneScene
from fgviewer.scene.projection import Pixel
from fgviewer.state.camera import Camera, Size
from fgviewer.state.view import Box
from fgviewer.viewport.gl_widget import GLWidget
from fgviewer.viewport.llvm_isolation import install_triton_preloader
from fgviewer.viewport.tool import ToolEvent, ToolOverlay, ViewportTool

REFINE_DELAY_MS = 400
ZOOM_PER_WHEEL_STEP = 1.12
SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swrast", "software", "basic render")
GL_READ_FRAMEBUFFER, GL_DRAW_FRAMEBUFFER, GL_COLOR_BUFFER_BIT, GL_NEAREST = 0x8CA8, 0x8CA9, 0x4000, 0x2600
GL_PROGRAM_POINT_SIZE = 0x8642
LEFT_BUTTON, RIGHT_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton


class Canvas(GLWidget):
    """Input never reaches VTK's interactor, whose key bindings would close the window or enable stereo."""

    clicked = Signal(int, tuple)  # pane, pixel within it
    double_clicked = Signal(int, tuple)
    camera_moved = Signal()
    box_changed = Signal(object)  # Box, or None when it is removed
    resized = Signal()
    drawn = Signal()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        if QApplication.platformName() == "xcb":
            # Otherwise any repaint, even a panel's, composes the whole window with OpenGL, which takes a
            # software renderer as long as drawing the scene.
            QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontCreateNativeWidgetSiblings)
            self.setAttribute(Qt.WidgetAttribute.WA_DontCreateNativeAncestors)
            self.setAttribute(Qt.WidgetAttribute.WA_NativeWindow)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.scenes = (PaneScene(), PaneScene())
        self.camera = Camera()
        self.pane_count, self.frame_count = 1, 0
        self.box: Box | None = None
        self.tool: ViewportTool | None = None
        self.is_software_rendered = self._is_refining = self._is_dragging = False
        self._tool_overlay = ToolOverlay(self)
        self._box_pane = self._tool_pane = 0
        self._is_tool_pressed = False
        self._press_position: QPointF | None = None
        self._last_position = QPointF()
        self._dragged_handle: int | None = None
        self._refine_timer = QTimer(self, singleShot=True, interval=REFINE_DELAY_MS)
        self._refine_timer.timeout.connect(self._refine_frame)
        self.GetRenderWindow().AddRenderer(self.scenes[0].renderer)

    @property
    def pane_size(self) -> Size:
        return self.width() / self.pane_count, float(self.height())

    def set_pane_count(self, count: int) -> None:
        if count != self.pane_count:
            self.pane_count = count
            window, second_renderer = self.GetRenderWindow(), self.scenes[1].renderer
            (window.AddRenderer if count == 2 else window.RemoveRenderer)(second_renderer)
            for index, scene in enumerate(self.scenes[:count]):
                scene.renderer.SetViewport(index / count, 0, (index + 1) / count, 1)
            self.set_camera(self.camera)

    def set_camera(self, camera: Camera) -> None:
        self.camera = camera
        for scene in self.scenes[: self.pane_count]:
            scene.set_camera(camera, self.pane_size, self.devicePixelRatioF())
        self.camera_moved.emit()
        self.update()

    def set_box(self, box: Box | None, pane: int) -> None:
        self.box, self._box_pane = box, pane
        self.show_box()
        self.box_changed.emit(box)

    def show_box(self) -> None:
        for index, scene in enumerate(self.scenes):
            scene.show_box(self.box if index == self._box_pane else None)
        self.update()

    def set_tool(self, tool: ViewportTool | None) -> None:
        self.tool, self._is_tool_pressed = tool, False
        self.setCursor(Qt.CursorShape.ArrowCursor if tool is None else Qt.CursorShape.CrossCursor)
        self.update_tool_overlay()

    def cancel_stroke(self) -> bool:
        """Ask the tool to abort its stroke, and return whether there was one."""
        self._is_tool_pressed = False
        was_aborted = self.tool is not None and self.tool.on_cancel()
        self.update_tool_overlay()
        return was_aborted

    def update_tool_overlay(self) -> None:
        self._tool_overlay.show_tool(self.tool, QPoint(round(self._tool_pane * self.pane_size[0]), 0))

    @contextmanager
    def render_offscreen(self) -> Iterator[OffscreenRenderer]:
        """Lend the OpenGL context for frames that are read back, not shown."""
        if not self.isValid():
            self.grabFramebuffer()  # creates the context
        self.makeCurrent()
        window = self.GetRenderWindow()
        size = window.GetSize()
        try:
            with use_vtk_state(window):
                yield OffscreenRenderer(window)
        finally:
            window.SetSize(*size)
            self.set_camera(self.camera)

    def grab_with_ancestor(self, ancestor: QWidget) -> QImage:
        """Grab a widget that contains the canvas, with the scene at full quality."""
        self._is_refining = True
        self.repaint()
        image, self._is_refining = ancestor.grab().toImage(), False
        return image

    def initializeGL(self) -> None:
        install_triton_preloader()
        super().initializeGL()
        self.GetRenderWindow().GetState().vtkglEnable(GL_PROGRAM_POINT_SIZE)
        report = self.GetRenderWindow().ReportCapabilities().lower().splitlines()
        renderer = next((line for line in report if "renderer string" in line), "")
        self.is_software_rendered = any(name in renderer for name in SOFTWARE_RENDERERS)

    def paintGL(self) -> None:
        # A software renderer draws every point, with antialiasing, only once the view has stopped changing.
        is_draft = self.is_software_rendered and not self._is_refining
        self.GetRenderWindow().SetMultiSamples(0 if is_draft else 4 if self.is_software_rendered else 8)
        for scene in self.scenes[: self.pane_count]:
            scene.set_draft_quality(is_draft)
        if is_draft:
            self._render_draft()
            self._refine_timer.start()
        else:
            super().paintGL()
            self._refine_timer.stop()
        self.frame_count += 1
        self.drawn.emit()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self.testAttribute(Qt.WidgetAttribute.WA_NativeWindow):
            self.window().windowHandle().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # With a native OpenGL child, Qt does not flush the exposed parts of the top-level window. Without a
        # compositor, closed menus and dialogs would stay on screen.
        if event.type() == QEvent.Type.Expose:
            self.window().update()
        return False

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.set_camera(self.camera)
        super().resizeEvent(event)
        self._tool_overlay.resize(self.size())
        self.resized.emit()

    def event(self, event: QEvent) -> bool:
        pinch = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == pinch:
            self.set_camera(self.camera.apply_zoom(1 + event.value()))
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._is_tool_pressed:
            return
        pane, pixel = self._locate_pointer(event)
        if self.tool is not None and event.button() == LEFT_BUTTON:
            self._is_tool_pressed, self._tool_pane = True, pane
            self.tool.on_press(self._make_tool_event(event))
            self.update_tool_overlay()
            return
        self._press_position = self._last_position = event.position()
        self._is_dragging, self._dragged_handle = False, None
        if self.box is not None and pane == self._box_pane and event.button() == LEFT_BUTTON:
            self._dragged_handle = box_handles.find_handle(self.box, self.camera, pixel, self.pane_size)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.tool is not None and event.button() == LEFT_BUTTON:
            self.mousePressEvent(event)
        else:
            self.double_clicked.emit(*self._locate_pointer(event))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press_position is not None:
            distance = (event.position() - self._press_position).manhattanLength()
            self._is_dragging |= distance >= QApplication.startDragDistance() / 2
            if self._is_dragging:
                self._apply_drag(event)
        elif self.tool is not None:
            if self._is_tool_pressed:
                self.tool.on_drag(self._make_tool_event(event))
            else:
                self._tool_pane = self._locate_pointer(event)[0]
                self.tool.on_hover(self._make_tool_event(event))
            self.update_tool_overlay()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        was_pressed, self._press_position = self._press_position is not None, None
        if event.button() != LEFT_BUTTON:
            return
        if self.tool is not None and self._is_tool_pressed:
            self._is_tool_pressed = False
            self.tool.on_release(self._make_tool_event(event))
            self.update_tool_overlay()
        elif was_pressed and not self._is_dragging:
            self.clicked.emit(*self._locate_pointer(event))

    def leaveEvent(self, event: QEvent) -> None:
        if self.tool is not None and not self._is_tool_pressed:
            self.tool.on_hover(None)
            self.update_tool_overlay()

    def wheelEvent(self, event: QWheelEvent) -> None:
        steps = event.angleDelta().y() / 120
        if self.tool is not None and event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.tool.on_wheel(steps)
            self.update_tool_overlay()
        elif not self._is_tool_pressed:
            self.set_camera(self.camera.apply_zoom(ZOOM_PER_WHEEL_STEP**steps))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        event.ignore()

    def _apply_drag(self, event: QMouseEvent) -> None:
        right, down = (event.position() - self._last_position).toTuple()
        self._last_position = event.position()
        orbit_button = LEFT_BUTTON if self.tool is None else RIGHT_BUTTON
        if self.box is not None and (handle := self._dragged_handle) is not None:
            box = box_handles.drag_handle(self.box, handle, right, down, self.camera, self.pane_size)
            self.set_box(box, self._box_pane)
        elif event.buttons() == orbit_button and not event.modifiers():
            self.set_camera(self.camera.apply_orbit(right, down))
        else:
            self.set_camera(self.camera.apply_pan(right, down, self.pane_size))

    def _render_draft(self) -> None:
        """Render without multisampling, and copy the colors straight to Qt's framebuffer.

        The base class copies color and depth through a second framebuffer and then resets the alpha channel.
        Those passes take a software renderer as long as a small scene.
        """
        window = self.GetRenderWindow()
        with use_vtk_state(window) as state:
            window.SwapBuffersOff()
            window.Render()
            window.SwapBuffersOn()
            window.GetRenderFramebuffer().Bind(GL_READ_FRAMEBUFFER)
            window.GetRenderFramebuffer().ActivateReadBuffer(0)
            state.vtkglBindFramebuffer(GL_DRAW_FRAMEBUFFER, self.defaultFramebufferObject())
            width, height = window.GetSize()
            state.vtkglBlitFramebuffer(
                0, 0, width, height, 0, 0, width, height, GL_COLOR_BUFFER_BIT, GL_NEAREST
            )

    def _refine_frame(self) -> None:
        if QApplication.mouseButtons() == Qt.MouseButton.NoButton:
            self._is_refining = True
            self.repaint()
            self._is_refining = False
        else:
            self._refine_timer.start()

    def _locate_pointer(self, event: QMouseEvent) -> tuple[int, Pixel]:
        width = self.pane_size[0]
        pane = min(max(int(event.position().x() // width), 0), self.pane_count - 1)
        return pane, (event.position().x() - pane * width, event.position().y())

    def _make_tool_event(self, event: QMouseEvent) -> ToolEvent:
        x, y = event.position().toTuple()
        return ToolEvent(self._tool_pane, (x - self._tool_pane * self.pane_size[0], y), event.modifiers())
