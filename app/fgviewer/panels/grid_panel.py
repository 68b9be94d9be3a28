"""The sliders for G, K and the number of points, and their effect on the grid."""

from functools import lru_cache, partial

import numpy as np
from PySide6.QtCore import QRectF

from fgcore.settings import GRID_RANGE, K_RANGE
from fgviewer.jobs.result import PaneResult
from fgviewer.panels.histogram import CountHistogram
from fgviewer.panels.result_panel import ResultPanel
from fgviewer.session import Session
from fgviewer.state.view import ViewState
from fgviewer.widgets.controls import LEFT, PaintedWidget, Painter, make_plain_label, make_tool_button
from fgviewer.widgets.layouts import make_row, set_panel_layout
from fgviewer.widgets.setting_slider import SettingSlider
from fgviewer.widgets.theme import Theme

MIN_POINTS = 256
MAX_MESH_POINTS = 262_144
GRID_STEPS = range(GRID_RANGE[0], GRID_RANGE[1] + 1)
K_STEPS = range(K_RANGE[0], K_RANGE[1] + 1)
SLIDERS = {
    "grid": ("Grid G", "Cells along each side of the unit box. Keys: [ and ]"),
    "k": ("Keep K", "Points that each cell keeps; a cell with fewer repeats them. Keys: - and ="),
    "points": ("Points N", "Input points sampled from the shape"),
}
GRID_EXPLANATION = "G³ cells keep K points each."
NO_GRID_EXPLANATION = (
    "This network sees all N points, so K does not apply. G sets the cells for evidence and erasing."
)


@lru_cache(8)
def list_point_steps(max_points: int) -> tuple[int, ...]:
    """Four round steps to each doubling, ending at `max_points`."""
    steps = (quarters << shift for shift in range(6, 26) for quarters in (4, 5, 6, 7))
    return (*(step for step in steps if MIN_POINTS <= step < max_points), max_points)


def format_fraction(fraction: float) -> str:
    """A percentage that is 100% only for 1, and 0% only for 0."""
    return "<1%" if 0 < fraction < 0.01 else ">99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


class GridStatistics(PaintedWidget):
    def __init__(self) -> None:
        super().__init__(36)
        self.setFixedHeight(36)
        self.items: list[tuple[str, str]] = []  # value, name
        self.setToolTip(
            "Occupied cells, the fraction of input points that the network sees, and the fraction of its\n"
            "slots that hold a repeat because their cell has fewer than K points."
        )

    def set_items(self, items: list[tuple[str, str]]) -> None:
        self.items = items
        self.update()

    def draw(self, painter: Painter, theme: Theme) -> None:
        width = self.width() / 3
        for index, (value, name) in enumerate(self.items):
            painter.draw_text_line(
                QRectF(index * width, 0, width, 21), value, theme.text, LEFT, 16, bold=True
            )
            painter.draw_text_line(QRectF(index * width, 20, width, 15), name, theme.muted, LEFT, 11)


class GridPanel(ResultPanel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.sliders = {name: SettingSlider(*texts) for name, texts in SLIDERS.items()}
        for name, control in self.sliders.items():
            control.chosen.connect(partial(self._on_value_chosen, name))
            control.slider.sliderPressed.connect(self.store.begin_gesture)
            control.slider.sliderReleased.connect(self.store.end_gesture)
        self.explanation = make_plain_label(GRID_EXPLANATION, "muted", wrap=True)
        self.paper_k_button = make_tool_button(
            "K = N ÷ cells", session.apply_paper_k, tooltip="The paper's rule for K: points ÷ occupied cells"
        )
        self.statistics, self.histogram = GridStatistics(), CountHistogram()
        explanation_row = make_row((self.explanation, 1), self.paper_k_button, spacing=0)
        set_panel_layout(
            self, explanation_row, *self.sliders.values(), self.statistics, (self.histogram, 1), spacing=3
        )

    def refresh(self, result: PaneResult | None, state: ViewState) -> None:
        has_grid = result is not None and len(result.grid.cells) > 0
        # A model may fail because of a setting, so the sliders must stay usable.
        self.setEnabled(has_grid or (result is not None and bool(result.model_error)))
        if result is not None:
            self._refresh_controls(result, state)
        if result is None or not has_grid:
            self.statistics.set_items([])
            self.histogram.set_counts(np.empty(0, int), 1)
            return
        grid, uses_grid = result.grid, result.uses_grid
        if uses_grid:
            kept, padded = map(format_fraction, (grid.kept_fraction, grid.padded_fraction))
            point_items = [(kept, "points kept"), (padded, "slots padded")]
        else:
            point_items = [(f"{np.count_nonzero(result.kept_mask):,}", "input points")]
        self.statistics.set_items([(f"{len(grid.cells):,}", "cells"), *point_items])
        self.histogram.set_counts(grid.counts, grid.k if uses_grid else None)

    def _refresh_controls(self, result: PaneResult, state: ViewState) -> None:
        requested, grid = state.pane.settings, result.grid
        # A corruption replaces the shape with a sample, so the limit comes from the shape before it.
        shape = result.shape if result.pane.corruption is None else result.original
        max_points = len(shape.points) if shape.faces is None else MAX_MESH_POINTS
        point_count = requested.points or result.settings.points or max_points
        self.sliders["grid"].show_value(requested.grid or grid.size, GRID_STEPS)
        self.sliders["k"].show_value(requested.k or grid.k, K_STEPS)
        self.sliders["points"].show_value(point_count, list_point_steps(max_points))
        self.sliders["grid"].setEnabled(not result.info.has_fixed_grid)
        has_variable_k = result.uses_grid and not result.info.has_fixed_grid
        self.sliders["k"].setEnabled(has_variable_k)
        self.paper_k_button.setVisible(has_variable_k)
        self.explanation.setText(GRID_EXPLANATION if result.uses_grid else NO_GRID_EXPLANATION)
        self.sliders["points"].setEnabled(max_points > MIN_POINTS)

    def _on_value_chosen(self, name: str, value: int) -> None:
        self.store.change_settings(f"Change {SLIDERS[name][0][-1]}", **{name: value})
