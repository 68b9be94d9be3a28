"""Each feature's time in the window, and its longest stall: python -m benchmarks.window_features PATH

PATH is a data set directory or a shape file. Needs a display.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from PySide6.QtCore import Qt, QTimer

from benchmarks.harness import Options, format_duration, format_table_line
from benchmarks.window_frames import WindowDriver
from fgviewer.__main__ import tune_process
from fgviewer.application import start_application
from fgviewer.window.figure_dialog import FigureDialog
from fgviewer.window.main_window import MainWindow

HEARTBEAT_MS = 5
SHAPE_ACTIONS = (
    *("Finer grid", "Keep more points", "Show evidence", "Explain this prediction", "Show evidence"),
    *("Show the network", "Colour by principal components", "Grid (NPZ, VTK)", "Jitter"),
    *("Corrupt or restore the shape", "Labelled points (PLY, LAS, CSV)", "Brush"),
    *("Accept the whole prediction", "Undo", "Inspect", "Split into objects", "Save workspace as"),
)
DATASET_ACTIONS = (
    *("Classes", "Map", "Embedding map", "Suspects", "Runs", "Explain this prediction", "Confusion matrix"),
    *("Evaluate with these settings", "Select all listed samples", "Ambiguous", "Remove the verdict"),
    *("Predictions and verdicts (CSV)", "Embeddings (NPZ)", "Report (HTML)"),
)


class StallMonitor(QTimer):
    """Records the longest time for which the event loop did not run."""

    def __init__(self) -> None:
        super().__init__(interval=HEARTBEAT_MS, timerType=Qt.TimerType.PreciseTimer)
        self.last_time, self._max_seconds = time.perf_counter(), 0.0
        self.timeout.connect(self._record_heartbeat)
        self.start()

    def pop_max_seconds(self) -> float:
        self._record_heartbeat()
        max_seconds, self._max_seconds = self._max_seconds, 0.0
        return max_seconds

    def _record_heartbeat(self) -> None:
        previous_time, self.last_time = self.last_time, time.perf_counter()
        self._max_seconds = max(self._max_seconds, self.last_time - previous_time)


def export_figure(window: MainWindow, width: int) -> None:
    dialog = FigureDialog(window.view, window.documents)
    dialog.width_field.setValue(width)
    dialog.height_field.setValue(width * 2 // 3)
    dialog.accept_button.click()
    if dialog.result() != dialog.DialogCode.Accepted:
        dialog.exec()


def list_steps(window: MainWindow, path: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    yield "open", lambda: window.open_paths([path])
    if not path.is_dir():
        yield "a figure, 2,400 pixels wide", lambda: export_figure(window, 2400)
        yield "a figure, 7,500 pixels wide", lambda: export_figure(window, 7500)
    for text in DATASET_ACTIONS if path.is_dir() else SHAPE_ACTIONS:
        yield text, window.action(text).trigger
    if path.is_dir():
        window.show_panel("sweep")
        yield "Run the sweep", window.panel("sweep").start_sweep
        yield "robustness", window.action("Measure the data set's robustness").trigger


def measure_steps(path: Path, output_directory: Path, monitor: StallMonitor) -> None:
    driver = WindowDriver(Options(output_directory))
    window = driver.window
    for owner in (window, window.documents):
        vars(owner)["prompt_for_save_path"] = lambda title, name, file_filter: output_directory / name
    print("| step | time | longest stall |\n|---|---|---|")
    for name, step in list_steps(window, path):
        monitor.pop_max_seconds()
        start = time.perf_counter()
        step()
        driver.wait_until_idle()
        assert not window.errors, window.errors
        durations = time.perf_counter() - start, monitor.pop_max_seconds()
        print(format_table_line([name, *map(format_duration, durations)]), flush=True)
    window.close()


if __name__ == "__main__":
    tune_process()
    application = start_application()
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update({f"FGVIEWER_{name}_DIR": directory for name in ("CONFIG", "DATA", "CACHE")})
        measure_steps(Path(sys.argv[1]), Path(directory), StallMonitor())
