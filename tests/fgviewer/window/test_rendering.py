"""What the 3D view draws."""

import numpy as np
import pytest

from fgviewer import colors
from fgviewer.jobs.coloring import CategoricalScale, CellGrid, Coloring, Ramp
from fgviewer.viewport.overlays import format_ramp_labels
from fgviewer.window.view_actions import LAYER_ACTIONS
from tests.fgviewer.window.frames import frames_differ, get_pixel, match_hue, to_array


def get_checked_layers(window):
    return {layer for layer, (text, *_) in LAYER_ACTIONS.items() if window.action(text).isChecked()}


def get_visible_layers(window):
    scene = window.view.canvas.scenes[0]
    actors = {"cells": scene.lattice, "solid": scene.cubes, "kept": scene.kept, "dropped": scene.dropped}
    visible = {layer for layer, actor in actors.items() if actor.is_visible}
    return visible | {"shape"} if any(layer.is_visible for layer in scene.surface_layers) else visible


def color_by_side(window, **options):
    """Color the cells with x < 0.5 as the true class, and the others as its rival."""

    def compute(data):
        values = np.where(data.cell_centers[:, 0] < 0.5, 1.0, -1.0)
        return Coloring("Side", Ramp(1, -1, diverging=True), cells=values, **options)

    window.session.add_color_mode("side", "Side", compute)
    window.session.set_color("side")


def test_a_cloud_is_a_closed_shaded_surface_with_visible_points_and_grid(
    sphere_window, wait_until_idle, grab_frame
):
    window = sphere_window
    window.store.change(None, layers=frozenset({"shape"}))
    canvas, frame = window.view.canvas, grab_frame(window)
    x, y = canvas.camera.project(np.full((1, 3), 0.5), canvas.pane_size)[0][0].astype(int)
    patch = frame[y - 100 : y + 100, x - 100 : x + 100]
    assert np.mean((patch == frame[0, 0]).all(axis=2)) < 0.005
    assert patch[:50].mean() > patch[-50:].mean() + 15  # lit from above
    assert np.mean(np.abs(np.diff(patch, axis=1)) > 10) < 0.03  # adjacent splats merge

    for grid_size in (32, 64):
        window.store.change_settings(None, grid=grid_size)
        window.store.change(None, layers=frozenset({"shape", "kept"}))
        wait_until_idle(window)
        without_grid, kept = grab_frame(window), window.session.result.render_data.kept.positions
        facing = kept[(kept - 0.5) @ canvas.camera.axes[2] > 0.2]
        pixels = np.array([get_pixel(window, without_grid, position) for position in facing])
        assert match_hue(pixels, colors.KEPT).mean() > 0.95
        window.store.change(None, layers=frozenset({"shape", "kept", "cells"}))
        contrast = np.abs(grab_frame(window) - without_grid).max(axis=2)[y - 100 : y + 100, x - 100 : x + 100]
        assert np.mean(contrast > 40) > 0.05


def test_cell_values_are_drawn_within_a_large_face(cube_window, wait_until_idle, grab_frame):
    color_by_side(cube_window, on_shape=True)
    wait_until_idle(cube_window)
    frame = grab_frame(cube_window)
    assert get_visible_layers(cube_window) == {"shape"}
    for y in (0.1, 0.5, 0.9):
        assert match_hue(get_pixel(cube_window, frame, (0.3, y, 1)), colors.TRUE_CLASS)
        assert match_hue(get_pixel(cube_window, frame, (0.7, y, 1)), colors.RIVAL_CLASS)


def test_cell_values_are_drawn_on_a_cloud(sphere_window, wait_until_idle, grab_frame):
    color_by_side(sphere_window, on_shape=True)
    wait_until_idle(sphere_window)
    frame = grab_frame(sphere_window)
    assert match_hue(get_pixel(sphere_window, frame, (0.35, 0.03, 0.6)), colors.TRUE_CLASS)
    assert match_hue(get_pixel(sphere_window, frame, (0.85, 0.15, 0.6)), colors.RIVAL_CLASS)


def test_a_color_mode_can_draw_the_cells_of_another_grid(window, wait_until_idle, grab_frame):
    grid, scale = CellGrid(2.5, np.array([[0, 0, 1]])), CategoricalScale(["cell"], [colors.WRONG])
    coloring = Coloring("Coarse", scale, cells=np.zeros(1, int), grid=grid, solid=True)
    window.session.add_color_mode("coarse", "Coarse", lambda data: coloring)
    window.session.set_color("coarse")
    wait_until_idle(window)
    frame = grab_frame(window)
    assert get_visible_layers(window) == {"solid"}
    assert match_hue(get_pixel(window, frame, (0.05, 0.05, 0.75)), colors.WRONG)
    assert not match_hue(get_pixel(window, frame, (0.8, 0.8, 0.75)), colors.WRONG)


def test_layer_buttons_show_and_toggle_what_is_drawn_in_every_mode(window, wait_until_idle, grab_frame):
    color_by_side(window, on_shape=True)
    default_layers = window.store.state.layers
    for mode in ("side", "count", "height", "plain"):
        window.store.change(None, layers=default_layers)
        window.session.set_color(mode)
        wait_until_idle(window)
        for layer, (text, *_) in LAYER_ACTIONS.items():
            checked, frame = get_checked_layers(window), grab_frame(window)
            assert checked == get_visible_layers(window), mode
            window.action(text).trigger()
            assert (layer in get_visible_layers(window)) != (layer in checked), (mode, layer)
            assert frames_differ(frame, grab_frame(window)), (mode, layer)


def test_a_screenshot_has_the_points_that_a_draft_frame_omits(window, monkeypatch):
    expected = to_array(window.view.canvas.grab_with_ancestor(window.view))
    monkeypatch.setattr("fgviewer.scene.pane_scene.MAX_DRAFT_POINTS", 10)
    assert np.array_equal(to_array(window.view.canvas.grab_with_ancestor(window.view)), expected)


@pytest.mark.parametrize(
    ("ramp", "expected"),
    [
        (
            Ramp(0.0421, -0.0421, "desk", "table", True, "logits"),
            [("+0.042", "0 logits", "−0.042"), ("desk", "", "table")],
        ),
        (Ramp(0, 1, "none", "all"), [("0", "0.5", "1"), ("none", "", "all")]),
        (Ramp(0.25, 1, "25%", "100%"), [("25%", "", "100%")]),
        (Ramp(0, 12345), [("0", "6,172", "12,345")]),
    ],
)
def test_a_ramp_s_legend_has_numbers(ramp, expected):
    assert format_ramp_labels(ramp) == expected
