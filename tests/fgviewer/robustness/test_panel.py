"""The Robustness panel, in the real window."""

import shutil
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QFileDialog

import fgcore
from fgcore.analysis.corruptions import CORRUPTIONS, Corruption, sample_cloud
from fgcore.analysis.robustness import measure_robustness
from fgcore.datasets import Sample, bundled_samples
from fgviewer.robustness.corruption_card import CorruptionCard
from fgviewer.robustness.measurement import select_subset
from fgviewer.robustness.model_selector import make_unique_titles

LEFT_BUTTON = Qt.MouseButton.LeftButton
# Tall shapes are chairs, and so is every cloud that has lost over half of its points.
NETWORK_SOURCE = """
import torch
import fgcore

def classify(points):
    spread = points.std(dim=1)
    is_sparse = torch.tensor([len(cloud.unique(dim=0)) < 120 for cloud in points])
    chair = 10 * (spread[:, 2] - spread[:, :2].amax(dim=1)) + 20 * is_sparse
    return torch.stack([chair, -chair], dim=1)

def load():
    return fgcore.wrap_model(classify, ["chair", "table"], points=256)
"""


@pytest.fixture
def dataset_directory(tmp_path):
    root = tmp_path / "furniture"
    for name in ("chair", "table"):
        shutil.copytree(bundled_samples() / name / "test", root / name / "test")
    (root / "fgdataset.json").write_text('{"version": 1, "up": "z"}')
    return root


@pytest.fixture
def network_name(tmp_path):
    (path := tmp_path / "network.py").write_text(NETWORK_SOURCE)
    return f"{path}:load"


@pytest.fixture
def window(make_window, dataset_directory):
    window = make_window(dataset_directory)
    window.session.set_model("modelnet10")
    window.show_panel("robustness")
    return window


@pytest.fixture
def panel(window):
    return window.panel("robustness")


@pytest.fixture
def measure(window, panel, qtbot, wait_until_idle):
    def click_measure():
        qtbot.mouseClick(panel.start_button, LEFT_BUTTON)
        wait_until_idle(window)

    return click_measure


@pytest.fixture
def click_point(window, panel, qtbot, wait_until_idle):
    def click(plot_title, curve_index, severity):
        panel.scope_chooser.activated.emit(panel.scope_chooser.findText(plot_title))
        wait_until_idle(window)
        position = panel.plot.get_point_position(curve_index, severity)
        qtbot.mouseClick(panel.plot.viewport(), LEFT_BUTTON, pos=position)
        wait_until_idle(window)

    return click


def add_model_file(panel, monkeypatch, path):
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *arguments: (str(path), ""))
    menu = panel.model_selector.menu()
    menu.aboutToShow.emit()
    menu.actions()[-1].trigger()


def test_a_point_lists_its_broken_shapes_and_each_reproduces_in_the_view(
    window, panel, measure, click_point, network_name, dataset_directory, qtbot, wait_until_idle, monkeypatch
):
    add_model_file(panel, monkeypatch, network_name.removesuffix(":load"))
    measure()
    expected = measure_robustness(fgcore.load_model(network_name), fgcore.open_dataset(dataset_directory))
    assert [series.name for series in panel.plot.series] == ["modelnet10", "network.py:load"]
    scores = np.reshape([result.score for result in expected.results], (len(CORRUPTIONS), 5))
    np.testing.assert_allclose(panel.plot.series[1].y, [expected.clean.score, *scores.mean(axis=0)])

    click_point("Global drop", 1, 5)
    (dropped,) = (result for result in expected.results if result.corruption == Corruption("drop_global", 5))
    table = panel.broken_list.table
    assert sorted(row[0] for row in table.rows) == sorted(dropped.broken) and len(table.rows) > 2
    qtbot.mouseClick(table.viewport(), LEFT_BUTTON, pos=table.visualRect(table.model().index(1, 0)).center())
    qtbot.keyClick(window, Qt.Key.Key_Right)
    wait_until_idle(window)
    result, name = window.session.result, table.rows[2][0]
    assert (result.pane.source.name, result.pane.model) == (name, network_name)
    assert result.pane.corruption == dropped.corruption and table.currentIndex().row() == 2
    probabilities = list(result.prediction.probabilities.values())
    np.testing.assert_allclose(probabilities, dropped.evaluation.by_name[name].probabilities, atol=1e-5)
    assert window.findChild(CorruptionCard).isVisible() and not panel.warnings.isVisible()

    click_point("Mean of all corruptions", 1, 5)
    broken_names = {name for r in expected.results if r.corruption.severity == 5 for name in r.broken}
    assert sorted(row[0] for row in table.rows) == sorted(broken_names)
    for row in table.rows:
        assert CORRUPTIONS[window.store.state.pane.corruption.name] == row[1]
        window.session.step(1)

    window.store.change_settings("Change the seed", seed=1)
    wait_until_idle(window)
    assert panel.warnings.text().startswith("Out of date") and not window.errors


def test_a_failing_model_is_reported_and_the_others_are_plotted_and_exported(
    window, panel, measure, network_name, tmp_path, monkeypatch
):
    (failing_path := tmp_path / "failing.py").write_text(
        "def load():\n    raise ValueError('<b>no weights')\n"
    )
    window.action("Robustness curves").trigger()
    assert "nothing to save" in window.banner.message.text()
    window.session.resources.allow_model(network_name)
    add_model_file(panel, monkeypatch, failing_path)
    panel.model_selector.set_chosen_names([f"{failing_path}:load", network_name])
    measure()
    assert "failing.py:load failed" in panel.warnings.text() and "<b>no weights" in panel.warnings.text()
    assert [series.name for series in panel.plot.series] == ["network.py:load"]

    for suffix in ("svg", "pdf"):
        monkeypatch.setattr(window, "prompt_for_save_path", lambda *_, s=suffix: tmp_path / f"plot.{s}")
        panel.export_button.click()
    svg_text = " ".join(" ".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()).split())
    for expected in ("Accuracy", "network.py:load", "9 shapes of furniture", "not the published"):
        assert expected in svg_text
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")
    assert "not the published" in panel.provenance.text() and panel.provenance.isVisible()


def test_stopping_keeps_the_partial_curves_and_another_dataset_clears_them(
    window, panel, network_name, qtbot, wait_until_idle, monkeypatch, dataset_directory
):
    resume = threading.Event()

    def block_after_two_samples(model, dataset, samples, settings, on_progress, **options):
        partial = measure_robustness(model, dataset, samples[:2], settings)
        on_progress(replace(partial, clean=replace(partial.clean, total=len(samples))))
        resume.wait()
        return measure_robustness(model, dataset, samples[:3], settings)

    monkeypatch.setattr("fgcore.analysis.robustness.measure_robustness", block_after_two_samples)
    window.session.set_model(network_name)
    window.action("Measure the data set's robustness").trigger()
    qtbot.waitUntil(lambda: len(panel.plot.series) == len(CORRUPTIONS), timeout=120_000)
    assert panel.start_button.text() == "Stop"
    qtbot.mouseClick(panel.start_button, LEFT_BUTTON)
    resume.set()
    wait_until_idle(window)
    assert panel.status.text().startswith("Stopped") and panel.status.text().endswith("2 done.")
    assert panel.start_button.text() == "Measure" and len(panel.plot.series) == len(CORRUPTIONS)

    window.action("Jitter").trigger()
    window.open_paths([dataset_directory / "chair" / "test"])
    wait_until_idle(window)
    assert panel.measurement is None and not panel.plot.series
    assert window.store.state.pane.corruption is None


def test_a_part_model_is_plotted_by_miou(make_window, tmp_path, qtbot, wait_until_idle):
    bundled, root = fgcore.open_dataset(bundled_samples()), tmp_path / "parts"
    (root / "chair").mkdir(parents=True)
    for name in ("office-chair", "ladder-back-chair"):
        cloud = sample_cloud(bundled.load(bundled.by_name[name]), fgcore.Settings(points=512))
        rows = np.column_stack([cloud.points, cloud.labels])
        np.savetxt(
            root / "chair" / f"{name}.csv", rows, "%.5f,%.5f,%.5f,%d", header="x,y,z,label", comments=""
        )
    shutil.copy(bundled_samples() / "fgdataset.json", root)
    window = make_window(root)
    window.action("Measure the data set's robustness").trigger()
    wait_until_idle(window)
    panel = window.panel("robustness")
    assert panel.plot.title == "Instance mIoU"
    worst_index = np.argmin([series.y[5] for series in panel.plot.series])
    qtbot.mouseClick(panel.plot.viewport(), LEFT_BUTTON, pos=panel.plot.get_point_position(worst_index, 5))
    wait_until_idle(window)
    broken = panel.broken_list.samples[0]
    assert [(pane.color, pane.corruption) for pane in window.store.state.panes] == [
        ("parts", broken.corruption),
        ("truth", broken.corruption),
    ]
    assert np.nanmean(window.session.result.scores.iou) == pytest.approx(broken.corrupted.iou, abs=1e-3)


def test_subsets_are_nested_and_keep_the_class_proportions():
    class_sizes = {"bed": 600, "desk": 300, "lamp": 100}
    samples = [
        Sample(f"{truth}{index}", Path(), truth, "test")
        for truth, size in class_sizes.items()
        for index in range(size)
    ]
    small, large = (select_subset(samples, count) for count in (50, 200))
    assert Counter(sample.truth for sample in small) == {"bed": 30, "desk": 15, "lamp": 5}
    assert set(small) < set(large) and small[:30] != samples[:30]
    assert select_subset(samples, None) == select_subset(samples, 5000) == samples


def test_model_files_of_the_same_name_get_distinct_titles():
    names = ["modelnet10", "/runs/a/best.safetensors", "/runs/b/best.safetensors", "/old/b/best.safetensors"]
    assert list(make_unique_titles(names).values()) == ["modelnet10", str(Path("a/best")), *names[2:]]


def test_building_the_panel_shows_no_other_window(make_window, qapp):
    shown_windows = []

    class ShowRecorder(QObject):
        def eventFilter(self, watched, event):
            if event.type() == QEvent.Type.Show and watched.isWidgetType() and watched.isWindow():
                shown_windows.append(watched)
            return False

    window = make_window()
    qapp.installEventFilter(recorder := ShowRecorder())
    window.show_panel("robustness")
    qapp.removeEventFilter(recorder)
    assert window.panel("robustness").isVisible() and not shown_windows
