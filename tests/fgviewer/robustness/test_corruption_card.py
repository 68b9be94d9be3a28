"""Corrupting the displayed shape, in the real window."""

import numpy as np
from PySide6.QtCore import QPoint, Qt

from fgcore.analysis.corruptions import Corruption, corrupt_shape
from fgviewer.robustness.corruption_card import CorruptionCard
from fgviewer.state.workspace import SUFFIX

LEFT_BUTTON = Qt.MouseButton.LeftButton


def list_corruptions(window):
    return [pane.corruption for pane in window.store.state.panes]


def test_the_slider_corrupts_the_shape_and_one_click_restores_it(window, qtbot, drag, wait_until_idle):
    card, clean = window.findChild(CorruptionCard), window.session.result
    assert not card.isVisible()
    qtbot.keyClick(window, Qt.Key.Key_R, Qt.KeyboardModifier.ShiftModifier)
    card.chooser.activated.emit(card.chooser.findText("Local drop"))
    width, y = card.slider.width(), card.slider.height() // 2
    drag(card.slider, QPoint(round(0.6 * width), y), QPoint(0, y))
    assert list_corruptions(window) == [None] and card.isVisible() and card.status.text() == "Clean"
    drag(card.slider, QPoint(6, y), QPoint(width, y))
    wait_until_idle(window)

    result = window.session.result
    expected_shape = corrupt_shape(clean.shape, Corruption("drop_local", 5), result.settings)
    expected = window.session.load_model(result.pane.model).predict(
        expected_shape, result.pane.effective_settings
    )
    np.testing.assert_array_equal(result.shape.points, expected_shape.points)
    np.testing.assert_allclose(result.prediction.logits, expected.logits, atol=1e-4)
    assert not np.allclose(result.prediction.logits, clean.prediction.logits, atol=1e-2)
    assert card.isVisible() and card.status.text() == "Corrupted"
    assert window.view.canvas.rect().contains(card.geometry())

    qtbot.mouseClick(card.restore_button, LEFT_BUTTON)
    wait_until_idle(window)
    assert not card.isVisible() and window.session.result.pane == clean.pane
    window.store.undo()
    assert card.isVisible() and card.slider.value() == 5
    window.store.undo()  # the whole drag
    assert list_corruptions(window) == [None] and not card.isVisible()


def test_a_clean_reference_stays_clean_and_a_second_model_follows(window, qtbot, wait_until_idle):
    card = window.findChild(CorruptionCard)
    window.action("Rotation").trigger()
    qtbot.mouseClick(card.compare_button, LEFT_BUTTON)
    window.store.change(None, active=0)
    window.action("Raise the severity").trigger()
    assert list_corruptions(window) == [None, Corruption("rotate", 4)]
    card.slider.setValue(0)
    window.store.change(None, active=0)
    card.slider.setValue(1)
    assert list_corruptions(window) == [None, Corruption("rotate", 1)]
    qtbot.mouseClick(card.restore_button, LEFT_BUTTON)
    assert list_corruptions(window) == [None]

    window.session.compare(model="modelnet40")
    window.action("Jitter").trigger()
    wait_until_idle(window)
    assert list_corruptions(window) == [Corruption("jitter", 1)] * 2
    assert not window.errors


def test_a_workspace_reopens_with_its_corruption_and_controls(window, make_window, tmp_path, wait_until_idle):
    window.action("One-sided view").trigger()
    wait_until_idle(window)
    window.documents.save_workspace(path := tmp_path / f"corrupted{SUFFIX}")
    wait_until_idle(window)
    reopened = make_window(path)
    card = reopened.findChild(CorruptionCard)
    assert card.isVisible() and (card.chooser.currentText(), card.slider.value()) == ("One-sided view", 3)
    np.testing.assert_array_equal(reopened.session.result.shape.points, window.session.result.shape.points)
