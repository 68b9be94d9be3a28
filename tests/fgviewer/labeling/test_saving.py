"""Edits reach the store in order, and survive failed writes and a killed process."""

import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import fgcore
from fgcore.datasets.correction_store import CorrectionStore

# Paints two strokes, prints the labels, and then keeps a third stroke in progress.
PAINT_UNTIL_KILLED = """
import json, sys
from pathlib import Path
from PySide6.QtTest import QTest
from fgviewer.application import open_preferences, start_application
from fgviewer.labeling.actions import LabelActions
from fgviewer.session import Session
from fgviewer.state.view import ViewState
from fgviewer.viewport.tool import ToolEvent
from fgviewer.window.main_window import MainWindow

application = start_application()
window = MainWindow(Session(ViewState(), "cpu"), open_preferences(), [Path(sys.argv[1])])
actions = window.findChild(LabelActions)
commands = actions.commands

def wait_until_idle():
    QTest.qWait(20)
    while not window.is_idle():
        application.processEvents()

window.show()
wait_until_idle()
window.action("Brush").trigger()
wait_until_idle()
pixels = window.view.project_shape(1).pixels
commands.set_through_shape(True)
for row, name in ((0, "first"), (2999, "second"), (1, "unfinished")):
    commands.add_part(name)
    event = ToolEvent(1, tuple(pixels[row].tolist()))
    window.view.tool.on_press(event)
    if name != "unfinished":
        window.view.tool.on_release(event)
while commands.editor.writer.unsaved:
    application.processEvents()
print(json.dumps(commands.editor.editable.part_labels.labels.tolist()), flush=True)
application.exec()
"""


def read_stored_labels(path):
    edit = CorrectionStore.for_file(path).read_part_edit(path.name)
    return edit and edit.get_labels(fgcore.load(path)).tolist()


@pytest.fixture
def user(start_labeling, spheres_path):
    """Paints a new part with the brush."""
    user = start_labeling(spheres_path)
    user.editor.apply_edit("Add a part", lambda labels: labels.add_part("new"))
    user.wait()
    user.click_palette("new")
    return user


def test_a_kill_during_a_stroke_loses_only_that_stroke(spheres_path):
    source_bytes = spheres_path.read_bytes()
    with subprocess.Popen(
        [sys.executable, "-c", PAINT_UNTIL_KILLED, spheres_path], stdout=subprocess.PIPE
    ) as process:
        try:
            expected = json.loads(process.stdout.readline())
        finally:
            process.kill()
    names = CorrectionStore.for_file(spheres_path).read_part_edit(spheres_path.name).part_names
    assert read_stored_labels(spheres_path) == expected
    assert (names[expected[0]], names[expected[2999]]) == ("first", "second")
    assert names.index("unfinished") not in expected
    assert spheres_path.read_bytes() == source_bytes


def test_strokes_during_a_slow_write_accumulate_and_are_saved_in_order(user, spheres_path, monkeypatch):
    save, can_write, painted_counts = CorrectionStore.save_part_edit, threading.Event(), []

    def save_when_allowed(store, name, edit):
        assert can_write.wait(60)
        save(store, name, edit)
        painted_counts.append(read_stored_labels(spheres_path).count(edit.part_names.index("new")))

    monkeypatch.setattr(CorrectionStore, "save_part_edit", save_when_allowed)
    pixel = user.get_pixel(np.arange(1500))
    for offset in (-20, 0, 20):
        user.drag(pixel + offset, wait=False)
    user.window.store.undo()
    can_write.set()
    user.wait()
    first, second, third, undone = painted_counts
    assert 0 < first < second < third and undone == second == np.count_nonzero(user.label_names == "new")


def test_a_failed_save_is_reported_and_loses_nothing(user, spheres_path, monkeypatch, write_mesh):
    def fail_to_save(*_):
        raise OSError("No space left on device")

    window, stored = user.window, read_stored_labels(spheres_path)
    with monkeypatch.context() as patch:
        patch.setattr(CorrectionStore, "save_part_edit", fail_to_save)
        user.drag(user.get_pixel(np.arange(1500)))
        painted = user.window.session.results[1].coloring.shape.tolist()
        assert "spheres.npy were not saved: No space left" in window.errors[0]
        assert read_stored_labels(spheres_path) == stored != painted
        for path in (write_mesh(), spheres_path):
            window.open_paths([path])
            user.wait()
        assert window.session.results[1].coloring.shape.tolist() == painted
        assert not window.close() and "quit again" in window.errors[1]
    user.panel.retry_button.click()
    user.wait()
    assert read_stored_labels(spheres_path) == painted
    assert not user.panel.retry_button.isVisible() and window.close()


def test_labels_are_not_bound_to_a_file_that_changed_after_it_was_opened(user, spheres_path):
    np.save(spheres_path, np.load(spheres_path)[::-1])
    os.utime(spheres_path, (0, 0))
    user.drag(user.get_pixel(np.arange(1500)))
    assert "the file has changed" in user.window.errors[0]
    assert read_stored_labels(spheres_path) is None
    assert not user.window.close() and user.window.close()
