"""The View menu's entries for layers, colors, panes and the camera, and the toolbar that repeats them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction

from fgcore.settings import GRID_RANGE
from fgviewer.panels.model_chooser import list_installed_models, prompt_for_model
from fgviewer.session import Session
from fgviewer.state.camera import Camera
from fgviewer.state.view import Slice
from fgviewer.viewport.toolbar import ToolbarButton, ViewToolbar
from fgviewer.viewport.viewport import Viewport
from fgviewer.widgets.controls import escape_menu_text
from fgviewer.window.menu_bar import MenuBar

LAYER_ACTIONS = {  # menu text, shortcut, button text, icon
    "shape": ("Mesh or cloud", "M", "Shape", "mdi6.shape"),
    "cells": ("Cells", "C", "Cells", "mdi6.cube-outline"),
    "solid": ("Solid cells", "Shift+C", "Solid", "mdi6.cube"),
    "kept": ("Kept points", "K", "Kept", "mdi6.dots-hexagon"),
    "dropped": ("Dropped points", "D", "Dropped", "mdi6.dots-triangle"),
}
VIEWPOINTS = {"From the front": (-90, 0), "From the side": (0, 0), "From above": (-90, 90)}
COLOR_MENU = "View/Colour by"


class ViewActions(QObject):
    parts_shown = Signal()

    def __init__(self, session: Session, viewport: Viewport, menus: MenuBar, erase_action: QAction) -> None:
        super().__init__(viewport)
        self._session, self._store, self._viewport, self._menus = session, session.store, viewport, menus
        self._toggles: dict[QAction, Callable[[], bool]] = {}
        layer_buttons = []
        for layer, (text, shortcut, button_text, icon) in LAYER_ACTIONS.items():
            set_drawn, is_drawn = partial(viewport.set_layer, layer), partial(viewport.is_layer_drawn, layer)
            action = self._add_toggle(text, shortcut, set_drawn, is_drawn)
            layer_buttons.append(ToolbarButton(action, button_text, icon))
        menus.add_separator("View")
        menus.get_menu(COLOR_MENU).aboutToShow.connect(self._populate_color_menu)
        parts = self._add_toggle("Parts", "P", self._set_parts_shown, self._shows_parts)
        slice_ = self._add_toggle("Slice", "S", self._set_sliced, lambda: self._store.state.slice is not None)
        menus.add_separator("View")
        split = self._add_toggle("Two panes", "B", self._set_split, lambda: len(self._store.state.panes) > 1)
        self._add_compare_actions()
        menus.add_separator("View")
        tool_buttons = (
            ToolbarButton(slice_, "Slice", "mdi6.content-cut"),
            ToolbarButton(erase_action, "Erase", "mdi6.eraser"),
            ToolbarButton(split, "Compare", "mdi6.flip-horizontal"),
            ToolbarButton(self._add_camera_actions(), "Reset", "mdi6.fit-to-screen-outline"),
        )
        parts_button = ToolbarButton(parts, "Parts", "mdi6.puzzle")
        self.toolbar = ViewToolbar(session, layer_buttons, parts_button, tool_buttons)
        self._store.subscribe(lambda state, old_state: self._update_checked())
        viewport.refreshed.connect(self._update_checked)
        self._update_checked()

    def _add_compare_actions(self) -> None:
        add_action = self._menus.add_action
        add_action("View/Compare", "Predicted and true parts", self._compare_parts)
        add_action("View/Compare", "Two settings", self._compare_settings)
        for name in list_installed_models():
            add_action("View/Compare/With the model", name, partial(self._session.compare, model=name))
        add_action("View/Compare/With the model", "From a file…", self._compare_model_file)
        add_action("View/Compare", "Switch pane", self._switch_pane, "Shift+B")

    def _add_camera_actions(self) -> QAction:
        """Return the action that resets the camera."""
        set_camera, add_action = self._viewport.canvas.set_camera, self._menus.add_action
        reset = add_action("View/Camera", "Reset camera", partial(set_camera, Camera()), "R")
        for number, (text, angles) in enumerate(VIEWPOINTS.items(), start=1):
            add_action("View/Camera", text, partial(set_camera, Camera(*angles)), f"Ctrl+{number}")
        return reset

    def _add_toggle(
        self, text: str, shortcut: str, set_on: Callable[[bool], None], is_on: Callable[[], bool]
    ) -> QAction:
        def toggle(_: bool) -> None:
            set_on(not is_on())
            self._update_checked()

        action = self._menus.add_action("View", text, toggle, shortcut, checkable=True)
        self._toggles[action] = is_on
        return action

    def _update_checked(self) -> None:
        for action, is_on in self._toggles.items():
            action.setChecked(is_on())

    def _populate_color_menu(self) -> None:
        menu = self._menus.get_menu(COLOR_MENU)
        menu.clear()
        for key, mode in self._session.color_modes.items():
            if mode.listed:
                action = menu.addAction(escape_menu_text(mode.title), partial(self._session.set_color, key))
                action.setCheckable(True)
                action.setChecked(key == self._store.state.pane.color)

    def _shows_parts(self) -> bool:
        mode = self._session.color_modes.get(self._store.state.pane.color)
        return mode is not None and mode.parts

    def _set_parts_shown(self, is_on: bool) -> None:
        self._session.set_color("parts" if is_on else "plain")
        if is_on:
            self.parts_shown.emit()

    def _set_sliced(self, is_on: bool) -> None:
        """Clip the half of the scene that faces the camera."""
        towards_camera = self._viewport.canvas.camera.axes[2]
        axis = int(abs(towards_camera).argmax())
        self._store.change(None, slice=Slice(axis, 0.5, bool(towards_camera[axis] < 0)) if is_on else None)

    def _set_split(self, is_on: bool) -> None:
        if not is_on:
            self._session.close_comparison()
        elif (result := self._session.result) and result.scores and result.scores.truth is not None:
            self._compare_parts()
        else:
            self._compare_settings()

    def _compare_parts(self) -> None:
        first = replace(self._store.state.panes[0], color="parts", color_args=(), isolate=None)
        self._store.change("Compare", panes=(first, replace(first, color="truth")))

    def _compare_settings(self) -> None:
        """Open a second, active pane with another G, or with another seed if the model's G is fixed."""
        if not self._session.results:
            return
        result, settings = self._session.results[0], self._store.state.panes[0].settings
        if result.info.has_fixed_grid or not result.uses_grid:
            settings = replace(settings, seed=settings.seed ^ 1)
        else:
            size = result.grid.size
            settings = replace(settings, grid=size * 2 if size * 2 <= GRID_RANGE[1] * 3 // 4 else size // 2)
        self._session.compare(settings=settings)
        self._store.change(None, active=1)

    def _compare_model_file(self) -> None:
        if name := prompt_for_model(self._viewport):
            self._session.compare(model=name)

    def _switch_pane(self) -> None:
        state = self._store.state
        self._store.change(None, active=(state.active + 1) % len(state.panes))
