"""A user's own network in the real window."""

import numpy as np
import pytest
import torch
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

import fgcore
from fgcore.datasets import bundled_samples
from fgviewer.state.view import Box

MODEL_SOURCE = """
from pathlib import Path

import torch

import fgcore

DIRECTORY = Path(__file__).parent
(DIRECTORY / "executed").touch()


class TinyPointNet(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lift, self.head = torch.nn.Linear(3, 16), torch.nn.Linear(16, 10)

    def forward(self, points):
        logits = self.head(self.lift(points).relu().amax(1))
        return logits


def load():
    network = TinyPointNet()
    network.load_state_dict(torch.load(DIRECTORY / "weights.pt"))
    return fgcore.wrap_model(network, fgcore.load_model("modelnet10").info.classes, points=300)
"""
TIMEOUT_MS = 60_000


def save_weights(path, seed):
    generator = torch.Generator().manual_seed(seed)
    shapes = {"lift.weight": (16, 3), "lift.bias": (16,), "head.weight": (10, 16), "head.bias": (10,)}
    torch.save({name: torch.randn(shape, generator=generator) / 2 for name, shape in shapes.items()}, path)


@pytest.fixture
def model_path(tmp_path):
    (path := tmp_path / "code" / "tiny.py").parent.mkdir()
    path.write_text(MODEL_SOURCE)
    save_weights(path.with_name("weights.pt"), 0)
    return path


def has_run(model_path):
    return model_path.with_name("executed").exists()


def click_run(qtbot):
    dialog = QApplication.activeModalWidget()
    qtbot.mouseClick(
        next(button for button in dialog.buttons() if button.text() == "Run"), Qt.MouseButton.LeftButton
    )


def test_from_the_chooser_through_evaluation_to_evidence_and_erasing(
    window, model_path, wait_until_idle, monkeypatch
):
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(model_path), ""))
    chooser = window.panel("prediction").models
    chooser.activated.emit(chooser.values.index(None))
    window.open_paths([bundled_samples()])
    wait_until_idle(window)
    result = window.session.result
    assert chooser.currentText() == "tiny.py:load" and window.panel("confusion").isVisible()
    expected = fgcore.load_model(f"{model_path}:load", "cpu").predict(result.shape, up="z")
    assert result.prediction.probabilities == pytest.approx(expected.probabilities)
    assert np.count_nonzero(result.kept_mask) == 300

    window.show_panel("grid")
    grid_panel = window.panel("grid")
    assert not grid_panel.sliders["k"].isEnabled() and "K does not apply" in grid_panel.explanation.text()
    grid_panel.sliders["grid"].number.setValue(9)
    window.session.set_color("evidence")
    wait_until_idle(window)
    evidence = window.session.result
    assert evidence.prediction.probabilities == pytest.approx(expected.probabilities)
    assert (evidence.grid.size, len(evidence.coloring.cells)) == (9, len(evidence.grid.cells))
    assert np.any(evidence.coloring.cells)

    window.session.erase(Box((0, 0, 0), (0.5, 1, 1)))
    window.session.compare(model="modelnet10")
    window.show_panel("network")
    wait_until_idle(window)
    erased, built_in = window.session.results
    assert erased.prediction.probabilities != pytest.approx(expected.probabilities)
    assert (erased.uses_grid, built_in.uses_grid) == (False, True)
    assert "do not apply" in window.panel("network").empty.text()
    assert window.errors == []


def test_the_prediction_follows_a_change_of_the_weights_file(window, model_path, qtbot, wait_until_idle):
    window.session.set_model(name := f"{model_path}:load")
    wait_until_idle(window)
    old_result = window.session.result
    save_weights(model_path.with_name("weights.pt"), 1)
    qtbot.waitUntil(lambda: window.session.result is not old_result, timeout=TIMEOUT_MS)
    expected = fgcore.load_model(name, "cpu").predict(old_result.shape, old_result.pane.effective_settings)
    probabilities = window.session.result.prediction.probabilities
    assert probabilities == pytest.approx(expected.probabilities)
    assert probabilities != pytest.approx(old_result.prediction.probabilities)


def test_a_failing_network_is_reported_and_runs_again_once_fixed(window, model_path, qtbot, wait_until_idle):
    window.session.set_model(f"{model_path}:load")
    wait_until_idle(window)
    for statement, cause in (
        ("raise KeyError('no layer')", "KeyError: 'no layer'"),
        ("return logits[:, :3]", "shape"),
        ("return logits * torch.nan", "NaN"),
        ("return logits +", "SyntaxError"),
    ):
        window.errors.clear()
        model_path.write_text(MODEL_SOURCE.replace("return logits", statement))
        qtbot.waitUntil(lambda: bool(window.errors), timeout=TIMEOUT_MS)
        wait_until_idle(window)
        assert cause in window.errors[0] and len(window.errors) == 1
        assert (
            window.session.result.prediction is None and window.panel("prediction").probabilities.bars == []
        )
    model_path.write_text(MODEL_SOURCE)
    qtbot.waitUntil(lambda: window.session.result.prediction is not None, timeout=TIMEOUT_MS)


def test_a_setting_that_the_network_rejects_can_be_changed_back(window, model_path, wait_until_idle):
    model_path.write_text(
        MODEL_SOURCE.replace("return logits", "return logits + points.view(-1, 900)[:, :1]")
    )
    window.session.set_model(f"{model_path}:load")
    control = window.panel("grid").sliders["points"]
    for point_count, has_prediction in ((512, False), (300, True)):
        wait_until_idle(window)
        assert control.isEnabled()
        control.number.setValue(point_count)
        wait_until_idle(window)
        assert (window.session.result.prediction is not None) == has_prediction


def test_a_workspace_that_names_a_python_file_asks_before_running_it(
    make_window, model_path, qtbot, wait_until_idle
):
    author_window = make_window()
    author_window.session.set_model(name := f"{model_path}:load")
    wait_until_idle(author_window)
    author_window.documents.save_workspace(path := model_path.with_name("work.fgview"))
    author_window.close()
    model_path.with_name("executed").unlink()

    window = make_window(path)
    dialog = QApplication.activeModalWidget()
    assert isinstance(dialog, QMessageBox) and name in dialog.text()
    qtbot.keyClick(dialog, Qt.Key.Key_Return)
    wait_until_idle(window)
    assert (window.session.result.pane.model, window.documents.workspace_path) == ("modelnet10", None)
    window.store.change_pane("Restore a stored name", model=name)
    wait_until_idle(window)
    assert "only if you choose it" in window.errors[0]
    assert not has_run(model_path)

    window.open_paths([path])
    click_run(qtbot)
    wait_until_idle(window)
    assert window.session.result.model.name == "tiny.py:load" and has_run(model_path)


def test_a_dropped_python_file_asks_and_a_checkpoint_gets_instructions(
    window, model_path, qtbot, wait_until_idle
):
    window.open_paths([model_path.with_name("weights.pt")])
    assert "fgcore.wrap_model(" in window.errors[0]
    window.open_paths([model_path])
    qtbot.keyClick(QApplication.activeModalWidget(), Qt.Key.Key_Escape)
    wait_until_idle(window)
    assert not has_run(model_path)
    window.open_paths([model_path])
    click_run(qtbot)
    wait_until_idle(window)
    assert window.session.result.model.name == "tiny.py:load"


def test_a_part_network_that_takes_the_category_lets_the_user_choose_it(window, write_mesh, wait_until_idle):
    def label_by_height(points, category):
        return torch.stack([points[..., 2], -points[..., 2]] * 2, dim=-1)

    parts = {"valve": ("stem", "body"), "pump": ("motor", "base")}
    model = fgcore.wrap_model(label_by_height, list(parts), parts=parts, points=300)
    window.open_paths([write_mesh()])
    window.store.change_pane(None, model=window.session.resources.register_model(model), color="parts")
    window.show_panel("parts")
    wait_until_idle(window)
    assert "category" in window.errors[0]
    chooser = window.panel("parts").category
    chooser.activated.emit(chooser.values.index("pump"))
    wait_until_idle(window)
    assert [row.name for row in window.panel("parts").table.rows[1:]] == ["motor", "base"]
