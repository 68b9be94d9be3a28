"""Stored workspaces and preferences, and files whose columns must be chosen, in the real window."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication

from fgviewer.window.columns_dialog import ColumnsDialog

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1" / "viewer"


@pytest.fixture
def project(tmp_path):
    return Path(shutil.copytree(FIXTURES, tmp_path / "project", copy_function=shutil.copy))


@pytest.fixture
def record_notices(monkeypatch):
    """record_notices(window): the list to which the window's notices are appended from now on."""

    def record(window):
        notices = []
        monkeypatch.setattr(window, "show_notice", notices.append)
        return notices

    return record


def test_version_1_workspaces_open_and_are_saved_again_without_loss(make_window, project, wait_until_idle):
    window = make_window(project / "comparison.fgview")
    parts, evidence = window.session.results
    assert (parts.coloring.title, parts.grid.size, len(evidence.info.classes)) == (
        "Predicted parts: chair",
        24,
        40,
    )
    assert "chair" in evidence.coloring.title and "stool" in evidence.coloring.title

    window.open_paths([path := project / "split-scan.fgview"])
    wait_until_idle(window)
    result = window.session.result
    assert (len(result.shape.points), result.prepared.up, len(result.coloring.scale.names)) == (3995, "y", 2)
    assert window.documents.workspace_path == path
    window.action("Save workspace").trigger()
    assert make_window(path).store.state == window.store.state
    assert window.errors == []


def test_version_1_preferences_keep_the_theme_and_the_recent_list(make_window):
    shutil.copy(FIXTURES / "preferences.ini", os.environ["FGVIEWER_CONFIG_DIR"])
    window = make_window()
    assert window.action("Dark").isChecked()
    assert [path.name for path in window.documents.recent] == [
        "split-scan.fgview",
        "room.npy",
        "comparison.fgview",
    ]
    assert window.panel("grid").isVisible() and window.errors == []


@pytest.mark.parametrize("change", [lambda points: points[::-1], lambda points: points[:-5]])
def test_a_mask_is_not_applied_to_a_changed_file(
    make_window, project, wait_until_idle, record_notices, change
):
    window = make_window(project / "split-scan.fgview")
    window.documents.save_workspace(path := project / "current.fgview")
    notices = record_notices(window)
    os.utime(project / "room.npy")  # a newer file with the same points is not a change
    window.open_paths([path])
    wait_until_idle(window)
    assert (len(window.session.result.shape.points), notices) == (3995, [])

    np.save(project / "room.npy", points := change(np.load(project / "room.npy")))
    window.open_paths([path])
    wait_until_idle(window)
    result = window.session.result
    assert (len(result.shape.points), result.pane.color, result.pane.scan.objects) == (
        len(points),
        "height",
        "",
    )
    assert "room.npy has changed since current.fgview was saved" in notices[0]
    assert window.documents.workspace_path is None


def test_a_version_1_mask_on_a_newer_file_comes_with_a_notice(
    window, project, wait_until_idle, record_notices
):
    notices = record_notices(window)
    os.utime(project / "split-scan.fgview", (1, 1))
    window.open_paths([project / "split-scan.fgview"])
    wait_until_idle(window)
    assert "room.npy is newer than split-scan.fgview" in notices[0]


def test_columns_are_asked_for_once_and_kept_in_the_workspace(window, make_window, tmp_path, wait_until_idle):
    records = np.random.default_rng(0).random((2, 1200, 5), np.float32)
    paths = [tmp_path / "a.bin", tmp_path / "b.bin"]
    for path, values in zip(paths, records, strict=True):
        values.tofile(path)
    window.open_paths(paths)
    wait_until_idle(window)
    dialog = QApplication.activeModalWidget()
    assert isinstance(dialog, ColumnsDialog)
    dialog.columns.setEditText("x,y")
    dialog.accept()
    assert dialog.isVisible() and dialog.validation_label.text()
    dialog.columns.setEditText("_,x,y,z,_")
    first_record = dialog.preview.toPlainText().splitlines()[0].split()
    assert [float(value) for value in first_record] == pytest.approx(records[0, 0], abs=1e-5)
    dialog.accept()
    wait_until_idle(window)
    assert np.array_equal(window.session.result.shape.points, records[0, :, 1:4])

    window.session.step(1)
    wait_until_idle(window)
    window.documents.save_workspace(tmp_path / "work.fgview")
    assert np.array_equal(
        make_window(tmp_path / "work.fgview").session.result.shape.points, records[1, :, 1:4]
    )
