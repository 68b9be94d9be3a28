"""The workbench on a user's network, and on a predictions file."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from fgcore import open_dataset
from fgviewer.workbench.panels.unmatched_dialog import UnmatchedNamesDialog

Key = Qt.Key

# Tall shapes are chairs and wide ones tables; nothing is ever a desk.
NETWORK_SOURCE = """
import torch
import fgcore

class ExtentNetwork(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(3, 3, bias=False)
        self.head.weight.data = torch.tensor([[-2.0, -2.0, 5.0], [1.0, 1.0, -2.5], [2.0, 2.0, -2.0]])

    def forward(self, points):
        return self.head(points.std(dim=1))

def load():
    return fgcore.wrap_model(ExtentNetwork(), ["Chair", "Desk", "Table"], points=256)
"""


def test_a_users_network_goes_through_the_whole_journey(
    workbench_window,
    get_model,
    show_panel,
    wait_until_idle,
    qtbot,
    click_cell,
    click_row,
    tmp_path,
    monkeypatch,
):
    window, path = workbench_window, tmp_path / "network.py"
    model = get_model(window)
    path.write_text(NETWORK_SOURCE)
    window.session.set_model(f"{path}:load")
    qtbot.keyClick(window, Key.Key_F5)
    confusion = show_panel(window, "confusion")
    click_cell(confusion.matrix, *confusion.find_cell("Desk", "Table"))
    qtbot.keyClick(window, Key.Key_E)
    qtbot.keyClick(window, Key.Key_BracketRight)
    why = show_panel(window, "why")
    qtbot.waitUntil(lambda: why.stability_section.stability is not None, timeout=60_000)
    result = window.session.result
    assert (result.pane.source.truth, result.prediction.label) == ("desk", "Table")
    assert "Desk, not Table" in result.coloring.title and np.ptp(result.coloring.cells) > 0
    assert not model.is_stale  # G sets only the size of the occlusion cells
    assert "Desk wins 0 of 20 seeds" in why.stability_section.finding.text()
    assert why.stability_section.no_grid_message.isVisible()
    assert len(why.neighbor_grid.neighbors) == 8

    assert len(show_panel(window, "map").scatter_plot.positions) == len(model.evaluation.outcomes)
    assert "dining-desk" in {suspect.name for suspect in show_panel(window, "labels").suspects}
    assert "G and K do not apply" in show_panel(window, "sweep").empty_message.text()
    monkeypatch.setattr(window, "prompt_for_save_path", lambda title, name, filters: tmp_path / name)
    window.action("Report (HTML)…").trigger()

    view = show_panel(window, "runs").comparison_view
    assert model.evaluation.model in next(tmp_path.glob("*.html")).read_text()
    qtbot.mouseClick(view.page_buttons["Samples"], Qt.MouseButton.LeftButton)
    click_row(view.sample_tables["Broken"], 0)
    wait_until_idle(window)
    built_in, custom = window.session.results
    assert built_in.prediction.best_label == custom.pane.source.truth != custom.prediction.label.lower()


def test_a_predictions_file_opens_as_an_evaluation(
    window, furniture_directory, get_model, show_panel, wait_until_idle, click_cell, make_window, tmp_path
):
    missing, *samples = open_dataset(furniture_directory).split("test")
    rows = [
        f"{sample.name},{'chair' if sample.name == 'dining-desk' else sample.truth}" for sample in samples
    ]
    path = tmp_path / "server.csv"
    path.write_text("\n".join(["name,label", *rows, "no-such-shape,desk"]))
    window.session.dataset_context.predictions_path = path
    window.open_paths([furniture_directory])
    wait_until_idle(window)
    model, confusion = get_model(window), window.panel("confusion")
    assert confusion.isVisible() and model.evaluation.accuracy == 1 - 1 / len(samples)
    click_cell(confusion.matrix, *confusion.find_cell("desk", "chair"))
    assert window.panel("samples").gallery.names == ["dining-desk"]

    confusion.unmatched_button.click()
    dialog = window.findChild(UnmatchedNamesDialog)
    assert dialog.unmatched_names.toPlainText() == "no-such-shape"
    assert dialog.missing_names.toPlainText() == missing.name
    dialog.close()
    assert "needs embeddings" in show_panel(window, "map").empty_message.text()
    assert "holds only its predictions" in show_panel(window, "sweep").empty_message.text()
    assert show_panel(window, "classes").no_scores_message.isVisible()
    assert [suspect.name for suspect in show_panel(window, "labels").suspects] == ["dining-desk"]
    why = show_panel(window, "why")
    assert "no network" in why.warning.text() and "no embeddings" in why.neighbor_grid.message
    assert not window.errors

    (tmp_path / "empty.csv").write_text("name,label\n")
    model.open_predictions(tmp_path / "empty.csv")
    wait_until_idle(window)
    assert "empty.csv" in window.errors[-1] and model.run.predictions_path == path

    window.documents.save_workspace(tmp_path / "work.fgview")
    assert get_model(make_window(tmp_path / "work.fgview")).run.predictions_path == path


def test_part_predictions_from_a_file_are_shown_beside_the_truth(
    make_window, parts_directory, get_model, wait_until_idle, tmp_path, monkeypatch
):
    dataset, directory = open_dataset(parts_directory), tmp_path / "server"
    directory.mkdir()
    for sample in dataset.split("test"):
        labels = dataset.load(sample).labels
        np.savetxt(directory / f"{sample.name}.txt", labels * (sample.name != "pedestal-table"), "%d")
    window = make_window(parts_directory)
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(directory))
    window.action("Open a directory of part predictions…").trigger()
    wait_until_idle(window)
    window.session.dataset_context.show_samples("Worst", [get_model(window).playlist.samples[0].name])
    wait_until_idle(window)
    predicted, truth = window.session.results
    assert predicted.pane.source.name == "pedestal-table"
    assert {predicted.coloring.scale.names[label] for label in predicted.coloring.shape} == {"top"}
    assert len(set(truth.coloring.shape)) > 1
    assert predicted.coloring.scale.notes[predicted.coloring.scale.names.index("leg")] == "IoU 0"
    assert not window.errors
