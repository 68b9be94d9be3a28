"""Parts in the real window."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from fgcore.metrics import compute_part_iou
from fgcore.model_info import Architecture, read_model_info
from fgcore.network.torch_module import TorchNetwork, write_model
from fgviewer import colors
from fgviewer.state.view import Source


def count_part_pixels(frame, part):
    """How many pixels have the part's hue, under any lighting."""
    part_color = colors.to_rgb(colors.get_category_color(part)).astype(float)
    cosine = frame @ part_color / np.maximum(np.linalg.norm(frame, axis=2), 1) / np.linalg.norm(part_color)
    return np.count_nonzero(cosine > 0.999)


def test_parts_are_one_click_away_and_update_with_the_sliders(qtbot, window, wait_until_idle):
    qtbot.mouseClick(window.toolbar.buttons[window.action("Parts")], Qt.MouseButton.LeftButton)
    limits = []
    for grid in (8, 48):
        window.panel("grid").sliders["grid"].number.setValue(grid)
        wait_until_idle(window)
        result = window.session.result
        iou = compute_part_iou(result.gather_point_values(result.shape.labels), result.segmentation.labels, 4)
        _, *parts, mean = window.panel("parts").table.rows
        assert [row.name for row in parts] == ["back", "seat", "leg", "arm"]
        assert [float(row.columns[1]) for row in parts] == pytest.approx(100 * iou, abs=0.06)
        limits.append(float(mean.columns[2]))
    assert limits[0] < limits[1] <= 100


def test_the_legend_isolates_a_part(qtbot, window, wait_until_idle, grab_frame):
    window.session.set_color("truth")
    wait_until_idle(window)
    assert min(count_part_pixels(grab_frame(window), part) for part in (1, 2)) > 500
    legend = window.view.legends[0]
    seat = legend.get_row_rect([row.name for row in legend.rows].index("seat")).center().toPoint()
    qtbot.mouseClick(legend, Qt.MouseButton.LeftButton, pos=seat)
    wait_until_idle(window)
    frame = grab_frame(window)
    assert (count_part_pixels(frame, 1) > 500, count_part_pixels(frame, 2), window.store.state.cell) == (
        True,
        0,
        None,
    )


def test_every_built_in_color_mode_draws_or_says_why_not(window, write_mesh, wait_until_idle):
    def list_failing_modes():
        problem_by_mode = {}
        for mode in ("count", "height", "file", "parts", "truth", "error", "confidence", "mixed"):
            window.store.change_pane(None, color=mode, category="chair")
            wait_until_idle(window)
            result = window.session.result
            assert (result.coloring is None) == bool(result.color_problem)
            problem_by_mode[mode] = window.view.captions[0].problem
        return {mode for mode, problem in problem_by_mode.items() if problem}

    assert list_failing_modes() <= {"file"}
    window.open_paths([write_mesh()])
    assert list_failing_modes() == {"file", "truth", "error"}
    assert window.errors == []


def test_a_file_s_part_names_are_matched_by_name(window, tmp_path, wait_until_idle):
    result = window.session.result
    labels, path = result.gather_point_values(result.shape.labels), tmp_path / "chair.csv"
    part_names = np.array(result.true_parts)[labels]
    np.savetxt(path, np.c_[result.prepared.points, part_names], "%s", ",", header="x,y,z,label", comments="")
    window.session.open(Source.from_file(path), color="truth", category="chair")
    wait_until_idle(window)
    scores = window.session.result.scores
    assert scores.comparable and np.array(scores.names)[scores.truth].tolist() == part_names.tolist()


def test_another_category_has_other_parts_and_no_iou(window, wait_until_idle):
    window.action("Parts").trigger()
    wait_until_idle(window)
    panel = window.panel("parts")
    panel.category.activated.emit(panel.category.values.index("mug"))
    wait_until_idle(window)
    assert [(row.name, len(row.columns)) for row in panel.table.rows[1:]] == [("handle", 1), ("body", 1)]
    assert "no IoU" in panel.note.text()


def test_a_model_with_fixed_g_and_k_says_so_and_locks_their_sliders(window, tmp_path, wait_until_idle):
    architecture = Architecture((4, 4, 4), (2, 2, 2), (4, 4, 4), 8)
    info = replace(
        read_model_info("modelnet10"), recipe="paper", architecture=architecture, grid=16, k=8, rejects=False
    )
    write_model(path := tmp_path / "paper.safetensors", info, TorchNetwork(info))
    window.open_paths([path])
    wait_until_idle(window)
    assert (window.errors, window.session.result.grid.k) == ([], 8)
    assert [slider.isEnabled() for slider in window.panel("grid").sliders.values()] == [False, False, True]
    caveat = window.panel("prediction").caveat.text()
    assert "fixed at 16 and 8" in caveat and "aligned" in caveat
