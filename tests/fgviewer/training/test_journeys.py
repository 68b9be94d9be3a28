"""Downloading and training in the real window."""

import shutil

import pytest
from PySide6.QtWidgets import QApplication

from fgcore.datasets import bundled_samples, open_dataset
from fgcore.datasets import download as downloads
from fgcore.datasets.correction_store import CorrectionStore
from fgcore.datasets.verdicts import Verdict
from fgcore.model_info import read_model_info
from fgviewer.training.process import Phase

TIMEOUT_MS = 240_000


@pytest.fixture
def dataset_directory(tmp_path):
    for bundled_name, class_name in {"chair": "<b>Sièges", "sofa": "Lounges"}.items():
        shutil.copytree(bundled_samples() / bundled_name / "train", tmp_path / "my shapes" / class_name)
    return tmp_path / "my shapes"


def open_dialog(window, action):
    window.action(action).trigger()
    return QApplication.activeModalWidget()


def test_train_stop_restart_resume_and_use_the_model(qtbot, make_window, wait_until_idle, dataset_directory):
    (dataset_directory / "Lounges" / "cut.off").write_text("OFF\n8 6 0\n")
    window = make_window()
    dialog = open_dialog(window, "Train on a folder")
    dialog.dataset_field.setText(str(dataset_directory))
    dialog.epochs_box.setValue(40)
    dialog.accept_button.click()
    panel = window.panel("training")
    qtbot.waitUntil(lambda: bool(panel.plots[0].history) or bool(window.errors), timeout=TIMEOUT_MS)
    assert "of 40" in panel.status_label.text()
    assert "cut.off" in panel.message_box.toPlainText()
    panel.stop_button.click()
    qtbot.waitUntil(panel.resume_button.isVisible, timeout=TIMEOUT_MS)
    stopped_history = panel.process.history
    window.close()

    window = make_window()
    window.show_panel("training")
    panel = window.panel("training")
    assert panel.plots[0].history == stopped_history
    panel.resume_button.click()
    qtbot.waitUntil(lambda: not panel.process.is_active, timeout=TIMEOUT_MS)
    wait_until_idle(window)
    assert "resuming at step" in panel.message_box.toPlainText()
    assert [epoch["epoch"] for epoch in panel.plots[1].history] == list(range(1, 41))
    assert window.store.state.pane.model == "modelnet10"
    panel.model_choice.use_button.click()
    wait_until_idle(window)
    assert set(window.session.result.prediction.probabilities) == {"<b>Sièges", "Lounges"}
    assert "--from modelnet10" in read_model_info(dataset_directory.with_suffix(".safetensors")).command


def test_fine_tuning_shows_steps_then_both_scores_and_lets_the_user_choose(
    qtbot, window, wait_until_idle, tmp_path
):
    for class_name in ("chair", "sofa"):
        for source_split, split in {"train": "train", "test": "val"}.items():
            shutil.copytree(
                bundled_samples() / class_name / source_split, tmp_path / "shapes" / class_name / split
            )
    panel, statuses = window.panel("training"), []
    panel.process.changed.connect(lambda: statuses.append(panel.status_label.text()))
    dialog = open_dialog(window, "Train on a folder")
    dialog.dataset_field.setText(str(tmp_path / "shapes"))
    dialog.epochs_box.setValue(1)
    dialog.grid_box.setValue(12)
    dialog.k_box.setValue(4)
    dialog.learning_rate_field.setText("fast")
    dialog.accept_button.click()
    assert "between 0 and 1, not 'fast'" in dialog.validation_label.text()
    dialog.learning_rate_field.setText("0,0001")
    dialog.accept_button.click()
    qtbot.waitUntil(lambda: not panel.process.is_active, timeout=TIMEOUT_MS)
    assert any(status.startswith("Step 0 of") for status in statuses)
    info = read_model_info(tmp_path / "shapes.safetensors")
    assert (info.grid, info.k) == (12, 4) and "--rate 0.0001" in info.command
    record, summary = panel.process.history[-1], panel.model_choice.summary_label.text()
    assert f"accuracy {record['val_accuracy']:.1%}, against {record['base_val_accuracy']:.1%}" in summary
    assert [pane.model for pane in window.store.state.panes] == ["modelnet10"]
    panel.model_choice.compare_button.click()
    wait_until_idle(window)
    assert [pane.model for pane in window.store.state.panes] == [
        "modelnet10",
        str(tmp_path / "shapes.safetensors"),
    ]


def test_failed_run_shows_the_cause_and_keeps_the_model(qtbot, window, tmp_path):
    (tmp_path / "empty").mkdir()
    dialog = open_dialog(window, "Train on a folder")
    dialog.dataset_field.setText(str(tmp_path / "empty"))
    dialog.accept_button.click()
    qtbot.waitUntil(lambda: bool(window.errors), timeout=TIMEOUT_MS)
    assert "empty: holds no mesh or point cloud files" in window.errors[0]
    assert not window.panel("training").resume_button.isVisible()
    assert window.store.state.pane.model == "modelnet10"


def test_model_is_replaced_only_when_asked_and_closing_stops_the_run(window, dataset_directory):
    store = CorrectionStore(open_dataset(dataset_directory))
    store.save_verdicts({"cafe-chair": Verdict("wrong label", corrected_label="Lounges")})
    (earlier := dataset_directory.with_name("earlier.safetensors")).write_bytes(b"weeks of work")
    process = window.panel("training").process
    dialog = open_dialog(window, "Train on a folder")
    dialog.accept_button.click()
    assert "Choose the folder" in dialog.validation_label.text()
    dialog.dataset_field.setText(str(dataset_directory))
    dialog.output_field.setText(str(earlier.with_suffix("")))
    dialog.accept_button.click()
    assert "taken" in dialog.validation_label.text()
    assert not process.is_active
    dialog.replace_checkbox.click()
    dialog.accept_button.click()
    assert process.is_active
    assert process.request.build_arguments()[-3:] == ["--verdicts", str(store.path), "--overwrite"]
    window.close()
    assert process.phase is Phase.STOPPED
    assert earlier.read_bytes() == b"weeks of work"


def test_download_opens_and_failure_is_explained(
    window, wait_until_idle, archive_server, monkeypatch, tmp_path
):
    monkeypatch.setattr(downloads, "ARCHIVES", {"toy": archive_server.publish()})
    opened = []
    window.documents.directory_requested.connect(opened.append)
    for archive_server.status in (503, 200):
        dialog = open_dialog(window, "Download")
        assert dialog.terms_label.text() == "Terms."
        dialog.directory_field.setText(str(tmp_path / "sets"))
        dialog.accept_button.click()
        wait_until_idle(window)
    assert "the server answered 503" in window.errors[0]
    assert opened == [tmp_path / "sets" / "Toy"]
    assert open_dialog(window, "Download").accept_button.text() == "Open"
