"""Prints the seconds from launch to a painted window and then, for fgviewer, to its first prediction."""

import os
import sys
import time
from typing import Any

WINDOW_SIZE = (1366, 768)


def print_elapsed_seconds(launch_time: float) -> None:
    print(time.time() - launch_time, flush=True)


def run_bare_window(launch_time: float) -> None:
    from PySide6.QtWidgets import QApplication, QMainWindow
    from pyvistaqt import QtInteractor

    app = QApplication([])
    window = QMainWindow()
    view = QtInteractor(window, multi_samples=0)
    window.setCentralWidget(view)
    window.resize(*WINDOW_SIZE)

    def on_frame_swapped() -> None:
        print_elapsed_seconds(launch_time)
        os._exit(0)

    view.frameSwapped.connect(on_frame_swapped)
    window.show()
    app.exec()


def run_viewer(launch_time: float) -> None:
    """Run the real command, and observe the frames of its window."""
    from fgviewer import __main__, application

    window_class = application.MainWindow

    def make_observed_window(*arguments: Any) -> application.MainWindow:
        window = window_class(*arguments)
        window.resize(*WINDOW_SIZE)
        is_painted = is_prediction_drawn = False

        def on_drawn() -> None:
            nonlocal is_prediction_drawn
            is_prediction_drawn = bool(window.session.result and window.session.result.prediction)

        def on_frame_swapped() -> None:
            nonlocal is_painted
            if is_prediction_drawn or not is_painted:
                is_painted = True
                print_elapsed_seconds(launch_time)
            if is_prediction_drawn:
                os._exit(0)

        window.view.canvas.drawn.connect(on_drawn)
        window.view.canvas.frameSwapped.connect(on_frame_swapped)
        return window

    vars(application)["MainWindow"] = make_observed_window
    del sys.argv[1:]
    __main__.main()


if __name__ == "__main__":
    (run_bare_window if sys.argv[1] == "bare" else run_viewer)(float(sys.argv[2]))
