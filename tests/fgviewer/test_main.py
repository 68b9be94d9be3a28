"""The `fgviewer` command, in a subprocess."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtGui import QImage

QUIT_DURING_DRAG = """
import sys
from PySide6.QtCore import Qt
from fgviewer import __main__, application

class ObservedWindow(application.MainWindow):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        print("before the first paint:", sorted({"torch", "numba", "open3d", "pyvista"} & set(sys.modules)))
        self.session.result_changed.connect(self.drag_and_quit, Qt.ConnectionType.QueuedConnection)

    def drag_and_quit(self, result):
        if result is not None and result.prediction is not None and self.isVisible():
            print("at the first prediction:", sorted({"torch", "open3d"} & set(sys.modules)))
            for name in ("grid", "k"):
                self.panel("grid").sliders[name].slider.setValue(20)
            self.action("Quit").trigger()

application.MainWindow = ObservedWindow
__main__.main()
"""

QUIT_AT_FIRST_SHAPE = """
from fgviewer import __main__, application

class ObservedWindow(application.MainWindow):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.session.result_changed.connect(self.report_and_quit)

    def report_and_quit(self, result):
        if result is not None and self.isVisible():
            self.repaint()
            message = self.panel("prediction").probabilities.message
            print(len(result.surface.vertices), len(result.grid.cells), message.split()[0], flush=True)
            self.action("Quit").trigger()

application.MainWindow = ObservedWindow
__main__.main()
"""

REPORT_AT_EXIT = """
from fgviewer import __main__, application

class ObservedWindow(application.MainWindow):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.closing.connect(self.report_result)

    def report_result(self):
        print(self.session.result.pane.source.name, self.session.result.model.name)

application.MainWindow = ObservedWindow
__main__.main()
"""

QUIT_WITH_QUEUED_WRITE = """
import sys, threading, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from fgviewer import __main__, application

class ObservedWindow(application.MainWindow):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        threading.Thread(target=time.sleep, args=[600], name="fgviewer stuck job", daemon=True).start()
        self.started.connect(self.close)
        self.closing.connect(lambda: ThreadPoolExecutor(1).submit(self.write_at_shutdown))

    def write_at_shutdown(self):
        threading.main_thread().join(5)
        Path(sys.argv[1]).with_name("written").touch()

application.MainWindow = ObservedWindow
__main__.main()
"""

CONSTANT_MODEL = """
import fgcore, torch

def load():
    return fgcore.wrap_model(lambda points: torch.zeros(len(points), 2), ["chair", "sofa"])
"""


def run_python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, env=os.environ | environment)


def test_a_screenshot_and_a_figure_wait_for_the_prediction(write_mesh, tmp_path):
    outputs = "--screenshot", tmp_path / "window.png", "--figure", tmp_path / "figure.png"
    process = run_python(
        "-m", "fgviewer", write_mesh(), "--up", "z", *outputs, "--size", "900x600", "--transparent"
    )
    assert process.returncode == 0, process.stderr
    screenshot, figure = (QImage(str(tmp_path / name)) for name in ("window.png", "figure.png"))
    for image in (screenshot, figure):
        columns = range(image.width() // 3, image.width() * 2 // 3)
        assert len({image.pixel(x, image.height() // 2) for x in columns}) > 30
    assert (figure.width(), figure.height(), figure.pixelColor(2, 300).alpha()) == (900, 600, 0)


def test_start_up_imports_no_torch_and_quitting_during_work_succeeds(write_mesh):
    process = run_python("-c", QUIT_DURING_DRAG, write_mesh(), "--device", "cpu")
    expected_output = "before the first paint: []\nat the first prediction: []\n"
    assert (process.returncode, process.stdout) == (0, expected_output), process.stderr
    assert "Traceback" not in process.stderr


def test_a_stuck_job_does_not_make_the_exit_skip_a_queued_write(write_mesh):
    process = run_python("-c", QUIT_WITH_QUEUED_WRITE, path := write_mesh())
    assert process.returncode == 0 and path.with_name("written").exists(), process.stderr


def test_with_an_empty_kernel_cache_the_shape_is_shown_first(tmp_path):
    np.random.default_rng(0).random((600, 5), np.float32).tofile(path := tmp_path / "cloud.bin")
    arguments = "-c", QUIT_AT_FIRST_SHAPE, path, "--columns", "_,x,y,z,_"
    process = run_python(*arguments, NUMBA_CACHE_DIR=str(tmp_path / "kernels"))
    assert (process.returncode, process.stdout) == (0, "600 0 Compiling\n"), process.stderr
    assert "Traceback" not in process.stderr


def test_a_predictions_file_opens_on_its_error_and_a_named_python_model_runs(write_mesh, tmp_path):
    for name in ("chair/a.off", "chair/b.off", "sofa/c.off"):
        write_mesh(f"shapes/{name}")
    (tmp_path / "results.csv").write_text("name,label\na,chair\nb,sofa\nc,sofa\n")
    (tmp_path / "mine.py").write_text(CONSTANT_MODEL)
    options = "--predictions", tmp_path / "results.csv", "--model", f"{tmp_path / 'mine.py'}:load"
    process = run_python(
        "-c", REPORT_AT_EXIT, tmp_path / "shapes", *options, "--screenshot", tmp_path / "out.png"
    )
    assert (process.returncode, process.stdout) == (0, "b mine.py:load\n"), process.stderr


def test_a_figure_of_a_bad_file_fails_and_names_it(tmp_path):
    process = run_python("-m", "fgviewer", tmp_path / "absent.off", "--figure", tmp_path / "out.png")
    assert process.returncode == 1
    assert "absent.off" in process.stderr and not (tmp_path / "out.png").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--grid", "7"), "not 7"),
        (("--up", "w"), "'w'"),
        (("--device", "tpu"), "tpu"),
        (("--model", "nothing"), "nothing"),
        (("--model", "absent.py:load"), "absent.py"),
        (("--model", "weights.pth"), "wrap_model"),
        (("--predictions", "results.csv"), "data set directory"),
        (("a.csv", "--columns", "x,y"), "x,y"),
        (("--transparent",), "--figure"),
        (("chair.off", "--figure", "chair.off"), ".png"),
        (("--figure", "out.png", "--size", "big"), "big"),
    ],
)
def test_a_bad_option_is_refused_before_a_window_opens(options, cause):
    process = run_python("-m", "fgviewer", *options)
    assert process.returncode == 1
    assert process.stderr.startswith("error: ") and cause in process.stderr
