import weakref

import laspy
import numpy as np
import pytest
import pyvista
from numpy.testing import assert_allclose, assert_array_equal
from PySide6.QtCore import Qt
from scipy.spatial.transform import Rotation

from fgcore import load
from fgcore.datasets import bundled_samples, get_default_sample
from fgcore.inference.prediction import Prediction
from fgcore.preprocessing.sampling import sample_points
from fgcore.shape import Shape
from fgviewer.scans import editor
from fgviewer.scans.editor import SCAN_MODEL
from fgviewer.state.view import Box

OFFSET = np.array([500_000, 5_000_000, 40])
FURNITURE = {"chair": (0.95, [1, 1], 5000), "table": (1.5, [3.5, 1.2], 7000), "sofa": (2.0, [2.2, 3.2], 9000)}


@pytest.fixture
def room(tmp_path):
    """A Y-up scan at survey coordinates, and each point's piece of furniture or -1."""
    random, parts = np.random.default_rng(0), []
    for name, (size, position, count) in FURNITURE.items():
        points = sample_points(load(sorted((bundled_samples() / name / "test").iterdir())[0]), count, 0)[0]
        points = (points - points.min(axis=0)) * size / np.ptp(points, axis=0).max()
        parts.append(points + np.array([*(position - points.max(axis=0)[:2] / 2), 0]))
    parts.append(np.vstack([random.random((30_000, 3)) * [4.8, 4.4, 0], random.uniform(-15, 20, (40, 3))]))
    instances = np.repeat([0, 1, 2, -1], [len(part) for part in parts])
    points = np.vstack(parts) + random.normal(0, 0.002, (len(instances), 3))
    order = random.permutation(len(instances))
    (tmp_path / "site").mkdir()
    np.savetxt(tmp_path / "site" / "room.xyz", points[order][:, [0, 2, 1]] * [1, 1, -1] + OFFSET, "%.4f")
    return tmp_path / "site" / "room.xyz", instances[order]


@pytest.fixture
def trigger_action(wait_until_idle, monkeypatch):
    """trigger_action(window, text, path): choose a menu entry, give its save dialog, and wait."""

    def trigger(window, text, path=None):
        monkeypatch.setattr(window.documents, "prompt_for_save_path", lambda *_: path)
        action = next(action for action in window.menus.entries if action.text().startswith(text))
        assert action.isEnabled()
        action.trigger()
        wait_until_idle(window)

    return trigger


def test_split_pick_segment_export_undo_and_reopen(
    make_window, room, trigger_action, wait_until_idle, click_at, tmp_path
):
    path, instances = room
    source_bytes = path.read_bytes()
    window = make_window(path)
    session, original = window.session, window.session.result.shape
    trigger_action(window, "Remove the floor")
    assert np.count_nonzero(instances[session.result.shape.rows] == -1) < 60
    assert session.result.prepared.up == "y"

    trigger_action(window, "Split into objects")
    panel = window.panel("scan")
    assert panel.object_table.topLevelItemCount() == 3
    chair = original.points[instances == 0]
    click_at(window, session.result.prepared.frame.to_unit(chair[[chair[:, 1].argmax()]])[0])
    wait_until_idle(window)
    picked = session.result.shape
    assert np.mean(instances[picked.rows] == 0) > 0.999 and len(picked.points) > 4800
    assert panel.object_table.currentItem().text(0) == f"3  {session.result.prediction.label}"

    assert session.result.pane.model == SCAN_MODEL

    window.store.change_pane("Segment", color="parts", category="chair")
    trigger_action(window, "Labelled points", tmp_path / "chair.las")
    exported = laspy.read(tmp_path / "chair.las")
    assert_allclose(exported.xyz, original.points[exported.row], rtol=0, atol=1e-3)
    assert_array_equal(exported.part, session.result.part_prediction.parts_at(picked.points)[0])
    heights = [exported.xyz[exported.part == part, 1].mean() for part in range(3)]
    assert heights == sorted(heights, reverse=True)  # back, seat, legs

    trigger_action(window, "Undo")
    trigger_action(window, "Undo")
    assert session.result.pane.color == "objects" and panel.object_table.currentIndex().row() == -1
    displayed_rows, names = session.result.shape.rows, list(session.result.coloring.scale.names)
    window.documents.save_workspace(path.with_name("room.fgview"))
    for _ in range(2):
        trigger_action(window, "Undo")
    assert session.result.shape is original and session.result.prepared.up == "y"
    assert path.read_bytes() == source_bytes and not window.errors
    window.close()

    moved = path.parent.rename(tmp_path / "moved")
    window = make_window(moved / "room.fgview")
    assert_array_equal(window.session.result.shape.rows, displayed_rows)
    assert list(window.session.result.coloring.scale.names) == names
    window.show_panel("scan")
    window.panel("scan").object_table.row_chosen.emit(2)
    wait_until_idle(window)
    assert_array_equal(window.session.result.shape.rows, picked.rows)
    assert not window.errors


def test_one_key_splits_a_room_and_the_next_file_has_no_scan_state(
    make_window, room, trigger_action, wait_until_idle, qtbot, tmp_path
):
    path, instances = room
    window = make_window(path)
    assert window.banner.isVisible() and window.panel("scan").isVisible()  # the floor was detected
    qtbot.keyClick(window.view.canvas, Qt.Key.Key_O)
    wait_until_idle(window)
    assert not window.banner.isVisible()
    trigger_action(window, "Scan with its objects", tmp_path / "objects.ply")
    objects = pyvista.read(tmp_path / "objects.ply")
    assert objects.n_points == len(instances)
    classes, labels = window.session.result.info.classes, load(tmp_path / "objects.ply").labels
    listed_labels = [prediction.label for prediction in window.panel("scan").classifier.predictions]
    assert [classes[int(np.median(labels[instances == instance]))] for instance in (2, 1, 0)] == listed_labels
    assert np.mean(labels[instances == -1] == -1) > 0.998

    window.open_paths([get_default_sample()])
    wait_until_idle(window)
    pane = window.store.state.pane
    assert (pane.effective_settings.up, pane.color, pane.mask, pane.model) == (
        "auto",
        "plain",
        None,
        "modelnet10",
    )
    trigger_action(window, "Undo")
    assert (window.session.result.pane.color, window.session.result.prepared.up) == ("objects", "y")


def test_crop_and_a_shape_without_a_floor(window, trigger_action, wait_until_idle, qtbot, tmp_path):
    np.save(tmp_path / "chair.npy", sample_points(window.session.result.shape, 5000, 0)[0])
    window.open_paths([tmp_path / "chair.npy"])
    wait_until_idle(window)
    before = window.session.result
    trigger_action(window, "Remove the floor")
    assert window.session.result.shape is before.shape and window.banner.isVisible()

    trigger_action(window, "Crop with a box")
    window.view.canvas.set_box(Box((-1, -1, 0.5), (2, 2, 2)), 0)
    qtbot.mouseClick(window.view.box_prompt.apply, Qt.MouseButton.LeftButton)
    wait_until_idle(window)
    upper = before.prepared.frame.to_unit(before.shape.points)[:, 2] >= 0.5
    assert_array_equal(window.session.result.shape.points, before.shape.points[upper])
    trigger_action(window, "Restore the whole scan")
    assert window.session.result.shape is before.shape


def test_up_direction_of_the_floor_does_not_apply_to_the_next_file(make_window, room, wait_until_idle):
    window = make_window(room[0])
    assert window.session.result.prepared.up == "y"
    window.open_paths([get_default_sample()])
    wait_until_idle(window)
    assert (window.store.state.pane.settings.up, window.session.result.prepared.up) == ("auto", "z")


def test_tilted_room_is_leveled_in_the_view_and_its_workspace_only(
    make_window, room, trigger_action, wait_until_idle, tmp_path
):
    path, instances = room
    points = (load(path).points - OFFSET) @ Rotation.from_rotvec([0.3, 0, 0.35]).as_matrix() + OFFSET
    np.save(path := tmp_path / "tilted.npy", points)

    def measure_floor_thickness(window):
        heights = window.session.result.prepared.frame.to_unit(points[instances == -1])[:, 2]
        return np.ptp(np.percentile(heights, [1, 99]))

    window = make_window(path)
    assert measure_floor_thickness(window) < 0.01 and "levelled 26°" in window.view.captions[0].settings
    window.show_panel("pose")
    window.panel("pose").keep_tilt_button.click()
    wait_until_idle(window)
    assert measure_floor_thickness(window) > 0.2
    trigger_action(window, "Split into objects")
    assert measure_floor_thickness(window) < 0.01
    window.documents.save_workspace(tmp_path / "tilted.fgview")

    window = make_window(tmp_path / "tilted.fgview")
    assert measure_floor_thickness(window) < 0.01
    window.open_paths([get_default_sample()])
    wait_until_idle(window)
    assert (window.session.result.settings.level, window.errors) == (None, [])


def test_large_masked_shape_is_released_before_the_next_is_built(
    make_window, room, trigger_action, monkeypatch
):
    for module in ("jobs.scheduler", "jobs.resource_cache"):
        monkeypatch.setattr(f"fgviewer.{module}.CACHED_POINTS", 1000)
    window = make_window(room[0])
    trigger_action(window, "Remove the floor")
    earlier, is_retained, subset = weakref.ref(window.session.result.shape), [], Shape.subset

    def record_subset(shape, keep):
        if (
            shape.points
            is window.session.resources.get_cached_shape(window.store.state.pane.source).shape.points
        ):
            is_retained.append(earlier() is not None)
        return subset(shape, keep)

    monkeypatch.setattr(Shape, "subset", record_subset)
    trigger_action(window, "Split into objects")
    assert set(is_retained) == {False}


def test_default_model_is_replaced_for_the_scan_only_and_a_chosen_model_stays(
    make_window, room, trigger_action, monkeypatch
):
    monkeypatch.setattr(editor, "SCAN_MODEL", "modelnet40")
    window = make_window(room[0])
    trigger_action(window, "Split into objects")
    assert window.session.result.pane.model == "modelnet40"
    trigger_action(window, "Restore the whole scan")
    assert (window.session.result.pane.model, window.session.result.pane.color) == ("modelnet10", "plain")
    window.session.set_model("modelnet10-paper")
    trigger_action(window, "Split into objects")
    assert window.session.result.pane.model == "modelnet10-paper"


def test_unknown_object_is_named_in_the_list_the_legend_and_the_export(
    make_window, room, trigger_action, monkeypatch, tmp_path
):
    path, instances = room
    monkeypatch.setattr(Prediction, "label", property(lambda _: None, lambda *_: None), raising=False)
    window = make_window(path)
    trigger_action(window, "Split into objects")
    assert window.panel("scan").object_table.rows[0][:2] == ("1  unknown", "")
    assert window.session.result.coloring.scale.names[0] == "1  unknown"
    trigger_action(window, "Scan with its objects", tmp_path / "objects.ply")
    labels = load(tmp_path / "objects.ply").labels
    assert np.median(labels[instances >= 0]) == len(window.session.result.info.classes)
    assert np.median(labels[instances < 0]) == -1
