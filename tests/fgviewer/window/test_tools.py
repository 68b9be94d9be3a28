"""The interface for tools in the 3D view."""

import numpy as np
from PySide6.QtCore import QPoint, QRectF, Qt

from fgviewer import colors
from fgviewer.state.camera import Camera
from fgviewer.state.view import Slice
from fgviewer.viewport.tool import ViewportTool
from tests.fgviewer.window.frames import get_pixel, match_hue, to_array


class RecordingTool(ViewportTool):
    def __init__(self):
        self.events = []

    def on_press(self, event):
        self.events.append(("press", event.pane, event.pixel))

    def on_release(self, event):
        self.events.append(("release", event.pane, event.pixel))

    def draw_overlay(self, painter, theme):
        painter.fillRect(QRectF(100, 200, 10, 10), colors.WRONG)


def test_a_tool_gets_the_left_button_in_pane_coordinates(window, wait_until_idle, drag):
    window.session.compare()
    wait_until_idle(window)
    canvas, tool = window.view.canvas, RecordingTool()
    window.view.set_tool(tool)
    pane_width = canvas.pane_size[0]
    drag(canvas, QPoint(600, 200), QPoint(300, 250))
    assert tool.events == [("press", 1, (600 - pane_width, 200)), ("release", 1, (300 - pane_width, 250))]
    assert canvas.camera == Camera()
    overlay_pixel = to_array(canvas.grab_with_ancestor(window.view))[205, int(pane_width) + 105]
    assert match_hue(overlay_pixel, colors.WRONG)

    drag(canvas, QPoint(100, 200), QPoint(200, 200), Qt.MouseButton.RightButton)
    assert (canvas.camera.azimuth != Camera().azimuth, len(tool.events)) == (True, 2)
    window.action("Cancel or deselect").trigger()
    assert window.view.tool is None


def test_only_the_near_side_of_a_cloud_is_visible_and_recolored(sphere_window, grab_frame):
    window, view = sphere_window, sphere_window.view
    window.store.change(None, layers=frozenset({"shape"}))
    result, frame = window.session.result, grab_frame(window)
    positions = result.prepared.frame.to_unit(result.shape.points)
    elevations = 2 * (positions - 0.5) @ view.canvas.camera.axes[2]
    projection = view.project_shape(0)
    assert view.project_shape(0) is projection
    assert projection.visible[elevations > 0.35].all()
    assert not projection.visible[elevations < -0.2].any()

    center = tuple(projection.pixels[elevations.argmax()])
    view.preview_colors(0, projection.select_stroke(center, center, 40), colors.WRONG)
    assert match_hue(get_pixel(window, grab_frame(window), positions[elevations.argmax()]), colors.WRONG)
    view.clear_preview()
    assert np.array_equal(grab_frame(window), frame)

    window.store.change(None, slice=Slice(2, 0.5))
    visible = view.project_shape(0).visible
    assert not visible[positions[:, 2] > 0.5].any()
    assert visible[elevations < -0.5].sum() > 100  # the inside of the lower half


def test_a_mesh_hides_its_far_corner(cube_window, grab_frame):
    view, result = cube_window.view, cube_window.session.result
    cube_window.store.change(None, layers=frozenset({"shape"}))
    view.canvas.set_camera(Camera(distance=5))
    projection = view.project_shape(0)
    assert result.shape.points[~projection.visible].tolist() == [[0, 1, 0]]
    top_pixel = view.canvas.camera.project(np.array([[0.6, 0.3, 1]]), view.canvas.pane_size)[0][0]
    view.preview_colors(0, np.array([projection.find_nearest(tuple(top_pixel))]), colors.WRONG)
    assert match_hue(get_pixel(cube_window, grab_frame(cube_window), (0.6, 0.3, 1)), colors.WRONG)
