"""Task layouts, panels, the Start panel and the action search."""

import os
import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QLabel, QSplitter

from fgviewer.application import open_preferences
from fgviewer.window.action_search import ActionSearchDialog

FIXTURES = Path(__file__).parents[2] / "fixtures" / "v1"
LEFT_BUTTON = Qt.MouseButton.LeftButton


def list_visible_areas(window):
    return [name for name, area in window.dock_layout.areas.items() if area.isVisible()]


def list_tabs(window, area):
    return [page.key for page in window.dock_layout.areas[area].pages]


def test_each_layout_is_one_click_away_and_fits_a_small_screen(window, qtbot):
    window.add_panel("extra", "Extra", "bottom", QLabel)
    inspect_button, errors_button, labels_button = window.header.layout_buttons
    areas, camera = window.dock_layout.areas, window.view.canvas.camera
    qtbot.mouseClick(errors_button, LEFT_BUTTON)
    qtbot.wait(20)
    assert list_visible_areas(window) == ["left", "center", "below"]
    assert (areas["left"].width() >= 400, areas["center"].width() >= 520) == (True, True)
    assert "extra" in list_tabs(window, "center")
    for button in (labels_button, inspect_button):
        qtbot.mouseClick(button, LEFT_BUTTON)
        qtbot.wait(20)
        assert window.view.width() > 750
        assert "extra" in list_tabs(window, "bottom")
    assert (window.size().toTuple(), window.view.canvas.camera) == ((1366, 768), camera)


def test_showing_a_panel_switches_layout_only_if_necessary(window):
    window.add_panel("extra", "Extra", {"labels": "right"}, QLabel)
    window.show_panel("extra")
    assert window.panel("extra").isVisible()
    window.show_panel("grid")
    assert (window.layout_name, window.action("Fix labels").isChecked()) == ("labels", True)
    with pytest.raises(ValueError, match="'top'"):
        window.add_panel("invalid", "Invalid", "top", QLabel)


def test_any_area_can_be_maximized_and_restored(window, qtbot):
    for layout in ("inspect", "errors"):
        window.set_layout(layout)
        qtbot.wait(20)
        areas = {name: window.dock_layout.areas[name] for name in list_visible_areas(window)}
        sizes = [area.size() for area in areas.values()]
        for name, area in areas.items():
            area.maximize_button.click()
            qtbot.waitUntil(lambda area=area: area.size() == window.dock_layout.size())
            assert (list_visible_areas(window), window.view.isVisible()) == ([name], False)
            window.action("Cancel or deselect").trigger()
            qtbot.wait(20)
            assert [area.size() for area in areas.values()] == sizes
    window.maximize_panel("grid")
    window.show_error("An error must be seen.")
    assert window.banner.isVisible()


def test_an_empty_panel_gives_up_its_space(window, click_at, qtbot):
    assert "cell" not in list_tabs(window, "right")
    click_at(window, window.session.result.grid.points[0])
    assert window.panel("cell").isVisible()
    window.action("Cancel or deselect").trigger()
    assert "cell" not in list_tabs(window, "right")
    width = window.view.width()
    for key in list_tabs(window, "left"):
        window.set_panel_available(key, False)
    qtbot.waitUntil(lambda: window.view.width() > width + 200)


def test_sizes_are_kept_for_each_layout_across_restarts(make_window, qtbot):
    window = make_window()
    left = window.dock_layout.areas["left"]
    inspect_width = left.width()
    window.set_layout("errors")
    qtbot.wait(20)
    default_width, splitter = left.width(), left.parent()
    assert isinstance(splitter, QSplitter)
    splitter.moveSplitter(300, 1)
    window.close()

    window = make_window()
    left = window.dock_layout.areas["left"]
    assert left.width() == inspect_width
    window.set_layout("errors")
    qtbot.waitUntil(lambda: left.width() == 300)
    window.action("Reset this layout").trigger()
    qtbot.waitUntil(lambda: left.width() == default_width)


def test_version_1_preferences_become_the_inspect_layout(make_window):
    shutil.copy(FIXTURES / "window_layout.ini", Path(os.environ["FGVIEWER_CONFIG_DIR"]) / "preferences.ini")
    window = make_window()
    areas = window.dock_layout.areas
    assert (areas["left"].width(), areas["grid"].width()) == (300, 400)
    assert (areas["prediction"].isVisible(), areas["right"].current_page.key) == (False, "pose")
    assert window.action("Dark").isChecked()


def test_damaged_layout_preferences_give_the_defaults(make_window):
    preferences = open_preferences()
    preferences.setValue("layouts/inspect", '{"extents": {"left": "wide"}}')
    preferences.sync()
    assert list_visible_areas(make_window()) == ["left", "grid", "prediction", "right"]


def test_the_start_panel_opens_a_file_and_then_closes(window, write_mesh, wait_until_idle, monkeypatch):
    path = write_mesh()
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *arguments, **options: ([str(path)], ""))
    assert window.panel("start").isVisible()
    window.panel("start").open_button.click()
    wait_until_idle(window)
    assert window.session.result.pane.source.path == path
    assert "left" not in list_visible_areas(window)  # nor do the bundled samples replace it


def test_an_action_is_found_by_name_and_triggered(window, qtbot):
    for query in ("color height", "no such action", "redo"):
        window.action("Search actions").trigger()
        dialog = window.findChildren(ActionSearchDialog)[-1]
        qtbot.keyClicks(dialog.query, query)
        qtbot.keyClick(dialog.query, Qt.Key.Key_Return)
        assert dialog.isVisible() == (query != "color height")
        assert window.store.state.pane.color == "height"
        dialog.close()
    window.action("Search actions").trigger()
    dialog = window.findChildren(ActionSearchDialog)[-1]
    qtbot.keyClicks(dialog.query, "camera from")
    qtbot.keyClick(dialog.query, Qt.Key.Key_Down)
    qtbot.keyClick(dialog.query, Qt.Key.Key_Return)
    assert window.view.canvas.camera.azimuth == 0  # the second match, "From the side"


def test_shortcuts_are_unique_and_listed_in_groups(window):
    shortcuts = [
        action.shortcut().toString() for action in window.menus.entries if not action.shortcut().isEmpty()
    ]
    assert sorted(shortcuts) == sorted(set(shortcuts))
    window.action("Keys and mouse").trigger()
    dialog = window.findChild(QDialog)
    assert {*shortcuts, "Mouse", "Camera", "Edit"} <= {label.text() for label in dialog.findChildren(QLabel)}
    assert dialog.width() <= 1366
    assert dialog.height() <= 720
