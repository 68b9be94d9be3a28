"""The Prediction, Grid and Pose panels in the real window."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import Qt
from scipy.spatial.transform import Rotation

from fgcore.settings import UP_DIRECTIONS
from fgviewer import colors


def get_judged_bars(window):
    bars = window.panel("prediction").probabilities.bars
    return {bar.name: bar.color for bar in bars if bar.color != colors.NEUTRAL}


def test_only_the_predicted_class_is_colored_as_right_or_wrong(window, wait_until_idle):
    source = window.store.state.pane.source
    for truth, expected in (
        ("Chair", {"chair": colors.RIGHT}),
        ("sofa", {"chair": colors.WRONG}),
        (None, {}),
    ):
        window.session.open(replace(source, truth=truth))
        wait_until_idle(window)
        assert get_judged_bars(window) == expected


def test_an_unknown_shape_reads_as_none_of_these_with_its_best_guess(window):
    panel, result = window.panel("prediction"), window.session.result
    unknown = replace(result.prediction, label=None)
    panel.refresh(replace(result, prediction=unknown, unerased_prediction=unknown), window.store.state)
    assert (panel.probabilities.label, get_judged_bars(window)) == ("none of these", {})
    assert "Best guess: chair" in panel.note.text()


def test_the_paper_s_rule_sets_k_to_points_per_occupied_cell(window, qtbot, wait_until_idle):
    window.store.change_settings(None, grid=10, k=1)
    wait_until_idle(window)
    qtbot.mouseClick(window.panel("grid").paper_k_button, Qt.MouseButton.LeftButton)
    wait_until_idle(window)
    grid = window.session.result.grid
    assert grid.k == round(len(grid.points) / len(grid.cells)) > 1


def test_each_of_the_six_directions_can_be_made_the_up_direction(window, wait_until_idle):
    window.show_panel("pose")
    chooser = window.panel("pose").up
    for direction in UP_DIRECTIONS:
        chooser.activated.emit(chooser.values.index(direction))
        wait_until_idle(window)
        expected = np.eye(3)["xyz".index(direction[-1])] * (-1 if direction.startswith("-") else 1)
        assert np.allclose(window.session.result.prepared.frame.rotation[2], expected)
        assert window.panel("pose").tilt.isHidden()


def test_a_tilt_that_was_found_is_shown_and_can_be_kept(make_window, write_mesh, wait_until_idle):
    window = make_window(write_mesh(change=Rotation.from_euler("x", 180 + 25, degrees=True).apply))
    window.show_panel("pose")
    wait_until_idle(window)
    panel = window.panel("pose")
    assert "−Z" in panel.up.currentText() and abs(window.session.result.tilt - 25) < 3
    assert panel.tilt.isVisible() and panel.tilt.text() == f"{window.session.result.tilt:.0f}° corrected"
    panel.keep_tilt_button.click()
    wait_until_idle(window)
    assert (window.session.result.prepared.up, round(window.session.result.tilt)) == ("-z", 0)
