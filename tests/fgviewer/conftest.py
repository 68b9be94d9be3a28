"""A real window on the real pipeline, with its own preference, cache and data directories."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from fgcore.datasets import get_default_sample
from fgcore.formats import load
from fgviewer.application import open_preferences
from fgviewer.session import Session
from fgviewer.state.view import ViewState
from fgviewer.window.main_window import MainWindow

TIMEOUT_MS = 180_000  # the first run compiles the grid's kernels

# As the viewer sets it, here for the training processes: spinning OpenMP threads are slow on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(autouse=True)
def isolate_preferences(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FGVIEWER_CONFIG_DIR", str(tmp_path_factory.mktemp("preferences")))


@pytest.fixture
def wait_until_idle(qtbot):
    """wait_until_idle(window): wait until nothing is being computed and the newest frame is drawn."""

    def wait(window):
        for _ in range(2):  # one job's end may start another
            qtbot.waitUntil(window.is_idle, timeout=TIMEOUT_MS)
            qtbot.wait(20)
        qtbot.waitUntil(window.is_idle, timeout=TIMEOUT_MS)
        window.view.canvas.repaint()

    return wait


@pytest.fixture
def make_window(qtbot, wait_until_idle):
    """make_window(*paths): a shown and idle window. A second one is a restart: it shares the directories."""
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        pytest.fail("the window's tests need a display: use ./run test, or xvfb-run -a pytest")
    windows = []

    def make(*paths):
        window = MainWindow(Session(ViewState(), "cpu"), open_preferences(), [Path(path) for path in paths])
        windows.append(window)
        window.resize(1366, 768)
        window.show()
        window.activateWindow()
        wait_until_idle(window)
        return window

    yield make
    for window in windows:
        window.close()
        window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def window(make_window):
    return make_window()


@pytest.fixture
def click_at(qtbot):
    """click_at(window, position, pane=0): click where a position in the scene is drawn."""

    def click(window, position, pane=0):
        canvas = window.view.canvas
        x, y = canvas.camera.project(np.array([position], float), canvas.pane_size)[0][0]
        pixel = QPoint(round(x + pane * canvas.pane_size[0]), round(y))
        qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=pixel)

    return click


@pytest.fixture
def write_mesh(tmp_path):
    """write_mesh(name, change): the sample chair as an OFF file, after `change(vertices)`."""

    def write(name="chair.off", change=lambda vertices: vertices):
        shape, path = load(get_default_sample()), tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as file:
            file.write(f"OFF\n{len(shape.points)} {len(shape.faces)} 0\n")
            np.savetxt(file, change(shape.points.astype(float)), "%.6f")
            np.savetxt(file, shape.faces, "3 %d %d %d")
        return path

    return write


@pytest.fixture
def grab_frame():
    """grab_frame(window): the 3D frame's pixels, without what is written over it."""

    def grab(window):
        image = window.view.canvas.grabFramebuffer().convertToFormat(QImage.Format.Format_RGBX8888)
        return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)

    return grab


@pytest.fixture
def drag(qtbot):
    """drag(widget, start, end): press, move in steps and release."""

    def perform_drag(widget, start, end, button=Qt.MouseButton.LeftButton):
        qtbot.mousePress(widget, button, pos=start)
        for step in range(1, 6):
            qtbot.mouseMove(widget, start + (end - start) * (step / 5))
            qtbot.wait(5)
        qtbot.mouseRelease(widget, button, pos=end)

    return perform_drag
