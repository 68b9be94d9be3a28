"""The viewer without a window."""

import json
import os
import threading
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import fgcore
from fgcore.analysis.corruptions import Corruption, corrupt_shape
from fgcore.cli import build_app
from fgcore.datasets.correction_store import CorrectionStore
from fgcore.datasets.part_edits import PartEdit
from fgcore.metrics import compute_part_iou
from fgviewer.jobs import resource_cache, surface
from fgviewer.session import Session
from fgviewer.state.view import Box, Mask, Source, ViewState


@pytest.fixture
def session(qapp):
    threads_before = set(threading.enumerate())
    session = Session(ViewState(), "cpu")
    session.errors = []
    session.failed.connect(session.errors.append)
    yield session
    session.close()
    new_threads = set(threading.enumerate()) - threads_before
    assert not [thread for thread in new_threads if thread.name.startswith("fgviewer")]


@pytest.fixture
def wait_for_result(qtbot, session):
    def wait():
        qtbot.waitUntil(session.is_idle, timeout=180_000)
        return session.result

    return wait


@pytest.fixture
def cloud(tmp_path):
    np.save(tmp_path / "cloud.npy", np.random.default_rng(0).random((3000, 3)))
    return Source.from_file(tmp_path / "cloud.npy")


def test_a_slow_old_prediction_never_replaces_a_newer_one(session, wait_for_result, cloud, monkeypatch):
    session.open(cloud)
    wait_for_result()
    compute, started, release, emitted = session.pipeline.compute, threading.Event(), threading.Event(), []

    def compute_slowly_at_grid_9(pane, *arguments):
        if pane.settings.grid == 9:
            started.set()
            release.wait(10)
        return compute(pane, *arguments)

    monkeypatch.setattr(session.pipeline, "compute", compute_slowly_at_grid_9)
    session.result_changed.connect(lambda result: emitted.append((result.grid.size, session.busy)))
    session.store.change_settings("G", grid=9)
    assert started.wait(10)
    for grid in (10, 11, 12):
        session.store.change_settings("G", grid=grid)
    release.set()
    assert wait_for_result().grid.size == 12
    assert emitted == [(9, True), (12, False)]


def test_a_slow_file_neither_delays_nor_replaces_the_next(
    qtbot, session, wait_for_result, cloud, write_mesh, monkeypatch
):
    read, release = resource_cache.ResourceCache._read_shape, threading.Event()
    monkeypatch.setattr(
        resource_cache.ResourceCache,
        "_read_shape",
        lambda self, source: (source != cloud or release.wait(60)) and read(self, source),
    )
    session.open(cloud)
    session.open(mesh := Source.from_file(write_mesh()))
    assert wait_for_result().pane.source == mesh
    release.set()
    qtbot.waitUntil(lambda: session.resources.get_cached_shape(cloud) is not None)
    qtbot.wait(30)
    assert wait_for_result().pane.source == mesh


@pytest.mark.parametrize("settings", [{}, {"grid": 24, "k": 3, "points": 1500}])
def test_parts_equal_those_of_the_command_line(session, wait_for_result, write_mesh, settings):
    session.open(Source.from_file(path := write_mesh()), color="parts", category="chair")
    session.store.change_settings("Settings", **settings)
    result = wait_for_result()
    options = ["--category=chair", "--device=cpu", *(f"--{name}={value}" for name, value in settings.items())]
    printed = json.loads(CliRunner().invoke(build_app(), ["segment", str(path), "--json", *options]).stdout)
    assert result.part_prediction.parts_at(result.shape.points)[0].tolist() == printed["labels"]


def test_erasing_keeps_the_unit_box_fixed_and_cannot_remove_every_cell(session, wait_for_result, cloud):
    session.open(cloud)
    whole = wait_for_result()
    session.erase(Box((0.5, 0, 0), (1, 1, 1)))
    half = wait_for_result()
    assert half.grid.cells.tolist() == [
        cell for cell in whole.grid.cells.tolist() if cell[0] < whole.grid.size / 2
    ]
    assert (
        half.unerased_prediction.probabilities
        == whole.prediction.probabilities
        != half.prediction.probabilities
    )
    session.erase(Box((0, 0, 0), (1, 1, 1)))
    assert wait_for_result().pane == half.pane
    assert "every cell" in session.errors[0]


def test_a_mask_keeps_the_file_rows_and_can_be_undone(session, wait_for_result, cloud):
    session.open(cloud)
    keep = wait_for_result().shape.points[:, 0] < 0.5
    session.store.change_pane("Crop", mask=Mask.from_array(keep))
    assert wait_for_result().shape.rows.tolist() == np.flatnonzero(keep).tolist()
    session.store.undo()
    assert len(wait_for_result().shape.points) == len(keep)


def test_a_file_written_again_is_read_again(session, wait_for_result, cloud):
    session.open(cloud)
    wait_for_result()
    np.save(cloud.path, np.random.default_rng(1).random((500, 3)))
    session.open(Source.from_file(cloud.path))
    assert len(wait_for_result().shape.points) == 500


def test_a_large_cloud_is_drawn_in_part_but_predicted_whole(session, wait_for_result, cloud, monkeypatch):
    monkeypatch.setattr(surface, "MAX_DRAWN_POINTS", 1000)
    session.open(cloud, settings=fgcore.Settings(points=3000))
    result = wait_for_result()
    assert (len(result.surface.vertices), len(result.grid.points)) == (1000, 3000)
    assert result.render_data.note == "Drawing 1,000 of 3,000 points"


def test_stepping_keeps_the_settings_and_finds_the_next_result_ready(
    session, wait_for_result, cloud, write_mesh, monkeypatch
):
    mesh = Source.from_file(write_mesh())
    session.set_playlist([cloud, mesh])
    session.open(cloud, settings=fgcore.Settings(grid=20), color="count")
    pane = wait_for_result().pane
    monkeypatch.setattr(session.pipeline, "compute", None)
    session.step(1)
    assert wait_for_result().pane == replace(pane, source=mesh)
    session.step(1)
    assert (wait_for_result().pane.source, session.errors) == (mesh, [])


def test_stepping_reports_a_bad_file_once_and_then_skips_it(
    session, wait_for_result, cloud, write_mesh, tmp_path
):
    (tmp_path / "empty.ply").touch()
    mesh = Source.from_file(write_mesh())
    session.set_playlist([cloud, Source.from_file(tmp_path / "empty.ply"), mesh])
    session.open(cloud)
    wait_for_result()
    visited = []
    for direction in (1, 1, -1):
        session.step(direction)
        visited.append(wait_for_result().pane.source)
    assert visited == [cloud, mesh, cloud]
    assert ["empty.ply" in error for error in session.errors] == [True]


def test_edited_labels_reach_colors_and_scores_without_a_new_prediction(session, wait_for_result, cloud):
    session.open(cloud, color="error", category="chair")
    unedited = wait_for_result()
    assert unedited.color_problem == "This shape has no true part labels."
    names = unedited.segmentation.names
    labels = unedited.part_prediction.parts_at(unedited.shape.points)[0]
    labels[::2] = (labels[::2] + 1) % len(names)
    # In reverse order, because parts are matched by name.
    edit = PartEdit.from_labels(unedited.original, len(names) - 1 - labels, "chair", names[::-1])
    session.store.change_pane("Paint", part_edit=edit)
    edited = wait_for_result()
    assert edited.part_prediction is unedited.part_prediction
    assert edited.coloring.points.tolist() == (edited.input_rows % 2 == 0).tolist()
    expected_iou = compute_part_iou(labels[edited.input_rows], edited.segmentation.labels, len(names))
    assert edited.scores.iou == pytest.approx(expected_iou)


def test_stored_label_edits_are_shown_and_survive_a_mask(session, wait_for_result, cloud):
    session.open(cloud, color="truth")
    shape = wait_for_result().original
    labels = (shape.points[:, 2] > 0.5).astype(int)
    edit = PartEdit.from_labels(shape, labels, "table", ("leg", "shelf"))
    CorrectionStore.for_file(cloud.path).save_part_edit(cloud.path.name, edit)
    session.dataset_context.corrections_changed.emit()
    wait_for_result()
    session.store.change_pane("Crop", mask=Mask.from_array(keep := shape.points[:, 0] < 0.5))
    result = wait_for_result()
    assert (result.segmentation.category, result.scores.comparable) == ("table", True)
    shown_names = np.array(result.coloring.scale.names)[result.coloring.shape]
    assert shown_names.tolist() == np.array(edit.part_names)[labels[keep]].tolist()


def test_a_corruption_gives_the_library_s_cloud_and_prediction(session, wait_for_result, write_mesh):
    corruption, model = Corruption("drop_local", 4), fgcore.load_model("modelnet10", "cpu")
    settings = model.info.resolve(fgcore.Settings(seed=3, up="z"))
    session.open(Source.from_file(path := write_mesh()), corruption=corruption, settings=settings)
    result, expected_shape = wait_for_result(), corrupt_shape(fgcore.load(path), corruption, settings)
    assert np.array_equal(result.surface.shape.points, expected_shape.points)
    assert result.prediction.probabilities == pytest.approx(
        model.predict(expected_shape, settings).probabilities
    )


def test_a_mask_is_not_applied_to_a_file_that_changed_since_it_was_made(session, wait_for_result, cloud):
    np.save(cloud.path, np.random.default_rng(1).random((3000, 3)))
    os.utime(cloud.path, (1, 1))
    session.open(cloud, mask=Mask.from_array(np.arange(3000) < 1000))
    assert wait_for_result() is None
    assert "has changed" in session.errors[0]
