"""`fgviewer.show`."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import fgcore
import fgviewer
from fgcore.datasets import bundled_samples

SHOW_TWICE = """
import numpy as np
from PySide6.QtCore import QTimer
import fgcore, fgviewer
from fgviewer import application

class ClosingWindow(application.MainWindow):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.session.result_changed.connect(self.close_after_prediction)

    def close_after_prediction(self, result):
        if result is not None and result.prediction is not None and self.isVisible():
            print(len(result.shape.points), result.grid.size)
            self.close()

application.MainWindow = ClosingWindow
for point_count in (500, 600):
    fgviewer.show(np.random.default_rng(0).random((point_count, 3)), grid=12, device="cpu")
fgviewer.show(block=False)
"""


@pytest.fixture
def show(qtbot, wait_until_idle):
    windows = []

    def show_window(*arguments, **options):
        windows.append(fgviewer.show(*arguments, block=False, device="cpu", **options))
        wait_until_idle(windows[-1])
        return windows[-1]

    yield show_window
    for window in windows:
        window.close()


class CentroidNetwork(torch.nn.Module):
    def __init__(self, class_count):
        super().__init__()
        self.head = torch.nn.Linear(3, class_count)

    def forward(self, points):
        return self.head(points.abs().mean(1))


def test_a_script_can_show_several_windows_and_exit_with_one_open():
    process = subprocess.run([sys.executable, "-c", SHOW_TWICE], capture_output=True, text=True, timeout=300)
    assert (process.returncode, process.stdout) == (0, "500 12\n600 12\n"), process.stderr
    assert "Traceback" not in process.stderr


def test_the_prediction_follows_the_weights_of_a_live_module(show, qtbot):
    network = CentroidNetwork(2)
    points = torch.rand(400, 3, generator=torch.Generator().manual_seed(0), requires_grad=True)
    window = show(points, fgcore.wrap_model(network, ["first", "second"], points=256))
    assert np.allclose(window.session.result.shape.points, points.detach())
    for index, label in enumerate(["first", "second"]):
        with torch.no_grad():
            network.head.bias[index] += 50 * (index + 1)
        qtbot.waitUntil(lambda label=label: window.session.result.prediction.label == label, timeout=60_000)
    assert network.training and window.errors == []


def test_a_data_set_is_evaluated_with_the_live_model(show):
    dataset = fgcore.open_dataset(bundled_samples())
    model = fgcore.wrap_model(CentroidNetwork(len(dataset.classes)), dataset.classes, points=256)
    window = show(dataset, model)
    assert window.session.result.model is model
    assert window.panel("confusion").isVisible() and window.errors == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((None, CentroidNetwork(2)), "wrap_model"),
        ((np.zeros((3, 40)),), r"\(3, 40\)"),
        (("absent.ply",), "absent.ply"),
        ((None, "absent.safetensors"), "no such model"),
    ],
)
def test_bad_arguments_raise_before_a_window_opens(arguments, cause):
    with pytest.raises(fgcore.InputError, match=cause):
        fgviewer.show(*arguments)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_missing_display_raises_instead_of_aborting_the_process(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(fgcore.InputError, match="no display"):
        fgviewer.show()
