"""The pose and the outliers that preprocessing found, and the controls that override them."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QSpinBox

from fgcore.settings import UP_DIRECTIONS
from fgviewer.jobs.result import PaneResult
from fgviewer.panels.result_panel import ResultPanel
from fgviewer.session import Session
from fgviewer.state.view import ViewState
from fgviewer.widgets.controls import ValueComboBox, make_plain_label, make_tool_button
from fgviewer.widgets.layouts import make_row, set_panel_layout

SAMPLER_TEXTS = {"nearest": "nearest to the centre", "random": "at random", "farthest": "farthest apart"}


def format_direction(direction: str) -> str:
    return direction.upper().replace("-", "−")


def describe_automatic_up(result: PaneResult) -> str:
    pane = result.pane
    if pane.settings.up != "auto":
        return "auto"
    if pane.effective_settings.up == "auto":
        origin = "detected"
    else:
        origin = "floor's" if pane.scan.up else "data set's"
    return f"auto: {format_direction(result.prepared.up)} ({origin})"


def describe_file(result: PaneResult) -> str:
    shape = result.shape
    facts = [f"{len(shape.points):,} points" if shape.faces is None else f"{len(shape.faces):,} faces"]
    if columns := result.original.columns:
        facts.append(f"columns {columns}")
    if shape.dropped:
        facts.append(f"{shape.dropped:,} unusable rows")
    if shape.excluded:
        facts.append(f"{shape.excluded:,} points edited out")
    return ", ".join(facts)


class PosePanel(ResultPanel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        change_settings = self.store.change_settings
        self.up = ValueComboBox("Up axis", lambda up: change_settings("Set the up axis", up=up))
        self.tilt = make_plain_label()
        self.keep_tilt_button = make_tool_button(
            "Keep the tilt", self._keep_tilt, tooltip="Use the file's nearest axis as the up direction"
        )
        self.heading = QDoubleSpinBox(minimum=-180, maximum=180, singleStep=15, decimals=1)
        self.heading.setWrapping(True)
        self.heading.setSuffix("°")
        self.heading.setKeyboardTracking(False)
        self.heading.valueChanged.connect(lambda degrees: change_settings("Set the heading", heading=degrees))
        self.auto_heading = QCheckBox("auto")
        self.auto_heading.setToolTip(
            "Rotate the shape so that its footprint lies along the grid.\n"
            "Your own network gets the stored heading."
        )
        self.auto_heading.clicked.connect(
            lambda checked: change_settings(
                "Set the heading", heading=None if checked else self.heading.value()
            )
        )
        self.remove_outliers = QCheckBox("leave out")
        self.remove_outliers.setToolTip("Distant outliers would shrink the shape into a corner of the grid")
        self.remove_outliers.clicked.connect(
            lambda checked: change_settings("Change outliers", keep_strays=not checked)
        )
        self.outlier_count = make_plain_label(role="muted")
        self.sampler = ValueComboBox(
            "Sampler", lambda name: change_settings("Change the sampler", sampler=name)
        )
        self.seed = QSpinBox(maximum=2**31 - 1)
        self.seed.setKeyboardTracking(False)
        self.seed.valueChanged.connect(lambda seed: change_settings("Change the seed", seed=seed))
        self.file_note = make_plain_label(role="muted", wrap=True)
        self._form = QFormLayout(verticalSpacing=5, horizontalSpacing=10)
        self._tilt_row = make_row(self.tilt, None, self.keep_tilt_button)
        next_seed_button = make_tool_button("Next", self.seed.stepUp, tooltip="Sample other points")
        for name, field in (
            ("Up axis", make_row(self.up)),
            ("Tilt", self._tilt_row),
            ("Heading", make_row((self.heading, 1), self.auto_heading)),
            ("Outliers", make_row(self.remove_outliers, None, self.outlier_count)),
            ("Keep", make_row(self.sampler)),
            ("Seed", make_row(self.seed, next_seed_button)),
        ):
            self._form.addRow(make_plain_label(name, "muted"), field)
        set_panel_layout(self, self._form, self.file_note, None)

    def refresh(self, result: PaneResult | None, state: ViewState) -> None:
        self.setEnabled(result is not None)
        self._form.setRowVisible(self._tilt_row, result is not None and round(result.tilt) > 0)
        if result is None:
            return
        settings, prepared = state.pane.settings, result.prepared
        directions = ((direction, format_direction(direction)) for direction in UP_DIRECTIONS)
        self.up.set_items([("auto", describe_automatic_up(result)), *directions], settings.up)
        self.tilt.setText(f"{result.tilt:.0f}° corrected")
        x, y, z = prepared.frame.rotation[2]
        self.tilt.setToolTip(f"The up direction in the file's coordinates is ({x:z.2f}, {y:z.2f}, {z:z.2f})")
        self.sampler.setEnabled(result.uses_grid)
        if result.uses_grid:
            self.sampler.set_items(SAMPLER_TEXTS.items(), settings.sampler or result.settings.sampler)
        else:
            self.sampler.set_items([(None, "all points: no sampler applies")], None)
        with QSignalBlocker(self.heading), QSignalBlocker(self.seed):
            degrees = prepared.heading if settings.heading is None else settings.heading
            self.heading.setValue((degrees + 180) % 360 - 180)
            self.seed.setValue(min(settings.seed, self.seed.maximum()))
        self.auto_heading.setChecked(settings.heading is None)
        self.remove_outliers.setChecked(not settings.keep_strays)
        self.outlier_count.setText("" if settings.keep_strays else f"{prepared.strays or 'none'} found")
        self.file_note.setText(describe_file(result))

    def _keep_tilt(self) -> None:
        """Name the axis as well, because with "auto" the model would find the tilt again."""
        if (result := self.session.result) is not None:
            settings = self.store.state.pane.settings
            up = result.prepared.up if result.pane.effective_settings.up == "auto" else settings.up
            self.store.change_pane("Keep the tilt", level=None, settings=replace(settings, up=up, level=None))
