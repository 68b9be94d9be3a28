"""Controls that float over the 3D view: the box tool's prompt and the slice's slider."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QPushButton, QSlider, QToolButton, QWidget

from fgviewer.state.store import Store
from fgviewer.state.view import ViewState
from fgviewer.widgets.controls import make_plain_label, make_tool_button
from fgviewer.widgets.layouts import LayoutItem, make_row

SLICE_STEP_COUNT = 128


class Card(QFrame):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("card")
        self.hide()

    def set_items(self, *items: LayoutItem) -> None:
        self.setLayout(layout := make_row(*items))
        layout.setContentsMargins(10, 6, 8, 6)

    def fit_width(self, available_width: int) -> None:
        width = min(available_width, self.get_preferred_width())
        self.resize(
            width, self.heightForWidth(width) if self.hasHeightForWidth() else self.sizeHint().height()
        )

    def get_preferred_width(self) -> int:
        return 420

    def mousePressEvent(self, event: QMouseEvent) -> None:
        event.accept()  # otherwise the canvas would start to orbit


class BoxPrompt(Card):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.prompt = make_plain_label(wrap=True)
        self.apply, self.cancel = QPushButton(), QPushButton("Cancel")
        self.apply.setProperty("role", "primary")
        self.set_items((self.prompt, 1), self.cancel, self.apply)

    def get_preferred_width(self) -> int:
        return min(self.fontMetrics().horizontalAdvance(self.prompt.text()) + 190, 620)


class SliceControls(Card):
    def __init__(self, parent: QWidget, store: Store) -> None:
        super().__init__(parent)
        self._store = store
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(SLICE_STEP_COUNT)
        self.slider.setSingleStep(2)
        self.slider.setAccessibleName("Slice position")
        self.slider.valueChanged.connect(lambda step: self._change_slice(position=step / SLICE_STEP_COUNT))
        self.axis_buttons = [
            make_tool_button(name, partial(self._change_slice, axis=axis), "chip")
            for axis, name in enumerate(("Side", "Front", "Top"))
        ]
        self.flip_button: QToolButton = make_tool_button(
            "Flip", lambda: self._change_slice(flipped=self.flip_button.isChecked()), "chip"
        )
        self.set_items(*self.axis_buttons, self.slider, self.flip_button)

    def show_state(self, state: ViewState) -> None:
        self.setVisible(state.slice is not None)
        if state.slice is not None:
            for axis, button in enumerate(self.axis_buttons):
                button.setChecked(axis == state.slice.axis)
            self.flip_button.setChecked(state.slice.flipped)
            with QSignalBlocker(self.slider):
                self.slider.setValue(round(state.slice.position * SLICE_STEP_COUNT))

    def _change_slice(self, **fields: Any) -> None:
        if (slice_ := self._store.state.slice) is not None:
            self._store.change(None, slice=replace(slice_, **fields))
            self.show_state(self._store.state)
