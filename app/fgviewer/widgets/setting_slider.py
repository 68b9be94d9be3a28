"""A slider with a number that can also be typed."""

from bisect import bisect_left
from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QAbstractSpinBox, QSlider, QSpinBox, QWidget

from fgviewer.widgets.controls import RIGHT, make_plain_label
from fgviewer.widgets.layouts import make_row


class SettingSlider(QWidget):
    chosen = Signal(int)

    def __init__(self, name: str, tooltip: str) -> None:
        super().__init__()
        self.steps: Sequence[int] = ()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(4)
        self.number = QSpinBox()
        self.number.setProperty("role", "value")
        self.number.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self.number.setAlignment(RIGHT)
        self.number.setKeyboardTracking(False)
        self.number.setGroupSeparatorShown(True)
        self.number.setFixedWidth(64)
        self.number.setSpecialValueText("–")
        label = make_plain_label(name, "muted")
        label.setFixedWidth(58)
        for control in (self.slider, self.number):
            control.setAccessibleName(name)
        self.setToolTip(tooltip)
        self.setLayout(make_row(label, self.slider, self.number))
        self.slider.valueChanged.connect(lambda index: self.number.setValue(self.steps[index]))
        self.number.valueChanged.connect(self.chosen)
        # Release the focus, or the next shortcut would be typed into the number.
        self.number.editingFinished.connect(self.number.clearFocus)

    def show_value(self, value: int, steps: Sequence[int]) -> None:
        value = min(value, steps[-1])
        with QSignalBlocker(self.slider), QSignalBlocker(self.number):
            if steps != self.steps:
                self.steps = steps
                self.number.setSpecialValueText("")
                self.number.setFixedWidth(64 if steps[-1] < 1_000_000 else 88)
                self.slider.setRange(0, len(steps) - 1)
            if not self.slider.isSliderDown():
                self.slider.setValue(bisect_left(steps, value))
            limits = min(steps[0], value), steps[-1]
            if limits != (self.number.minimum(), self.number.maximum()):
                self.number.setRange(*limits)
            if value != self.number.value():
                self.number.setValue(value)
