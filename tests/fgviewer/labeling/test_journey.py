"""From a labeling error to a better model, in the real window."""

from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from fgcore.datasets.corrections import read_corrections
from fgviewer.workbench.controller import WorkbenchController

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier
TRAINING_TIMEOUT_MS = 240_000


def read_files(directory):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in directory.rglob("*") if path.is_file()
    }


def test_paint_undo_restart_see_the_corrected_iou_fine_tune_and_compare_runs(
    start_labeling, cloud_dataset, qtbot
):
    source_files = read_files(cloud_dataset)
    user = start_labeling(cloud_dataset)
    assert user.window.store.state.pane.source.name == "cafe-chair"  # the worst sample opens first
    original = user.label_names
    heights = user.window.session.result.shape.points[:, 2]
    is_leg = (original == "back") & (heights < heights[original == "seat"].min())
    user.click_palette("leg")
    user.drag(user.get_pixel(np.flatnonzero(is_leg)))
    brushed = user.label_names
    assert set(brushed[brushed != original]) == {"leg"}

    user.press_key(Key.Key_A)
    user.press_key(Key.Key_L)
    user.press_key(Key.Key_H)
    user.lasso_pane()
    fixed = user.label_names
    assert np.mean(fixed[is_leg] == "leg") > 0.8
    user.press_key(Key.Key_0)
    user.lasso_pane()
    assert set(user.label_names) == {""}
    user.press_key(Key.Key_Z, CONTROL)
    assert np.array_equal(user.label_names, fixed)
    assert not user.window.errors
    user.window.close()

    user = start_labeling(cloud_dataset)
    window, model = user.window, user.window.findChild(WorkbenchController).model
    window.session.open(model.get_source("cafe-chair"))
    user.wait()
    assert np.array_equal(user.label_names, fixed)
    original_iou, corrected_iou = (model.get_outcome("cafe-chair", flag).iou for flag in (False, True))
    assert corrected_iou > original_iou + 0.2
    corrected_miou = model.corrected.evaluation.instance_miou
    assert window.panel("samples").score_switch.corrected_button.text() == f"Corrected {corrected_miou:.1%}"

    window.action("Train on a folder").trigger()
    dialog = QApplication.activeModalWidget()
    dialog.epochs_box.setValue(1)
    dialog.accept_button.click()
    training = window.panel("training")
    qtbot.waitUntil(lambda: not training.process.is_active, timeout=TRAINING_TIMEOUT_MS)
    request = training.process.request
    assert (request.task, request.base_model) == ("parts", "shapenetpart")
    assert list(read_corrections(Path(request.verdicts_path), model.dataset).part_edits) == ["cafe-chair"]
    training.model_choice.use_button.click()
    user.press_key(Key.Key_F5)
    window.show_panel("runs")
    user.wait()
    runs = window.panel("runs")
    qtbot.mouseClick(runs.corrected_button, Qt.MouseButton.LeftButton)
    user.wait()
    change = runs.comparison_view.compared.comparison.overall
    assert "chairs" in model.evaluation.model
    assert (change.before, change.after) == pytest.approx((corrected_miou, model.evaluation.instance_miou))
    assert "paired bootstrap" in runs.conclusion.text()
    assert read_files(cloud_dataset) == source_files
    assert not window.errors
