"""Each of the workbench's panels, used in the real window."""

import csv
import os
import shutil
import threading
from importlib.resources import files
from xml.etree import ElementTree

import numpy as np
from PySide6.QtCore import QPoint, Qt

from fgcore.datasets import get_default_sample
from fgviewer.workbench.exports import PLOTS
from fgviewer.workbench.model import EVALUATION_JOB

Key = Qt.Key
LEFT_BUTTON = Qt.MouseButton.LeftButton


def get_listed_names(window):
    return window.panel("samples").gallery.names


def get_shown_names(window):
    return [result.pane.source.name for result in window.session.results]


def test_a_neighbor_stays_beside_its_shape_only_until_another_shape_opens(
    workbench_window, get_model, show_panel, wait_until_idle, qtbot, click_cell, click_row
):
    window = workbench_window
    why = show_panel(window, "why")
    stability, grid = why.stability_section, why.neighbor_grid
    qtbot.waitUntil(lambda: stability.stability is not None, timeout=60_000)
    assert stability.stability.seeds[0].label == window.session.result.prediction.best_label
    neighbors = [outcome.sample for outcome, _ in grid.neighbors]
    assert {sample.split for sample in neighbors} == {"train"}

    qtbot.mouseClick(grid, LEFT_BUTTON, pos=grid.get_tile_rect(1).center())
    click_cell(stability.grid_map, 0, 2)
    wait_until_idle(window)
    first, second = window.session.results
    assert (first.grid.size, first.grid.k, second.pane.source.name) == (16, 1, neighbors[1].name)
    assert get_model(window).is_stale

    labels = show_panel(window, "labels")
    click_row(labels.suspect_table, 1)
    wait_until_idle(window)
    assert get_shown_names(window) == [labels.suspects[1].name]

    click_row(labels.duplicate_table, 0)
    wait_until_idle(window)
    assert get_shown_names(window) == ["coffee-desk", "coffee-table"]
    qtbot.keyClick(window, Key.Key_Right)
    wait_until_idle(window)
    assert get_shown_names(window) == ["coffee-table"]


def test_a_data_set_gets_its_model_when_the_second_pane_is_active(
    window, parts_directory, get_model, wait_until_idle, qtbot
):
    qtbot.keyClick(window, Key.Key_E)
    qtbot.keyClick(window, Key.Key_B)
    window.store.change(None, active=1)
    wait_until_idle(window)
    assert len(window.session.results) == 2
    window.open_paths([parts_directory])
    wait_until_idle(window)
    assert get_model(window).evaluation.model == "shapenetpart"
    panes = [(result.pane.model, result.pane.color) for result in window.session.results]
    assert panes == [("shapenetpart", "parts"), ("shapenetpart", "truth")]


def test_a_sweep_cell_applies_its_settings_and_the_runs_are_compared(
    workbench_window, get_model, show_panel, wait_until_idle, qtbot, click_cell, click_row
):
    window, model = workbench_window, get_model(workbench_window)
    before = model.evaluation
    window.store.change_settings("Use the wrong up axis", points=32, up="x")
    sweep = show_panel(window, "sweep")
    qtbot.mouseClick(sweep.start_button, LEFT_BUTTON)
    wait_until_idle(window)
    click_cell(sweep.score_map, 1, 0)
    runs = show_panel(window, "runs")
    after, view = model.evaluation, runs.comparison_view
    assert (window.session.result.grid.size, window.session.result.grid.k, model.is_stale) == (8, 4, False)
    assert after.accuracy == sweep.results[8, 4].score
    broken = [
        name for name, outcome in after.by_name.items() if outcome.wrong and before.by_name[name].correct
    ]
    assert view.get_changed_names("Broken") == broken
    assert "McNemar" in runs.conclusion.text()
    assert {row[0] for row in view.class_table.rows} == {"chair", "desk", "table"}
    chair = before.classes.index("chair")
    cell = view.matrix.get_cell(view.matrix.row_names.index("chair"), view.matrix.column_names.index("chair"))
    assert (
        int(cell.text.replace("−", "-") or 0)
        == after.confusion[chair, chair] - before.confusion[chair, chair]
    )

    qtbot.mouseClick(view.page_buttons["Samples"], LEFT_BUTTON)
    click_row(view.sample_tables["Broken"], 0)
    wait_until_idle(window)
    labels = [result.prediction.best_label for result in window.session.results]
    assert labels == [evaluation.by_name[broken[0]].label for evaluation in (before, after)]

    model.open_saved_run(model.history.runs[0])
    wait_until_idle(window)
    np.testing.assert_array_equal(model.evaluation.confusion, before.confusion)


def test_the_map_and_the_class_table_list_their_samples(
    workbench_window, get_model, show_panel, qtbot, click_row
):
    window, model = workbench_window, get_model(workbench_window)
    plot = show_panel(window, "map").scatter_plot
    middle, bottom = plot.width() // 2, plot.height() - 1
    qtbot.mousePress(plot.viewport(), LEFT_BUTTON, pos=QPoint(1, 1))
    for corner in (QPoint(middle, 1), QPoint(middle, bottom)):
        qtbot.mouseMove(plot.viewport(), corner)
    qtbot.mouseRelease(plot.viewport(), LEFT_BUTTON, pos=QPoint(1, bottom))
    is_inside = plot.get_pixel_positions()[:, 0] < middle
    assert set(get_listed_names(window)) == set(np.array(list(model.evaluation.by_name))[is_inside])

    classes = show_panel(window, "classes")
    click_row(classes.class_table, 0)
    listed_classes = {model.dataset.by_name[name].truth for name in get_listed_names(window)}
    assert listed_classes == {classes.class_table.rows[0][0]}
    assert classes.summary_table.rows[0] == ("Accuracy", f"{model.evaluation.accuracy:.1%}")


def test_a_cell_of_the_part_matrix_highlights_its_points(
    workbench_window, get_model, show_panel, wait_until_idle, qtbot, click_cell
):
    window, model = workbench_window, get_model(workbench_window)
    window.session.set_model("shapenetpart")
    qtbot.keyClick(window, Key.Key_F5)
    panel = show_panel(window, "part_scores")
    ious = [outcome.iou for name in get_listed_names(window) if (outcome := model.get_outcome(name))]
    assert ious == sorted(ious)
    counts = model.evaluation.part_confusion(panel.category)
    truth, predicted = np.unravel_index((counts * (1 - np.eye(*counts.shape))).argmax(), counts.shape)
    click_cell(panel.matrix, truth, predicted)
    wait_until_idle(window)
    result = window.session.result
    is_highlighted = result.coloring.points == 0
    assert set(result.gather_point_values(result.shape.labels)[is_highlighted]) == {truth}
    assert set(result.segmentation.labels[is_highlighted]) == {predicted}


def test_exports_and_the_workspace(
    workbench_window, get_model, make_window, show_panel, wait_until_idle, qtbot, tmp_path, monkeypatch
):
    window, model = workbench_window, get_model(workbench_window)
    qtbot.keyClick(window, Key.Key_2)
    monkeypatch.setattr(window, "prompt_for_save_path", lambda title, name, filters: tmp_path / name)
    for text in ("Predictions and verdicts (CSV)…", "Embeddings (NPZ)…", "Sweep accuracy…"):
        window.action(text).trigger()
    wait_until_idle(window)
    assert {path.suffix for path in tmp_path.glob("furniture-*")} == {".csv", ".npz"}  # no sweep has run
    rows = csv.DictReader((tmp_path / "furniture-modelnet10.csv").read_text("utf-8-sig").splitlines())
    assert [row["name"] for row in rows if row["verdict"] == "ambiguous"] == [model.current_sample.name]

    window.panel("sweep").start_sweep()
    for title, expected_text in (
        ("Confusion matrix", "night_stand"),
        ("Precision-recall curves", "recall"),
        ("Sweep accuracy", "G 64"),
        ("Embedding map", "chair"),
    ):
        show_panel(window, PLOTS[title][0])
        window.action(f"{title}…").trigger()
        svg = ElementTree.parse(tmp_path / f"furniture-modelnet10-{title.lower().replace(' ', '-')}.svg")
        assert expected_text in {(element.text or "").strip() for element in svg.findall(".//{*}text")}

    qtbot.keyClick(window, Key.Key_Right)
    wait_until_idle(window)
    window.documents.save_workspace(tmp_path / "work.fgview")
    restored = get_model(make_window(tmp_path / "work.fgview"))
    assert list(restored.playlist.row_by_name) == get_listed_names(window)
    assert restored.current_sample == model.current_sample


def test_the_sliders_stay_live_while_evaluating_and_cancel_keeps_the_finished_samples(
    workbench_window, get_model, wait_until_idle, qtbot, monkeypatch
):
    from fgcore.analysis import evaluation

    window, model = workbench_window, get_model(workbench_window)
    release, predict = threading.Event(), evaluation.Evaluator._predict

    def block_after_first_batch(evaluator, items):
        if hasattr(evaluator, "has_started"):
            release.wait(60)
        evaluator.has_started = True
        predict(evaluator, items)

    for name, value in (("INITIAL_BATCH_SIZE", 8), ("REPORT_INTERVAL", -1)):
        monkeypatch.setattr(evaluation, name, value)
    monkeypatch.setattr(evaluation.Evaluator, "_predict", block_after_first_batch)
    qtbot.keyClick(window, Key.Key_F5)
    qtbot.waitUntil(lambda: model.evaluation is not None, timeout=60_000)
    window.store.change_settings("Change G", grid=9)
    qtbot.waitUntil(lambda: window.session.result.grid.size == 9, timeout=60_000)
    next(job for job in window.jobs.running if job.key == EVALUATION_JOB).cancel()
    release.set()
    wait_until_idle(window)
    assert model.evaluation.confusion.sum() == 8
    assert "Only 8 of" in window.panel("confusion").warning.text()
    assert len(model.history.runs) == 1


def test_search_and_separately_opened_files(window, furniture_directory, get_model, wait_until_idle, qtbot):
    model = get_model(window)
    window.action("Search samples").trigger()
    qtbot.keyClicks(window.panel("samples").search, "SPINDLE arm")
    assert get_listed_names(window) == ["spindle-armchair"]
    paths = sorted((furniture_directory / "chair" / "train").iterdir())[:2]
    window.open_paths(paths)
    model.start_evaluation()
    wait_until_idle(window)
    assert sorted(get_listed_names(window)) == [path.name for path in paths]
    assert model.current_sample.path == paths[0]
    assert not any(outcome.wrong for outcome in model.evaluation.outcomes)


def test_an_unreadable_first_file_keeps_the_data_sets_model_and_a_rewritten_model_is_stale(
    window, get_model, show_panel, wait_until_idle, tmp_path
):
    for name in ("lamp", "mug"):
        (tmp_path / "shapes" / name).mkdir(parents=True)
        shutil.copy(get_default_sample(), tmp_path / "shapes" / name / f"{name}.ply")
    (tmp_path / "shapes" / "lamp" / "a-cut.off").write_text("OFF\n9 9 0\n")
    window.open_paths([tmp_path / "shapes"])
    wait_until_idle(window)
    model = get_model(window)
    assert window.session.result.pane.model == model.run.config.model != "modelnet10"
    assert model.current_sample is not None and not model.is_stale

    model_path = shutil.copy(files("fgassets") / "models" / "modelnet10.safetensors", tmp_path)
    window.session.set_model(model_path)
    model.start_evaluation()
    sweep = show_panel(window, "sweep")
    sweep.start_sweep()
    wait_until_idle(window)
    labels = (sweep.description, window.panel("samples").run_status.label)
    assert not any(label.text().startswith("Out of date") for label in labels)
    os.utime(model_path, (1, 1))
    window.session.set_model(model_path)
    wait_until_idle(window)
    assert all(label.text().startswith("Out of date") for label in labels)
