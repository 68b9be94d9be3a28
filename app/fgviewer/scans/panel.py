"""The Scan panel: the steps in their order, and the list of objects."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QCheckBox, QPushButton

from fgviewer import colors
from fgviewer.jobs.result import PaneResult
from fgviewer.panels.prediction_panel import format_probability
from fgviewer.panels.result_panel import ResultPanel
from fgviewer.scans.classification import ObjectClassifier
from fgviewer.scans.editor import ScanEditor
from fgviewer.state.view import ViewState
from fgviewer.widgets.controls import PlaceholderLabel, make_plain_label, make_tool_button, set_style_role
from fgviewer.widgets.layouts import make_row, set_panel_layout
from fgviewer.widgets.table_view import TableView

EMPTY_TEXT = "Split a room into objects to classify each. Every step can be undone."


class ScanPanel(ResultPanel):
    def __init__(
        self, editor: ScanEditor, classifier: ObjectClassifier, export_objects: Callable[[], None]
    ) -> None:
        super().__init__(editor.session)
        self.classifier = classifier
        crop_button = _make_button("Crop…", editor.prompt_for_crop, "Keep what lies in a box (T)")
        floor_button = _make_button(
            "Remove floor", editor.remove_floor, "It may be tilted, bent and noisy (F)"
        )
        walls_checkbox = QCheckBox("Walls and ceiling too")
        walls_checkbox.setChecked(not editor.keep_walls)
        walls_checkbox.toggled.connect(lambda is_checked: setattr(editor, "keep_walls", not is_checked))
        split_button = _make_button("Split into objects", editor.split_scan, "Removes the floor first (O)")
        set_style_role(split_button, "primary")
        self.point_count_label = make_plain_label(role="muted")
        self.restore_button = make_tool_button(
            "Restore", editor.restore_scan, "link", "Restore the whole scan"
        )
        self.heading = make_plain_label(role="heading")
        self.back_button = make_tool_button(
            "Show all", editor.show_all_objects, "link", "All objects (Backspace)"
        )
        self.object_table = TableView("Object", "Score", "Points")
        self.object_table.row_chosen.connect(editor.pick_object)
        self.empty_label = PlaceholderLabel(EMPTY_TEXT)
        self.export_button = _make_button(
            "Export all objects…", export_objects, "Each point's object and class"
        )
        set_panel_layout(
            self,
            make_row(crop_button, floor_button),
            walls_checkbox,
            split_button,
            make_row(self.point_count_label, None, self.restore_button),
            make_row(self.heading, None, self.back_button),
            (self.object_table, 1),
            (self.empty_label, 1),
            self.export_button,
        )
        for button in (self.restore_button, self.back_button):  # so that nothing moves when one appears
            policy = button.sizePolicy()
            policy.setRetainSizeWhenHidden(True)
            button.setSizePolicy(policy)
        classifier.classified.connect(self._refresh_now)
        editor.step_failed.connect(self._refresh_now)  # the table may mark a row that was not picked

    def refresh(self, result: PaneResult | None, state: ViewState) -> None:
        self.setEnabled(result is not None)
        scan, predictions = state.pane.scan, self.classifier.predictions
        if result is not None:
            suffix = "" if result.pane.mask is None else " left"
            self.point_count_label.setText(f"{len(result.shape.points):,} points{suffix}")
        self.restore_button.setVisible(state.pane.mask is not None)
        self.back_button.setVisible(scan.picked is not None)
        self.export_button.setVisible(bool(scan.objects))
        self.heading.setText(
            f"{len(predictions)} object{'s' * (len(predictions) > 1)}" if predictions else ""
        )
        self.object_table.setVisible(bool(predictions))
        self.empty_label.setVisible(not predictions)
        self.empty_label.setText("Classifying…" if scan.objects else EMPTY_TEXT)
        self.object_table.set_rows(
            (
                f"{number}  {prediction.title}",
                format_probability(prediction.probability) if prediction.label else "",
                f"{prediction.point_count:,}",
            )
            for number, prediction in enumerate(predictions, 1)
        )
        for index in range(len(predictions)):
            if (item := self.object_table.topLevelItem(index)) is not None and item.icon(0).isNull():
                item.setIcon(0, _make_swatch(colors.get_category_color(index)))
        self.object_table.set_current_row(scan.picked)

    def _refresh_now(self) -> None:
        self.refresh(self.session.result, self.store.state)


def _make_button(text: str, on_click: Callable[[], None], tooltip: str) -> QPushButton:
    button = QPushButton(text)
    button.setToolTip(tooltip)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: on_click())
    return button


def _make_swatch(color: str) -> QIcon:
    square = QPixmap(10, 10)
    square.fill(QColor(color))
    icon = QIcon(square)
    icon.addPixmap(square, QIcon.Mode.Selected)  # Qt would tint it otherwise
    return icon
