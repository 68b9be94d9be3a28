import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from fgcore import open_dataset
from fgcore.datasets import bundled_samples
from fgcore.preprocessing.sampling import sample_points
from fgviewer.labeling.editor import LabelEditor


@pytest.fixture
def cloud_dataset(tmp_path):
    """The bundled chairs as clouds with part labels. In `cafe-chair`, the legs are labeled as the back."""
    root, bundled = tmp_path / "chairs", open_dataset(bundled_samples())
    for sample in bundled.samples:
        if sample.truth == "chair":
            shape = bundled.load(sample)
            points, faces = sample_points(shape, 2000, 0)
            names = np.array(bundled.parts["chair"])[shape.labels[shape.faces[faces, 0]]]
            if sample.name == "cafe-chair":
                names[names == "leg"] = "back"
            path = (
                root
                / "chair"
                / ("test" if sample.name == "cafe-chair" else sample.split)
                / f"{sample.name}.csv"
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            rows = (
                f"{x:.5f},{y:.5f},{z:.5f},{name}\n" for (x, y, z), name in zip(points, names, strict=True)
            )
            path.write_text("x,y,z,label\n" + "".join(rows))
    return root


@pytest.fixture
def spheres_path(tmp_path):
    """An unlabeled cloud: rows 0 to 1,499 on one sphere, and the others on a separate one."""
    points = np.random.default_rng(0).normal(size=(3000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points[1500:, 2] += 3
    np.save(path := tmp_path / "spheres.npy", points)
    return path


class LabelingDriver:
    """Operates the window's "labels" layout with mouse and key events."""

    def __init__(self, window, qtbot, wait_until_idle):
        self.window, self._qtbot, self._wait_until_idle = window, qtbot, wait_until_idle
        self.editor = window.findChild(LabelEditor)
        self.press_key(Qt.Key.Key_F4)
        self.panel = window.panel("paint")

    @property
    def label_names(self):
        """The name of each point's label, as drawn in the labels pane; "" for none."""
        coloring = self.window.session.results[1].coloring
        return np.array([*coloring.scale.names, ""])[coloring.shape]

    def wait(self):
        self._wait_until_idle(self.window)

    def press_key(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self._qtbot.keyClick(self.window, key, modifier)
        self.wait()

    def trigger(self, action_text):
        self.window.action(action_text).trigger()
        self.wait()

    def click_palette(self, label):
        palette = self.panel.part_palette
        rect = palette.get_row_rect([row.label for row in palette.rows].index(label))
        self._qtbot.mouseClick(palette, Qt.MouseButton.LeftButton, pos=rect.center().toPoint())

    def get_pixel(self, rows):
        """Return the position of the visible one of `rows` that is nearest to the camera."""
        projection = self.window.view.project_shape(1)
        rows = np.intersect1d(rows, np.flatnonzero(projection.visible))
        return projection.pixels[rows[projection.depths[rows].argmin()]].round()

    def drag(self, *pixels, pane=1, release=True, wait=True, modifier=Qt.KeyboardModifier.NoModifier):
        canvas = self.window.view.canvas
        positions = [QPoint(round(x + pane * canvas.pane_size[0]), round(y)) for x, y in pixels]
        self._qtbot.mousePress(canvas, Qt.MouseButton.LeftButton, modifier, positions[0])
        for position in positions[1:]:
            self._qtbot.mouseMove(canvas, position)
        if release:
            self._qtbot.mouseRelease(canvas, Qt.MouseButton.LeftButton, modifier, positions[-1])
        if wait:
            self.wait()

    def lasso_pane(self):
        width, height = np.subtract(self.window.view.canvas.pane_size, 2)
        self.drag((1, 1), (width, 1), (width, height), (1, height))


@pytest.fixture
def start_labeling(make_window, qtbot, wait_until_idle):
    """start_labeling(*paths): a LabelingDriver for a new window."""
    return lambda *paths: LabelingDriver(make_window(*paths), qtbot, wait_until_idle)
