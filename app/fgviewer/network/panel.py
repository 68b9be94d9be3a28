"""The Network panel: the diagram, and beside it the controls for the selected block."""

from functools import partial

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QSpinBox, QWidget

from fgcore.model_info import ModelInfo
from fgcore.network.stages import Block
from fgviewer.jobs.result import PaneResult
from fgviewer.network.activations import get_occupied_features
from fgviewer.network.channel_chart import ChannelChart
from fgviewer.network.controller import NetworkController, is_side_by_side
from fgviewer.network.diagram import ArchitectureDiagram, DiagramContent
from fgviewer.network.selection import NOT_APPLICABLE, FeatureSelection, format_block_title
from fgviewer.panels.result_panel import ResultPanel
from fgviewer.state.view import ViewState
from fgviewer.widgets.controls import PlaceholderLabel, make_plain_label, make_tool_button
from fgviewer.widgets.layouts import make_column, make_row, set_panel_layout

CONTROLS_WIDTH = 216
VIEW_BUTTONS = {
    "strength": ("Strength", "The L2 norm of each cell's activations"),
    "pca": ("PCA", "The first three principal components as red, green and blue"),
    "channel": ("Channel", "The activation of one channel"),
}
HINT = "Click a block to see its cells in 3D, or its power symbol to predict without it."


class NetworkPanel(ResultPanel):
    def __init__(self, controller: NetworkController) -> None:
        super().__init__(controller.session)
        self._controller = controller
        self.empty = PlaceholderLabel("")
        self.diagram = ArchitectureDiagram()
        self.diagram.block_clicked.connect(controller.select_block)
        self.diagram.switch_clicked.connect(controller.toggle_branch)
        self.heading = make_plain_label(role="heading")
        self.hint = make_plain_label(HINT, "muted", wrap=True)
        self.view_buttons = {
            view: make_tool_button(text, partial(self._on_view_clicked, view), "chip", tooltip)
            for view, (text, tooltip) in VIEW_BUTTONS.items()
        }
        self.chart = ChannelChart()
        self.chart.channel_chosen.connect(controller.set_channel)
        self.chart.drag_started.connect(self.store.begin_gesture)
        self.chart.drag_ended.connect(self.store.end_gesture)
        self.channel = QSpinBox(prefix="channel ")
        self.channel.setKeyboardTracking(False)
        self.channel.setWrapping(True)
        self.channel.setAccessibleName("Channel")
        self.channel.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.channel.valueChanged.connect(controller.set_channel)
        self.channel.editingFinished.connect(self.channel.clearFocus)
        self.top_shapes_button = make_tool_button(
            "Top shapes",
            controller.list_top_shapes,
            tooltip="List the data set's shapes that excite this channel most",
        )
        self.pair_button = make_tool_button(
            "Encoder | DGFE",
            controller.toggle_side_by_side,
            "chip",
            "Both branches side by side, under one camera",
        )
        self.switch_button = make_tool_button(
            "Switch off", controller.toggle_branch, "chip", "Predict without this block"
        )
        self.controls = QWidget()
        self.controls.setFixedWidth(CONTROLS_WIDTH)
        self.controls.setLayout(
            make_column(
                self.heading,
                make_row(*self.view_buttons.values(), None, spacing=2),
                self.hint,
                (self.chart, 100),
                make_row((self.channel, 1), self.top_shapes_button),
                make_row(self.pair_button, self.switch_button, None, spacing=2),
                None,
            )
        )
        set_panel_layout(self, self.empty, make_row((self.diagram, 1), self.controls, spacing=18), spacing=0)
        self.session.stale_changed.connect(self._on_stale_changed)

    def showEvent(self, event: QShowEvent) -> None:
        self.session.set_return_features(True)
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        self.session.set_return_features(False)
        self.diagram.set_content(None)
        super().hideEvent(event)

    def refresh(self, result: PaneResult | None, state: ViewState) -> None:
        blocks = self._controller.blocks
        self.empty.setVisible(not blocks)
        self.diagram.setVisible(bool(blocks))
        self.controls.setVisible(bool(blocks))
        if result is None or result.prediction is None or result.unerased_prediction is None:
            is_failed = result is not None and bool(result.model_error)
            self.empty.setText(
                NOT_APPLICABLE if is_failed else self.session.loading_message or "Open a shape first."
            )
        elif not isinstance(result.info, ModelInfo):
            self.empty.setText(NOT_APPLICABLE)
        elif result.prediction.features:  # otherwise the panel has just opened, and they follow
            selection = FeatureSelection.from_pane(state.pane)
            block = None if selection is None else selection.find_block(blocks)
            disabled = next((b for b in blocks if b.key in result.disabled_branches), None)
            panes = state.panes if is_side_by_side(state) else (state.pane,)
            selected = frozenset(
                None if each is None else each.find_block(blocks)
                for each in map(FeatureSelection.from_pane, panes)
            )
            uses_product = result.info.architecture.product
            self.diagram.set_content(
                DiagramContent(
                    tuple(blocks),
                    result.prediction,
                    result.unerased_prediction,
                    uses_product,
                    selected,
                    disabled,
                )
            )
            peaks = (
                np.zeros(0)
                if block is None
                else get_occupied_features(result.prediction, block)[1].max(axis=0)
            )
            self._refresh_controls(selection, block, peaks, disabled)
            self.pair_button.setChecked(len(panes) > 1)

    def _refresh_controls(
        self,
        selection: FeatureSelection | None,
        block: Block | None,
        peaks: np.ndarray,
        disabled: Block | None,
    ) -> None:
        for widget in (self.chart, self.channel, self.top_shapes_button, self.switch_button):
            widget.setVisible(block is not None)
        self.hint.setVisible(block is None)
        for view, button in self.view_buttons.items():
            button.setChecked(selection is not None and view == selection.view)
        if selection is None or block is None:
            self.heading.setText("Input")
            return
        self.heading.setText(f"{format_block_title(block)} · {block.channels} channels")
        channel = selection.get_channel(block)
        self.chart.set_peaks(peaks, channel if selection.view == "channel" else None)
        with QSignalBlocker(self.channel):
            self.channel.setMaximum(block.channels - 1)
            if channel != self.channel.value():
                self.channel.setValue(channel)
        self.switch_button.setEnabled(block.can_disable)
        self.switch_button.setChecked(block == disabled)

    def _on_view_clicked(self, view: str) -> None:
        self.view_buttons[view].setChecked(True)  # a click on the current view changes no state
        self._controller.set_view(view)

    def _on_stale_changed(self, stale: bool) -> None:
        self.diagram.stale = stale
        self.diagram.update()
