"""Whole journeys in the real window, with the mouse and keys."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog

import fgcore
from fgcore.datasets.correction_store import CorrectionStore
from fgcore.datasets.verdicts import Verdict
from fgviewer.workbench import tour
from fgviewer.workbench.selection import JUDGED

Key = Qt.Key
LEFT_BUTTON = Qt.MouseButton.LeftButton


def test_find_out_why_a_desk_is_predicted_as_a_table(
    make_window, furniture_directory, get_model, wait_until_idle, qtbot, click_cell, click_row, choose_item
):
    window = make_window(furniture_directory)
    model, confusion, samples = get_model(window), window.panel("confusion"), window.panel("samples")
    assert confusion.isVisible() and samples.gallery.delegate.is_tiled
    assert 0.6 < confusion.matrix.width() / confusion.matrix.height() < 1.6

    cell = confusion.find_cell("desk", "table")
    click_cell(confusion.matrix, *cell)
    wait_until_idle(window)
    names = samples.gallery.names
    outcomes = [model.get_outcome(name) for name in names]
    assert confusion.matrix.get_cell(*cell).text == str(len(names))
    assert {(outcome.truth, outcome.label) for outcome in outcomes} == {("desk", "table")}
    assert outcomes == sorted(outcomes, key=lambda outcome: -outcome.confidence)
    assert window.session.result.pane.source.name == names[0]

    qtbot.keyClick(window, Key.Key_E)
    qtbot.keyClick(samples.gallery, Key.Key_Right)
    wait_until_idle(window)
    before = window.session.result
    assert (before.pane.source.name, before.prediction.best_label) == (names[1], "table")
    assert samples.gallery.currentIndex().row() == 1
    assert "desk, not table" in before.coloring.title
    assert before.coloring.on_shape and np.ptp(before.coloring.cells) > 0

    qtbot.keyClick(window, Key.Key_BracketRight)
    wait_until_idle(window)
    after = window.session.result
    assert after.grid.size > before.grid.size
    assert len(after.coloring.cells) == len(after.grid.cells)
    assert samples.run_status.label.text().startswith("Out of date")

    qtbot.keyClick(window, Key.Key_1)
    qtbot.keyClick(window, Key.Key_V)
    qtbot.keyClicks(window.focusWidget(), "no drawers, 4 legs")
    window.close()  # before the delay after which the note is saved

    window = make_window(furniture_directory)
    samples = window.panel("samples")
    choose_item(samples.status, JUDGED)
    assert samples.gallery.names == [names[1]]
    click_row(samples.gallery, 0)
    wait_until_idle(window)
    assert samples.verdict_box.buttons["wrong label"].isChecked()
    assert samples.verdict_box.note.text() == "no drawers, 4 legs"
    stored = CorrectionStore(fgcore.open_dataset(furniture_directory)).read()
    assert stored.verdicts == {names[1]: Verdict("wrong label", "no drawers, 4 legs", "table")}
    assert not window.errors


def test_matrix_view_and_library_agree_on_every_sample(workbench_window, get_model, wait_until_idle, qtbot):
    window, network = workbench_window, fgcore.load_model("modelnet10", "cpu")
    model = get_model(window)
    for sample in model.playlist.samples:
        result, outcome = window.session.result, model.get_outcome(sample.name)
        expected = network.predict(fgcore.load(sample.path), model.evaluation.settings)
        assert result.pane.source.name == sample.name
        assert result.prediction.best_label == outcome.label == expected.best_label
        probabilities = list(result.prediction.probabilities.values())
        np.testing.assert_allclose(probabilities, outcome.probabilities, atol=1e-4)
        qtbot.keyClick(window, Key.Key_Right)
        wait_until_idle(window)


@pytest.mark.parametrize("class_pair", [("desk", "table"), ("bed", "monitor")])
def test_the_tour_shows_evidence_whether_or_not_the_model_confuses_the_pair(
    window, get_model, wait_until_idle, monkeypatch, class_pair
):
    monkeypatch.setattr(tour, "CLASS_PAIR", class_pair)
    window.session.set_model("modelnet40")
    window.action("Tour the bundled samples").trigger()
    wait_until_idle(window)
    model, result = get_model(window), window.session.result
    assert window.panel("confusion").isVisible()
    assert (model.evaluation.model, model.is_stale) == ("modelnet10", False)
    assert {sample.truth for sample in model.playlist.samples} <= set(class_pair)
    assert model.current_sample == model.playlist.samples[0]
    assert result.coloring.title.startswith(f"Evidence: {model.current_sample.truth}, not")
    is_wrong = [model.get_outcome(name).wrong for name in model.playlist.row_by_name]
    assert is_wrong[0] or not any(is_wrong)
    assert not window.errors


def test_relabeling_several_samples_changes_only_the_corrected_metrics(
    workbench_window,
    get_model,
    wait_until_idle,
    qtbot,
    click_cell,
    click_row,
    choose_item,
    tmp_path,
    monkeypatch,
):
    window = workbench_window
    model, confusion, samples = get_model(window), window.panel("confusion"), window.panel("samples")
    run, cell = model.run, confusion.find_cell("desk", "table")
    click_cell(confusion.matrix, *cell)
    names = samples.gallery.names
    click_row(samples.gallery, 0)
    click_row(samples.gallery, 2, Qt.KeyboardModifier.ControlModifier)
    choose_item(samples.verdict_box.label_box, "table")
    wait_until_idle(window)
    assert model.verdict_store.verdicts == dict.fromkeys(names[0:3:2], Verdict("wrong label", "", "table"))
    original, switch = run.evaluation.accuracy, confusion.score_switch
    corrected = original + 2 / len(run.evaluation.outcomes)
    assert model.run is run
    assert switch.original_button.text() == f"Original {original:.1%}"
    assert switch.corrected_button.text() == f"Corrected {corrected:.1%}"
    assert (samples.gallery.names, confusion.matrix.get_cell(*cell).text) == (names, str(len(names)))

    qtbot.mouseClick(switch.corrected_button, LEFT_BUTTON)
    assert confusion.matrix.get_cell(*cell).text == str(len(names) - 2)
    monkeypatch.setattr(window, "prompt_for_save_path", lambda *_: tmp_path / "report.html")
    window.action("Report (HTML)…").trigger()
    wait_until_idle(window)
    report = (tmp_path / "report.html").read_text()
    assert all(text in report for text in ("Corrected accuracy", f"{original:.1%}", f"{corrected:.1%}"))

    while model.verdict_store.verdicts:
        assert len(model.verdict_store.verdicts) == 2  # one undo entry for both
        window.store.undo()
    wait_until_idle(window)
    assert model.evaluation is run.evaluation and not switch.corrected_button.isVisible()


def test_find_and_fix_swapped_part_labels_and_compare_runs_after_a_restart(
    make_window, parts_directory, get_model, show_panel, wait_until_idle, qtbot, click_row, monkeypatch
):
    source_bytes = {path: path.read_bytes() for path in parts_directory.rglob("*.ply")}
    window = make_window(parts_directory)
    model = get_model(window)
    assert window.panel("part_scores").isVisible()
    assert [result.pane.color for result in window.session.results] == ["parts", "truth"]

    labels = show_panel(window, "labels")
    assert labels.suspects[0].name == "farmhouse-table"
    click_row(labels.suspect_table, 0)
    why = show_panel(window, "why")
    qtbot.waitUntil(lambda: why.stability_section.stability is not None, timeout=60_000)
    explanation = why.part_evidence.explanation.text()
    assert all(word in explanation for word in ("top", "leg", "swapped"))
    assert "IoU" in why.stability_section.finding.text() and not why.class_evidence.isVisible()
    assert {outcome.truth for outcome, _ in why.neighbor_grid.neighbors} == {"table"}
    qtbot.keyClick(window, Key.Key_1)
    assert model.verdict_store.verdicts == {"farmhouse-table": Verdict("wrong label")}

    qtbot.mouseClick(why.part_evidence.swap_button, LEFT_BUTTON)
    wait_until_idle(window)
    original_iou, corrected_iou = (model.get_outcome("farmhouse-table", flag).iou for flag in (False, True))
    assert corrected_iou > original_iou + 0.3
    assert "swapped" not in why.part_evidence.explanation.text()
    corrected_miou = model.corrected.evaluation.instance_miou
    monkeypatch.setattr(QInputDialog, "getText", lambda *_, **__: ("baseline", True))
    window.action("Name this run…").trigger()
    wait_until_idle(window)
    assert not window.errors
    window.close()

    window = make_window(parts_directory)
    model = get_model(window)
    assert model.corrected.evaluation.instance_miou == corrected_miou
    window.store.change_settings("Change G", grid=8, k=1)
    qtbot.keyClick(window, Key.Key_F5)
    runs = show_panel(window, "runs")
    assert [result.grid.size for result in window.session.results] == [8, 8]
    qtbot.mouseClick(runs.corrected_button, LEFT_BUTTON)
    wait_until_idle(window)
    change = runs.comparison_view.compared.comparison.overall
    assert runs.before.currentText().startswith("baseline")
    assert (change.before, change.after) == pytest.approx((corrected_miou, model.evaluation.instance_miou))
    assert "corrected labels" in runs.headline.text() and "paired bootstrap" in runs.conclusion.text()
    assert {path: path.read_bytes() for path in parts_directory.rglob("*.ply")} == source_bytes
    assert not window.errors
