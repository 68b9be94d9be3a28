"""Retakes the docs' pictures, all or the named ones, from the bundled samples:

xvfb-run -s "-screen 0 1366x768x24" python -m tools.pictures [NAME...]
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, QPoint
from PySide6.QtTest import QTest

from benchmarks.window_frames import run_event_loop
from fgcore.datasets import bundled_samples
from fgviewer.__main__ import tune_process
from fgviewer.application import create_window, open_preferences
from fgviewer.labeling.actions import LabelActions
from fgviewer.network.controller import NetworkController
from fgviewer.state.camera import Camera
from fgviewer.state.view import Pane
from fgviewer.window.documents import write_png
from fgviewer.window.main_window import MainWindow
from fgviewer.workbench.controller import WorkbenchController
from tools.room import write_room

IMAGE_DIRECTORY = Path(__file__).parents[1] / "docs" / "images"
EXAMPLE_MODEL = f"{Path(__file__).with_name('example_model.py')}:load"
MISCLASSIFIED_SAMPLE = "writing-desk"
ARM_POSITION = (0.24, 0.4, 0.62)  # of the default chair, in the unit box
IDLE_POLL_MS, MIN_IDLE_POLLS = 50, 10  # longer than the delay before a panel starts a job


def wait_until_idle(window: MainWindow) -> None:
    idle_poll_count = 0
    while idle_poll_count < MIN_IDLE_POLLS:
        run_event_loop(IDLE_POLL_MS)
        idle_poll_count = idle_poll_count + 1 if window.is_idle() else 0
    if window.errors:
        raise SystemExit(window.errors[0])


@contextmanager
def open_window(*paths: Path, model: str = "modelnet10") -> Iterator[MainWindow]:
    open_preferences().clear()
    window = create_window(paths, Pane(model=model), "cpu")
    window.resize(1366, 768)
    window.show()
    wait_until_idle(window)
    try:
        yield window
    finally:
        window.close()


def find_child[Child: QObject](window: MainWindow, child_class: type[Child]) -> Child:
    child = window.findChild(child_class)
    assert child is not None
    return child


def trigger_action(window: MainWindow, text: str) -> None:
    window.action(text).trigger()
    wait_until_idle(window)


def save_picture(window: MainWindow, name: str, camera: Camera) -> None:
    window.view.canvas.set_camera(camera)
    wait_until_idle(window)
    window.banner.hide()
    window.status.clearMessage()
    wait_until_idle(window)
    write_png(window.view.canvas.grab_with_ancestor(window), IMAGE_DIRECTORY / f"{name}.png")


def capture_viewer() -> None:
    with open_window() as window:
        save_picture(window, "viewer", Camera())


def capture_workbench() -> None:
    with open_window() as window:
        trigger_action(window, "Tour the bundled samples")
        save_picture(window, "workbench-confusion", Camera(distance=3.1))
        window.show_panel("why")
        wait_until_idle(window)
        nearest_sample = window.panel("why").neighbor_grid.neighbors[0][0].sample
        find_child(window, WorkbenchController).show_beside(nearest_sample.name)
        save_picture(window, "workbench-why", Camera(distance=3.1))


def capture_network() -> None:
    with open_window() as window:
        window.dock_layout.close_area("left")
        trigger_action(window, "Use the model's G, K and N")
        window.store.change_settings(None, grid=32, points=4096)
        trigger_action(window, "Encoder beside DGFE")
        find_child(window, NetworkController).set_view("pca")
        save_picture(window, "network", Camera(distance=3.3, target=(0.5, 0.5, 0.47)))


def capture_custom_model() -> None:
    with open_window(bundled_samples(), model=EXAMPLE_MODEL) as window:
        find_child(window, WorkbenchController).show_sample(MISCLASSIFIED_SAMPLE)
        wait_until_idle(window)
        trigger_action(window, "Show evidence")
        save_picture(window, "own-model", Camera(distance=3.1))


def capture_labeling() -> None:
    with open_window(bundled_samples()) as window:
        find_child(window, WorkbenchController).show_sample("spindle-armchair")
        wait_until_idle(window)
        trigger_action(window, "Brush")
        find_child(window, LabelActions).choose_label("arm")
        canvas = window.view.canvas
        canvas.set_camera(camera := Camera(distance=2.5, target=(0.5, 0.5, 0.46)))
        x, y = camera.project(np.array([ARM_POSITION]), canvas.pane_size)[0][0]
        QTest.mouseMove(canvas, QPoint(round(x + canvas.pane_size[0]), round(y)))
        save_picture(window, "labeling", camera)


def capture_scan() -> None:
    with tempfile.TemporaryDirectory() as directory:
        write_room(380_000, path := Path(directory) / "room.ply")
        with open_window(path) as window:
            trigger_action(window, "Split into objects")
            save_picture(window, "scan", Camera(distance=2.9))


CAPTURES: dict[str, Callable[[], None]] = {
    "viewer": capture_viewer,
    "workbench": capture_workbench,
    "network": capture_network,
    "own-model": capture_custom_model,
    "labeling": capture_labeling,
    "scan": capture_scan,
}

if __name__ == "__main__":
    tune_process()
    for capture in [CAPTURES[name] for name in sys.argv[1:] or CAPTURES]:
        with tempfile.TemporaryDirectory() as user_directory:
            os.environ.update(FGVIEWER_CONFIG_DIR=user_directory, FGVIEWER_DATA_DIR=user_directory)
            capture()
