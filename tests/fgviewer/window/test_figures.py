"""Figures of the 3D view."""

import numpy as np
import pytest

from fgcore.errors import InputError
from fgviewer import colors
from fgviewer.viewport.figure import TiledFigure, render_figure
from fgviewer.viewport.figure_options import OVERLAYS, FigureOptions, parse_figure_size
from fgviewer.window.figure_dialog import FigureDialog
from tests.fgviewer.window.frames import frames_differ, match_hue, to_array


def render_array(window, *options):
    return to_array(render_figure(window.view, FigureOptions(*options)))


def test_the_dialog_saves_the_chosen_figure_and_reports_a_failure(
    window, wait_until_idle, tmp_path, monkeypatch
):
    paths = iter([tmp_path / "view.png", tmp_path / "missing" / "view.png"])
    monkeypatch.setattr(window.documents, "prompt_for_save_path", lambda *arguments: next(paths))
    for _ in range(2):
        window.action("Figure (PNG)").trigger()
        dialog = window.findChildren(FigureDialog)[-1]
        dialog.width_field.setValue(701)
        dialog.height_field.setValue(333)
        dialog.background.setCurrentIndex(dialog.background.values.index("transparent"))
        dialog.accept_button.click()
        wait_until_idle(window)
    pixels = to_array(tmp_path / "view.png")
    assert (pixels.shape, pixels[0, 0, 3], pixels[..., 3].max()) == ((333, 701, 4), 0, 255)
    assert ["view.png: cannot be saved" in error for error in window.errors] == [True]


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_large_figure_renders_between_events_and_can_be_cancelled(
    window, wait_until_idle, grab_frame, qtbot, tmp_path, monkeypatch, is_cancelled
):
    monkeypatch.setattr("fgviewer.scene.offscreen.MAX_TILE_SIZE", 256)
    path, frame = tmp_path / "view.png", grab_frame(window)
    monkeypatch.setattr(window.documents, "prompt_for_save_path", lambda *arguments: path)
    window.action("Figure (PNG)").trigger()
    dialog = window.findChild(FigureDialog)
    dialog.width_field.setValue(700)
    dialog.height_field.setValue(400)
    dialog.accept_button.click()
    assert (dialog.progress_bar.value(), dialog.progress_bar.maximum()) == (1, 6)
    if is_cancelled:
        dialog.reject()
    qtbot.waitUntil(lambda: not window.findChildren(FigureDialog), timeout=60_000)
    wait_until_idle(window)
    assert path.exists() != is_cancelled
    assert is_cancelled or np.array_equal(to_array(path), render_array(window, (700, 400)))
    assert window.view.canvas.updatesEnabled()
    assert np.array_equal(grab_frame(window), frame)


def test_a_result_that_arrives_between_tiles_restarts_the_figure(window, wait_until_idle, monkeypatch):
    monkeypatch.setattr("fgviewer.scene.offscreen.MAX_TILE_SIZE", 256)
    figure = TiledFigure(window.view, FigureOptions((500, 500)))
    for _ in range(2):
        figure.render_next_tile()
    window.store.change_settings(None, grid=8)
    wait_until_idle(window)
    while not figure.is_complete:
        figure.render_next_tile()
    assert np.array_equal(to_array(figure.image), render_array(window, (500, 500)))


def test_a_figure_ignores_the_theme_and_leaves_the_view_unchanged(window, grab_frame):
    on_white = render_array(window, (600, 400))
    window.set_theme("dark")
    frame = grab_frame(window)
    assert np.array_equal(render_array(window, (600, 400)), on_white)
    assert on_white[0, 0].tolist() == [255] * 4
    transparent = render_array(window, (600, 400), "transparent")
    alpha = transparent[..., 3:] / 255
    assert np.abs(transparent[..., :3] * alpha + 255 * (1 - alpha) - on_white[..., :3]).max() <= 5
    assert np.array_equal(grab_frame(window), frame)

    bare = render_array(window, (600, 400), "white", frozenset())
    for overlay in OVERLAYS:
        assert frames_differ(bare, render_array(window, (600, 400), "white", frozenset({overlay}))), overlay


def test_tiles_leave_no_seams_and_proportions_do_not_depend_on_size(sphere_window, monkeypatch):
    whole, large = render_array(sphere_window, (700, 500)), render_array(sphere_window, (1400, 1000))
    assert match_hue(large, colors.KEPT).mean() == pytest.approx(
        match_hue(whole, colors.KEPT).mean(), rel=0.4
    )
    monkeypatch.setattr("fgviewer.scene.offscreen.MAX_TILE_SIZE", 256)
    assert np.mean(np.abs(render_array(sphere_window, (700, 500)) - whole).max(axis=2) > 20) < 0.002


def test_a_figure_has_both_panes(window, wait_until_idle):
    window.session.compare(color="count")
    wait_until_idle(window)
    left, right = np.array_split(render_array(window, (801, 400), "white", frozenset()), 2, axis=1)
    assert match_hue(left, colors.KEPT).sum() > 100 + 10 * match_hue(right, colors.KEPT).sum()
    assert np.mean(right[..., :3] < 200) > 0.02


@pytest.mark.parametrize("text", ["3000", "3000x", "0x100", "-5x100", "100x20000", "1.5x100"])
def test_an_invalid_size_is_rejected(text):
    with pytest.raises(InputError, match="figure size"):
        parse_figure_size(text)
