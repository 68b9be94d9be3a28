"""Quitting, cancelling or opening something else during another operation loses no data."""

import threading

from PySide6.QtCore import Qt

import fgcore.datasets
from fgcore.datasets import bundled_samples

Key = Qt.Key


def test_quitting_waits_for_an_export_and_stays_if_that_fails(
    window, qtbot, wait_until_idle, tmp_path, monkeypatch
):
    import fgcore.export

    release, write = threading.Event(), fgcore.export.write_grid
    monkeypatch.setattr(
        fgcore.export, "write_grid", lambda *arguments: release.wait(60) and write(*arguments)
    )

    def export_and_quit(path):
        release.clear()
        monkeypatch.setattr(window.documents, "prompt_for_save_path", lambda *_: path)
        window.action("Grid (NPZ, VTK)…").trigger()
        assert not window.close()
        release.set()

    (tmp_path / "a file").touch()
    export_and_quit(tmp_path / "a file" / "grid.npz")
    wait_until_idle(window)
    assert window.isVisible() and "grid.npz" in window.errors[0]
    export_and_quit(tmp_path / "grid.npz")
    qtbot.waitUntil(window.isHidden, timeout=60_000)
    assert (tmp_path / "grid.npz").exists()


def test_cancelling_the_eraser_keeps_an_equal_box_that_was_erased_before(window, qtbot, wait_until_idle):
    qtbot.keyClick(window, Key.Key_X)
    window.view.apply_box()
    wait_until_idle(window)
    (box,) = window.store.state.pane.erased
    qtbot.keyClick(window, Key.Key_X)
    window.view.cancel_box()
    assert window.store.state.pane.erased == (box,)


def test_a_file_opened_after_a_slow_directory_stays_displayed(
    window, wait_until_idle, write_mesh, monkeypatch
):
    release, open_dataset = threading.Event(), fgcore.datasets.open_dataset
    monkeypatch.setattr(fgcore.datasets, "open_dataset", lambda root: release.wait(60) and open_dataset(root))
    window.open_paths([bundled_samples()])
    window.open_paths([path := write_mesh()])
    release.set()
    wait_until_idle(window)
    assert window.session.result.pane.source.path == path


def test_a_workspace_of_separate_files_lists_only_those_and_a_data_set_does_not_replace_it(
    make_window, wait_until_idle, write_mesh, tmp_path, monkeypatch
):
    paths = [write_mesh(name) for name in ("a.off", "b.off", "other.off")]
    window, workspace_path = make_window(*paths[:2]), tmp_path / "two.fgview"
    window.documents.save_workspace(workspace_path)
    window.open_paths([workspace_path])
    wait_until_idle(window)
    assert [sample.path for sample in window.session.dataset_context.dataset.samples] == paths[:2]

    content = workspace_path.read_bytes()
    window.open_paths([tmp_path])
    wait_until_idle(window)
    monkeypatch.setattr(window.documents, "prompt_for_save_path", lambda *_: tmp_path / "directory.fgview")
    window.action("Save workspace").trigger()
    assert workspace_path.read_bytes() == content and (tmp_path / "directory.fgview").exists()
