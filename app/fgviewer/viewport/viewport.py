"""The 3D view: the canvas, kept in sync with the session, and the widgets that float over it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFrame, QWidget

from fgviewer import colors
from fgviewer.jobs.render_data import SAMPLING_LAYERS
from fgviewer.jobs.result import PaneResult
from fgviewer.scene.layer_visibility import resolve_layers
from fgviewer.scene.pane_scene import SceneColors
from fgviewer.scene.picking import Click, resolve_click
from fgviewer.scene.projection import Pixel, ShapeProjection, project_shape
from fgviewer.session import Session
from fgviewer.state.view import Box, ViewState
from fgviewer.viewport.canvas import Canvas
from fgviewer.viewport.overlay_controls import BoxPrompt, Card, SliceControls
from fgviewer.viewport.overlays import CAPTION_SIZE, MARGIN, MAX_LEGEND_WIDTH, Axes, Caption, Legend
from fgviewer.viewport.tool import ViewportTool
from fgviewer.widgets.controls import PlaceholderLabel
from fgviewer.widgets.layouts import make_row
from fgviewer.widgets.theme import Theme, get_theme

EMPTY_TEXT = "Drop a mesh, a point cloud or a folder here,\nor choose File > Open."
VISIBILITY_TOLERANCE = 0.006  # in sides of the unit box; a cloud's disc radius is added
MIN_CARD_WIDTH = 280


def get_scene_colors(theme: Theme) -> SceneColors:
    lattice_opacity = 0.8 if theme.dark else 0.45
    return SceneColors(theme.view, theme.surface, theme.lattice, lattice_opacity, theme.border, theme.text)


class Viewport(QWidget):
    refreshed = Signal()
    tool_changed = Signal(object)  # ViewportTool or None

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._store = session, session.store
        self.canvas = canvas = Canvas(self)
        self.setLayout(make_row(canvas))
        self.setMinimumSize(320, 220)
        self.empty, self.axes, self._divider = (
            PlaceholderLabel(EMPTY_TEXT, canvas),
            Axes(canvas),
            QFrame(canvas),
        )
        self.captions, self.legends = [Caption(canvas), Caption(canvas)], [Legend(canvas), Legend(canvas)]
        self.slice_controls, self.box_prompt = SliceControls(canvas, self._store), BoxPrompt(canvas)
        self._cards: list[Card] = [self.slice_controls]
        self._click_handlers: list[Callable[[Click], bool | None]] = []
        self._on_box_applied: Callable[[Box], object] | None = None
        self._pinned_layers: frozenset[str] = frozenset()
        self._projections: dict[int, tuple[object, ShapeProjection]] = {}  # by pane, with their cache keys
        self._apply_shortcut = QShortcut(self)
        self._apply_shortcut.setEnabled(False)
        self._apply_shortcut.setKeys([QKeySequence("Return"), QKeySequence("Enter")])
        for signal in (self._apply_shortcut.activated, self.box_prompt.apply.clicked):
            signal.connect(self.apply_box)
        self.box_prompt.cancel.clicked.connect(self.cancel_box)
        for index, legend in enumerate(self.legends):
            legend.isolated.connect(partial(self._isolate_category, index))
        canvas.clicked.connect(self._on_clicked)
        canvas.double_clicked.connect(self._set_orbit_center)
        canvas.camera_moved.connect(self._update_axes)
        canvas.resized.connect(self.arrange_overlays)
        session.result_changed.connect(self.refresh)
        session.stale_changed.connect(self._mark_stale)
        self._store.subscribe(self._on_state_changed)
        self.apply_theme()

    @property
    def results(self) -> tuple[PaneResult, ...]:
        return self._session.results

    @property
    def tool(self) -> ViewportTool | None:
        return self.canvas.tool

    def set_tool(self, tool: ViewportTool | None) -> None:
        """Give the left mouse button to `tool`; the right one then orbits. None restores the defaults."""
        if tool is not self.tool:
            self.canvas.cancel_stroke()
            if tool is not None:
                self.cancel_box()
            self.canvas.set_tool(tool)
            self._projections.clear()
            self.tool_changed.emit(tool)

    def project_shape(self, pane: int) -> ShapeProjection:
        """Return the screen positions and visibility of all points of a pane's shape. Cached."""
        canvas, result, slice_ = self.canvas, self.results[pane], self._store.state.slice
        scene = canvas.scenes[pane]
        # Surfaces compare by identity, and relabeling replaces the shape but not its vertices.
        geometry = id(result.surface.vertices), result.pane.source, result.prepared.frame.matrix.tobytes()
        clipping = slice_ and (slice_, result.render_data.grid_size)
        key = geometry, clipping, canvas.camera, canvas.pane_size, self._get_drawn_layers(result) & {"shape"}
        if pane not in self._projections or self._projections[pane][0] != key:
            with canvas.render_offscreen() as renderer:
                depth_map = renderer.render_surface_depth(scene)
            tolerance = VISIBILITY_TOLERANCE + scene.splat_radius
            projection = project_shape(result, slice_, canvas.camera, canvas.pane_size, depth_map, tolerance)
            self._projections[pane] = key, projection
        return self._projections[pane][1]

    def preview_colors(self, pane: int, rows: np.ndarray, color: str | np.ndarray) -> None:
        """Recolor `rows` of a pane's shape until its next result: with one color, or (len(rows), 3) uint8."""
        self.canvas.scenes[pane].preview_colors(
            rows, colors.to_rgb(color) if isinstance(color, str) else color
        )
        self.canvas.update()

    def clear_preview(self) -> None:
        for scene in self.canvas.scenes:
            scene.clear_preview()
        self.canvas.update()

    def is_layer_drawn(self, layer: str) -> bool:
        result = self._session.result
        return layer in (self._store.state.layers if result is None else self._get_drawn_layers(result))

    def set_layer(self, layer: str, is_drawn: bool) -> None:
        """Show or hide a layer, overriding the color mode until it changes."""
        layers, pinned = self._store.state.layers, self._pinned_layers | {layer}
        if is_drawn and layer == "solid":
            pinned -= SAMPLING_LAYERS
        elif is_drawn and layer in ("kept", "dropped") and self.is_layer_drawn("solid"):
            layers, pinned = layers - {"solid"}, pinned | {"solid"}  # the cubes would enclose the points
        self._pinned_layers = pinned
        self._store.change(None, layers=layers | {layer} if is_drawn else layers - {layer})
        self.refresh()

    def add_card(self, card: Card) -> None:
        """Stack `card`, a child of the canvas, with the others. Call `arrange_overlays` after showing it."""
        self._cards.append(card)

    def add_click_handler(self, handler: Callable[[Click], bool | None]) -> None:
        """A handler that returns True consumes the click, which otherwise picks a cell."""
        self._click_handlers.append(handler)

    def prompt_for_box(
        self, prompt: str, button: str, on_done: Callable[[Box], object], start: Box | None = None
    ) -> None:
        """Let the user adjust a box in the active pane. By default it starts around the whole shape."""
        if (result := self._session.result) is None:
            return
        self.set_tool(None)
        self.cancel_box()
        self._on_box_applied = on_done
        self.box_prompt.prompt.setText(prompt)
        self.box_prompt.apply.setText(button)
        self.box_prompt.show()
        self._apply_shortcut.setEnabled(True)
        self.canvas.set_box(start or result.outer_box, self._store.state.active)
        self.arrange_overlays()

    def apply_box(self) -> None:
        box, on_applied = self.canvas.box, self._on_box_applied
        self.cancel_box()
        if box is not None and on_applied is not None:
            on_applied(box)

    def cancel_box(self) -> None:
        self._on_box_applied = None
        self._apply_shortcut.setEnabled(False)
        self.box_prompt.hide()
        self.canvas.set_box(None, 0)

    def cancel(self) -> bool:
        """Cancel the first of: box, tool, picked cell, isolation. False if there is none."""
        state = self._store.state
        if self.canvas.box is not None:
            self.cancel_box()
        elif self.tool is not None:
            self.set_tool(None)
        elif state.cell is not None:
            self._store.change(None, cell=None)
        elif state.pane.isolate is not None:
            self._isolate_category(state.active, None)
        else:
            return False
        return True

    def apply_theme(self) -> None:
        for scene in self.canvas.scenes:
            scene.set_colors(get_scene_colors(get_theme()))
        self._divider.setStyleSheet(f"background: {get_theme().border}")
        self.refresh()

    def refresh(self) -> None:
        results, state = self.results, self._store.state
        self.canvas.set_pane_count(max(len(results), 1))
        self.empty.setVisible(not results)
        self.empty.setText(
            (self._session.loading_message or "Loading…") if self._session.busy else EMPTY_TEXT
        )
        self._divider.setVisible(len(results) > 1)
        for index, scene in enumerate(self.canvas.scenes):
            caption, legend = self.captions[index], self.legends[index]
            caption.setVisible(index < len(results))
            if index < len(results):
                layers = self._get_drawn_layers(results[index])
                scene.show_result(results[index], state, layers)
                caption.is_active = len(results) > 1 and index == state.active
                caption.show_result(results[index], self._session.loading_message)
                legend.show_result(results[index], layers)
            else:
                scene.show_result(None, state, frozenset())
                legend.hide()
        self.slice_controls.show_state(state)
        self._update_axes()
        self.arrange_overlays()
        self.canvas.update()
        self.refreshed.emit()

    def arrange_overlays(self) -> None:
        width, height, pane_width = self.canvas.width(), self.canvas.height(), int(self.canvas.pane_size[0])
        self.empty.setGeometry(0, 0, width, height)
        self._divider.setGeometry(pane_width, 0, 1, height)
        self.axes.move(width - self.axes.width() - 6, height - self.axes.height() - 6)
        for index, (caption, legend) in enumerate(zip(self.captions, self.legends, strict=True)):
            left = index * pane_width + MARGIN
            caption.setGeometry(
                left, 8, min(pane_width - 2 * MARGIN, CAPTION_SIZE.width()), CAPTION_SIZE.height()
            )
            legend.fit_contents(min(pane_width - 2 * MARGIN, MAX_LEGEND_WIDTH))
            legend.move(left, height - legend.height() - MARGIN)
        is_covered = any(
            legend.isVisibleTo(self) and legend.geometry().intersects(self.axes.geometry())
            for legend in self.legends
        )
        self.axes.setVisible(bool(self.results) and not is_covered)
        self._arrange_cards(width, height)

    def _get_drawn_layers(self, result: PaneResult) -> frozenset[str]:
        return resolve_layers(result.render_data, self._store.state.layers, self._pinned_layers)

    def _on_state_changed(self, state: ViewState, old_state: ViewState) -> None:
        target, old_target = ((s.active, s.pane.source, s.pane.mask) for s in (state, old_state))
        if target != old_target and self.canvas.box is not None:
            self.cancel_box()
        if {pane.color for pane in state.panes} != {pane.color for pane in old_state.panes}:
            self._pinned_layers = frozenset()
        display, old_display = ((s.layers, s.slice, s.cell) for s in (state, old_state))
        if not self.results or display != old_display:
            self.refresh()

    def _resolve_click(self, pane: int, pixel: Pixel) -> Click | None:
        if pane >= len(self.results):
            return None
        canvas, slice_ = self.canvas, self._store.state.slice
        return resolve_click(pane, self.results[pane], slice_, canvas.camera, pixel, canvas.pane_size)

    def _on_clicked(self, pane: int, pixel: Pixel) -> None:
        if self.canvas.box is not None or pane >= len(self._store.state.panes):
            return
        self._store.change(None, active=pane)
        click = self._resolve_click(pane, pixel)
        if click is not None and not any(handler(click) for handler in self._click_handlers):
            self._store.change(None, cell=click.position)

    def _set_orbit_center(self, pane: int, pixel: Pixel) -> None:
        if (click := self._resolve_click(pane, pixel)) is not None and click.position is not None:
            self.canvas.set_camera(replace(self.canvas.camera, target=click.position))

    def _isolate_category(self, pane: int, category: int | None) -> None:
        if pane < len(self._store.state.panes):
            self._store.change_pane("Isolate", pane, isolate=category)

    def _mark_stale(self, is_stale: bool) -> None:
        for caption in self.captions:
            caption.is_stale = is_stale
            caption.update()

    def _update_axes(self) -> None:
        if (result := self._session.result) is not None:
            matrix = result.prepared.frame.matrix[:3, :3]
            self.axes.set_directions(self.canvas.camera.axes @ (matrix / np.linalg.norm(matrix, axis=0)))

    def _arrange_cards(self, width: int, height: int) -> None:
        """Stack the cards at the bottom: between the legend and the axes if they fit, or else above both."""
        legends = [legend for legend in self.legends if not legend.isHidden()]
        left = legends[0].geometry().right() + MARGIN if legends else MARGIN
        right, bottom = self.axes.x() - 6, height - MARGIN
        if len(legends) > 1 or right - left < MIN_CARD_WIDTH:
            left, right, bottom = (
                MARGIN,
                width - MARGIN,
                min(widget.y() for widget in (*legends, self.axes)) - 6,
            )
        for card in (*self._cards, self.box_prompt):
            if not card.isHidden():
                card.fit_width(right - left)
                bottom -= card.height()
                card.move(min(max((width - card.width()) // 2, left), right - card.width()), max(bottom, 0))
                bottom -= 6
