"""Journeys in the real window."""

import json
import shutil

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QLabel
from typer.testing import CliRunner

import fgcore
from fgcore.cli import build_app
from fgviewer.scene.box_handles import compute_handle_positions
from fgviewer.state.camera import Camera
from fgviewer.widgets import theme
from tests.fgviewer.window.frames import frames_differ


def test_the_first_view_shows_sampling_and_a_prediction(window, grab_frame):
    result = window.session.result
    assert result.pane.source.synthetic
    assert 0.1 < result.grid.kept_fraction < 0.9
    assert window.panel("prediction").probabilities.label == result.prediction.label
    for layer in ("Mesh or cloud", "Cells", "Kept points", "Dropped points", "Solid cells", "Slice"):
        before = grab_frame(window)
        window.action(layer).trigger()
        assert frames_differ(before, grab_frame(window)), layer


def test_open_drag_both_sliders_and_pick_a_cell(
    window, write_mesh, wait_until_idle, drag, click_at, grab_frame
):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path := write_mesh()))])
    button, keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, button, keys))
    wait_until_idle(window)
    opened = window.session.result
    assert (
        opened.prediction.probabilities
        == fgcore.load_model(device="cpu").predict(fgcore.load(path)).probabilities
    )
    for name, fraction in (("grid", 0.07), ("k", 0.05), ("points", 0.6)):
        before, frame = window.session.result, grab_frame(window)
        slider = window.panel("grid").sliders[name].slider
        handle = QPoint(7 + (slider.width() - 14) * slider.value() // slider.maximum(), slider.height() // 2)
        drag(slider, handle, QPoint(int(slider.width() * fraction), handle.y()))
        wait_until_idle(window)
        result = window.session.result
        assert getattr(result.settings, name) != getattr(before.settings, name)
        assert result.prediction.probabilities != before.prediction.probabilities
        assert frames_differ(frame, grab_frame(window))

    options = [f"--{name}={getattr(result.settings, name)}" for name in ("grid", "k", "points")]
    printed = (
        CliRunner().invoke(build_app(), ["predict", str(path), "--json", "--device=cpu", *options]).stdout
    )
    shown = {bar.name: bar.probability for bar in window.panel("prediction").probabilities.bars}
    assert shown == pytest.approx(json.loads(printed)["probabilities"], abs=1e-6)

    grid, frame = result.grid, grab_frame(window)
    nearest = (grid.points @ window.view.canvas.camera.axes[2]).argmax()
    click_at(window, grid.points[nearest])
    cell = result.find_cell(window.store.state.cell)
    assert np.abs(grid.cells[cell] - grid.cells[grid.point_cells[nearest]]).max() <= 1
    kinds, count = [entry.kind for entry in window.panel("cell").table.entries], grid.counts[cell]
    assert (kinds.count("kept"), kinds.count("repeat")) == (min(count, grid.k), max(grid.k - count, 0))
    assert ("dropped" in kinds) == (count > grid.k)
    assert frames_differ(frame, grab_frame(window))

    for _ in range(3):
        window.action("Undo").trigger()
    assert window.store.state.pane == opened.pane
    assert window.errors == []


def test_an_invalid_file_is_reported_and_leaves_the_state_unchanged(
    window, tmp_path, wait_until_idle, grab_frame
):
    (invalid_path := tmp_path / "<b>truncated.off").write_text("OFF\n8 6 0\n0 0 0\n")
    state, frame = window.store.state, grab_frame(window)
    window.open_paths([invalid_path])
    wait_until_idle(window)
    assert window.banner.isVisible()
    assert "<b>truncated.off" in window.banner.message.text()
    rich_labels = [
        label for label in window.findChildren(QLabel) if label.textFormat() != Qt.TextFormat.PlainText
    ]
    assert not any("truncated.off" in label.text() for label in rich_labels)
    assert (window.store.state, window.store.undo_label, window.documents.recent) == (state, None, [])
    window.action("Cancel or deselect").trigger()
    wait_until_idle(window)
    assert not frames_differ(frame, grab_frame(window))


def test_the_pose_is_shown_and_can_be_overridden(make_window, write_mesh, tmp_path, wait_until_idle):
    points = fgcore.voxelize(fgcore.load(write_mesh()).points).points
    np.save(path := tmp_path / "outlier.npy", np.vstack([points[:1500], [90, 90, 90]]))
    window = make_window(path)
    window.show_panel("pose")
    pose = window.panel("pose")
    assert pose.outlier_count.text() == "1 found"
    assert window.session.result.prepared.up.upper() in pose.up.currentText()
    pose.up.activated.emit(pose.up.values.index("x"))
    pose.heading.setValue(30)
    pose.remove_outliers.click()
    wait_until_idle(window)
    prepared = window.session.result.prepared
    assert (prepared.up, prepared.heading, prepared.strays) == ("x", 30, 0)


def test_the_prediction_follows_the_erase_box_and_cancel_reverts_it(window, wait_until_idle, drag):
    unerased, canvas = window.session.result, window.view.canvas
    window.action("Erase cells in a box").trigger()
    wait_until_idle(window)
    first = window.session.result
    handle = compute_handle_positions(canvas.box)[0]
    start, end = canvas.camera.project(np.array([handle, handle - (0.25, 0, 0)]), canvas.pane_size)[0].astype(
        int
    )
    drag(canvas, QPoint(*start), QPoint(*end))
    wait_until_idle(window)
    assert len(window.session.result.grid.cells) < len(first.grid.cells) < len(unerased.grid.cells)
    window.action("Cancel or deselect").trigger()
    assert (window.store.state.pane, window.store.undo_label) == (unerased.pane, None)

    window.action("Erase cells in a box").trigger()
    window.view.box_prompt.apply.click()
    wait_until_idle(window)
    assert (window.session.result.pane, window.store.undo_label) == (first.pane, "Erase cells")
    assert "cells erased" in window.panel("prediction").note.text()


def test_two_panes_use_one_camera_and_the_sliders_control_the_active_one(
    window, wait_until_idle, drag, click_at, grab_frame
):
    window.resize(window.width() + window.view.canvas.width() % 2, window.height())  # for equal panes
    window.session.compare()
    wait_until_idle(window)
    drag(window.view.canvas, QPoint(100, 200), QPoint(170, 220))
    frame = grab_frame(window)
    half = frame.shape[1] // 2
    assert window.view.canvas.camera != Camera()
    assert np.abs(frame[:, :half] - frame[:, -half:]).mean() < 1
    click_at(window, (0.5, 0.5, 1.2), pane=1)
    window.panel("grid").sliders["grid"].number.setValue(40)
    wait_until_idle(window)
    assert [result.grid.size for result in window.session.results] == [16, 40]
    assert not frames_differ(frame[:, :half], grab_frame(window)[:, :half])


def test_a_restart_restores_a_moved_workspace_the_layout_and_the_theme(
    make_window, write_mesh, tmp_path, wait_until_idle, click_at, grab_frame
):
    window = make_window(write_mesh("before/meshes/chair.off"))
    window.session.keep_points(window.session.result.shape.points[:, 2] > 0.1, "Crop", color="height")
    window.store.change_settings("Settings", grid=12, k=2)
    window.view.canvas.set_camera(Camera(10, 40, 3))
    window.set_theme("dark")
    wait_until_idle(window)
    click_at(window, window.session.result.grid.points[0])
    window.show_panel("parts")
    window.dock_layout.areas["prediction"].close_button.click()
    wait_until_idle(window)
    window.documents.save_workspace(tmp_path / "before" / "work.fgview")
    result, frame, cell = window.session.result, grab_frame(window), window.store.state.cell
    window.close()
    shutil.move(tmp_path / "before", tmp_path / "after")
    theme.apply_theme("light")

    window = make_window(path := tmp_path / "after" / "work.fgview")
    assert window.session.result.prediction.probabilities == result.prediction.probabilities
    assert window.store.state.cell == cell is not None
    assert not frames_differ(frame, grab_frame(window))
    areas = window.dock_layout.areas
    assert (areas["right"].current_page.key, areas["prediction"].isVisible()) == ("parts", False)
    assert window.documents.workspace_path == path
    assert [recent.name for recent in window.documents.recent] == ["work.fgview", "work.fgview", "chair.off"]


def test_save_never_replaces_a_workspace_that_failed_to_open(window, tmp_path, wait_until_idle):
    window.documents.save_workspace(path := tmp_path / "work.fgview")
    path.write_text(path.read_text().replace('"modelnet10"', '"gone"'))
    window.open_paths([path])
    wait_until_idle(window)
    assert "gone: no such model" in window.errors[0]
    assert window.documents.workspace_path is None


def test_a_model_s_notices_are_shown_once(window, wait_until_idle):
    window.session.result.model.notices.append("The GPU ran out of memory.")
    window.action("Finer grid").trigger()
    wait_until_idle(window)
    assert window.banner.message.text() == "The GPU ran out of memory."
    window.banner.hide()
    window.action("Finer grid").trigger()
    wait_until_idle(window)
    assert not window.banner.isVisible()


def test_a_workspace_never_overwrites_a_shape_or_an_unconfirmed_file(window, write_mesh, monkeypatch):
    content = (mesh := write_mesh()).read_bytes()
    monkeypatch.setattr(window.documents, "prompt_for_save_path", lambda *arguments: mesh)
    for _ in range(2):
        window.action("Save workspace as").trigger()
    assert (mesh.read_bytes(), window.documents.workspace_path.name) == (content, "chair.off.fgview")
    assert ["already exists" in error for error in window.errors] == [True]
