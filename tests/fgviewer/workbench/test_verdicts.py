"""Verdicts in the real window: undo, import, and stored files that must not be damaged."""

import shutil

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog

from fgcore import open_dataset
from fgcore.datasets.correction_store import CorrectionStore
from fgcore.datasets.verdicts import Verdict
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.selection import UNREADABLE

Key = Qt.Key


def read_verdicts(directory):
    return CorrectionStore(open_dataset(directory)).read().verdicts


def test_undo_does_not_change_the_verdicts_of_a_closed_data_set(
    workbench_window, furniture_directory, get_model, wait_until_idle, qtbot, tmp_path
):
    window = workbench_window
    for _ in range(5):
        qtbot.keyClick(window, Key.Key_2)
        qtbot.keyClick(window, Key.Key_Right)
    wait_until_idle(window)
    path = get_model(window).verdict_store.path
    stored_bytes = path.read_bytes()
    assert len(read_verdicts(furniture_directory)) == 5
    other_directory = shutil.copytree(furniture_directory / "chair", tmp_path / "other" / "chair").parent
    window.open_paths([other_directory])
    wait_until_idle(window)
    for step in (window.store.undo, window.store.redo):
        for _ in range(15):
            step()
        wait_until_idle(window)
        assert path.read_bytes() == stored_bytes
    assert read_verdicts(other_directory) == {}


def test_a_verdict_keeps_its_note_and_spelling_and_can_be_exported_and_imported(
    make_window, furniture_directory, wait_until_idle, qtbot, monkeypatch, tmp_path
):
    (furniture_directory / "fgdataset.json").unlink()
    (furniture_directory / "table").rename(furniture_directory / "Table")
    window = make_window(furniture_directory)
    verdict_box = window.panel("samples").verdict_box
    window.findChild(WorkbenchController).show_sample("dining-desk")
    qtbot.mouseClick(verdict_box.buttons["wrong label"], Qt.MouseButton.LeftButton)
    qtbot.keyClicks(verdict_box.note, "four legs\r")
    qtbot.keyClick(window, Key.Key_0)
    wait_until_idle(window)
    assert read_verdicts(furniture_directory) == {}
    qtbot.keyClick(window, Key.Key_1)
    wait_until_idle(window)
    expected = {"dining-desk": Verdict("wrong label", "four legs", "Table")}
    assert read_verdicts(furniture_directory) == expected

    export_path = tmp_path / "exported.json"
    monkeypatch.setattr(window, "prompt_for_save_path", lambda *_: export_path)
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(export_path), ""))
    for text in ("Verdicts for training (JSON)…", "Remove the verdict", "Import verdicts…"):
        window.action(text).trigger()
        wait_until_idle(window)
    assert read_verdicts(furniture_directory) == expected
    window.store.undo()
    wait_until_idle(window)
    assert read_verdicts(furniture_directory) == {}
    assert not window.errors


def test_unreadable_files_and_a_corrupt_verdicts_file_are_reported(
    make_window, furniture_directory, get_model, wait_until_idle, qtbot
):
    (furniture_directory / "chair" / "test" / "a-cut.off").write_text("OFF\n9 9 0\n")
    path = CorrectionStore(open_dataset(furniture_directory)).path
    path.parent.mkdir(parents=True)
    path.write_text("{")
    window = make_window(furniture_directory)
    model = get_model(window)
    assert "leave out 1 shape" in window.panel("confusion").warning.text()
    assert model.current_sample == model.playlist.samples[0]
    model.update_selection(status=UNREADABLE)
    assert window.panel("samples").gallery.names == ["a-cut"]
    qtbot.keyClick(window, Key.Key_4)
    wait_until_idle(window)
    assert "was not saved" in window.errors[-1]
    assert (path.read_text(), model.verdict_store.verdicts) == ("{", {})


def test_undo_and_redo_restore_a_verdict_with_its_note(workbench_window, get_model, wait_until_idle, qtbot):
    window, model = workbench_window, get_model(workbench_window)
    name, expected = model.current_sample.name, Verdict("ambiguous", "hard to say")
    qtbot.keyClick(window, Key.Key_2)
    qtbot.keyClicks(window.panel("samples").verdict_box.note, "hard to say\r")
    window.action("Model error").trigger()
    qtbot.keyClick(window, Key.Key_Right)
    window.store.undo()
    for step, verdicts in (
        (window.store.undo, {name: expected}),
        (window.store.undo, {}),
        (window.store.redo, {name: expected}),
    ):
        step()
        wait_until_idle(window)
        assert read_verdicts(model.dataset.root) == model.verdict_store.verdicts == verdicts
    assert model.current_sample.name == name


def test_each_selected_suspect_gets_its_suggested_label_and_an_arrow_key_ends_the_selection(
    workbench_window, get_model, show_panel, wait_until_idle, qtbot, click_row
):
    window, model = workbench_window, get_model(workbench_window)
    labels, gallery = show_panel(window, "labels"), window.panel("samples").gallery
    click_row(labels.suspect_table, 0)
    click_row(gallery, 1, Qt.KeyboardModifier.ShiftModifier)
    qtbot.keyClick(window, Key.Key_1)
    expected = {
        suspect.name: Verdict("wrong label", "", suspect.suggested_label) for suspect in labels.suspects[:2]
    }
    assert model.verdict_store.verdicts == expected

    qtbot.keyClick(window, Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    assert model.target_names == tuple(gallery.names)
    qtbot.keyClick(window, Key.Key_Left)
    wait_until_idle(window)
    assert model.target_names == (gallery.names[0],)
    assert len(gallery.selectedIndexes()) == 1
