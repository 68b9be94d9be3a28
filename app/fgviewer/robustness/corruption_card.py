"""The corruption chooser and severity slider, which float over the 3D view while a shape is corrupted."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QPushButton, QSlider

from fgcore.analysis.corruptions import CORRUPTIONS, SEVERITIES, Corruption
from fgviewer.robustness import view_state
from fgviewer.state.store import Store
from fgviewer.state.view import ViewState
from fgviewer.viewport.overlay_controls import Card
from fgviewer.viewport.viewport import Viewport
from fgviewer.widgets.controls import ValueComboBox, make_plain_label, set_style_role

DEFAULT_CORRUPTION = Corruption("jitter", 3)
MAX_SEVERITY = SEVERITIES[-1]
PREFERRED_WIDTH = 560
MIN_WIDTH_FOR_LABELS = 520
MIN_WIDTH_FOR_COMPARE_BUTTON = 380
DESCRIPTIONS = {
    "scale": "Scales each axis by its own random factor",
    "jitter": "Adds Gaussian noise to every point",
    "rotate": "Rotates by a random angle about each axis",
    "drop_global": "Removes random points",
    "drop_local": "Removes clusters of neighbouring points",
    "add_global": "Adds uniformly distributed points around the shape",
    "add_local": "Adds clusters of points on the surface",
    "one_sided": "Removes the points that a random camera cannot see",
}


class CorruptionCard(Card):
    """Visible whenever a pane is corrupted, and at severity 0 if its own controls chose that."""

    def __init__(self, viewport: Viewport, store: Store) -> None:
        super().__init__(viewport.canvas)
        self._viewport, self._store = viewport, store
        self._last_corruption = DEFAULT_CORRUPTION
        self._is_open_while_clean = False
        self.status = make_plain_label()
        self.chooser = ValueComboBox("Corruption", self.set_corruption_name)
        self.chooser.set_items(CORRUPTIONS.items(), DEFAULT_CORRUPTION.name)
        for index, name in enumerate(CORRUPTIONS):
            self.chooser.setItemData(index, DESCRIPTIONS[name], Qt.ItemDataRole.ToolTipRole)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(MAX_SEVERITY)
        self.slider.setPageStep(1)
        self.slider.setAccessibleName("Severity")
        self.slider.setToolTip("Severity; 0 is the clean shape. Keys: { and }")
        self.slider.valueChanged.connect(self.set_severity)
        self.slider.sliderPressed.connect(store.begin_gesture)
        self.slider.sliderReleased.connect(store.end_gesture)
        self.severity_label = make_plain_label(role="heading")
        self.severity_label.setFixedWidth(12)
        self.compare_button = QPushButton("Compare")
        self.compare_button.setCheckable(True)
        self.compare_button.setToolTip("Show the clean shape beside the corrupted one")
        self.compare_button.clicked.connect(self.toggle_clean_pane)
        self.restore_button = QPushButton()
        self.restore_button.setToolTip("Return to the clean shape (Shift+R)")
        self.restore_button.clicked.connect(self.restore_shapes)
        for control in (self.chooser, self.slider, self.restore_button, self.compare_button):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # the arrow keys keep stepping through shapes
        self._slider_label = make_plain_label("Severity", "muted")
        # Fixed, so that the slider does not move under the pointer when these texts change.
        self.status.setFixedWidth(self.fontMetrics().horizontalAdvance("Corrupted") + 4)
        self.restore_button.setFixedWidth(self.fontMetrics().horizontalAdvance("Restore") + 26)
        self.set_items(
            self.status,
            (self.chooser, 3),
            self._slider_label,
            (self.slider, 2),
            self.severity_label,
            self.compare_button,
            self.restore_button,
        )
        viewport.add_card(self)
        store.subscribe(self._on_state_changed)
        self._refresh()

    def get_preferred_width(self) -> int:
        return PREFERRED_WIDTH

    def fit_width(self, available_width: int) -> None:
        for label in (self.status, self._slider_label):
            label.setVisible(available_width >= MIN_WIDTH_FOR_LABELS)
        self.compare_button.setVisible(available_width >= MIN_WIDTH_FOR_COMPARE_BUTTON)
        super().fit_width(available_width)

    def toggle_corruption(self) -> None:
        if self._get_corruption() is None:
            self.corrupt_shape()
        else:
            self.restore_shapes()

    def corrupt_shape(self) -> None:
        """Apply the corruption that was used last."""
        self._set_corruption(self._last_corruption)

    def set_corruption_name(self, name: str) -> None:
        self._set_corruption(replace(self._last_corruption, name=name))

    def set_severity(self, severity: int) -> None:
        self._set_corruption(replace(self._last_corruption, severity=severity) if severity else None)

    def step_severity(self, step: int) -> None:
        self.set_severity(min(max(self.slider.value() + step, 0), MAX_SEVERITY))

    def toggle_clean_pane(self) -> None:
        state = view_state.activate_corrupted_pane(self._store.state)
        if view_state.has_clean_pane(state):
            self._store.change("Close comparison", panes=state.panes[1:], active=0)
        else:
            state = view_state.apply_corruption(state, self._last_corruption)
            self._store.set("Compare", view_state.add_clean_pane(state))

    def restore_shapes(self) -> None:
        if not self.isHidden():
            self._is_open_while_clean = False
            self._store.set("Restore the shape", view_state.remove_corruptions(self._store.state))
            self._refresh()

    def _get_corruption(self) -> Corruption | None:
        return view_state.activate_corrupted_pane(self._store.state).pane.corruption

    def _set_corruption(self, corruption: Corruption | None) -> None:
        self._is_open_while_clean = corruption is None
        state = view_state.activate_corrupted_pane(self._store.state)
        self._store.set("Change the corruption", view_state.apply_corruption(state, corruption))
        self._refresh()

    def _on_state_changed(self, state: ViewState, old_state: ViewState) -> None:
        if not self.isHidden() or self._get_corruption() is not None:
            self._refresh()

    def _refresh(self) -> None:
        corruption = self._get_corruption()
        severity = corruption.severity if corruption else 0
        if corruption is not None and severity:
            self._last_corruption, self._is_open_while_clean = corruption, False
        self.status.setText("Corrupted" if severity else "Clean")
        set_style_role(self.status, "warning" if severity else "muted")
        set_style_role(self, "warning" if severity else None)
        self.chooser.set_items(CORRUPTIONS.items(), self._last_corruption.name)
        self.chooser.setToolTip(DESCRIPTIONS[self._last_corruption.name])
        with QSignalBlocker(self.slider):
            self.slider.setValue(severity)
        self.severity_label.setText(str(severity))
        self.restore_button.setText("Restore" if severity else "Close")
        self.compare_button.setChecked(view_state.has_clean_pane(self._store.state))
        if (is_hidden := corruption is None and not self._is_open_while_clean) != self.isHidden():
            self.setHidden(is_hidden)
            self._viewport.arrange_overlays()
