"""The Paint panel: the tools, the category, the part palette and the state of saving."""

import math

from PySide6.QtCore import QPoint, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QCheckBox,
    QGridLayout,
    QMenu,
    QPushButton,
    QSizePolicy,
    QSlider,
    QToolButton,
    QWidget,
)

from fgcore.names import find_name
from fgviewer.labeling.actions import LabelActions
from fgviewer.labeling.color_mode import EditableShape, Origin
from fgviewer.labeling.commands import BRUSH_RADIUS_RANGE, SpecialLabel
from fgviewer.labeling.palette import Palette, build_palette_rows
from fgviewer.labeling.panes import find_labels_pane
from fgviewer.labeling.part_labels import merge_names
from fgviewer.widgets.controls import (
    PlaceholderLabel,
    ValueComboBox,
    make_plain_label,
    make_tool_button,
    set_style_role,
)
from fgviewer.widgets.layouts import LayoutItem, make_column, make_row, set_panel_layout
from fgviewer.widgets.theme import get_icon
from fgviewer.window.main_window import MainWindow

TOOLS = {  # the icon and the hint, by the action's text
    "Orbit": ("mdi6.rotate-orbit", "Choose a tool or a part to start painting."),
    "Brush": (
        "mdi6.brush",
        "Drag to paint. Right-drag orbits, Ctrl+click picks a label, Ctrl+wheel resizes.",
    ),
    "Lasso": ("mdi6.lasso", "Drag around the points to paint. Right-drag orbits, Ctrl+click picks a label."),
    "Fill": ("mdi6.format-color-fill", "Click to paint a connected region of one label. Right-drag orbits."),
}
ORIGIN_TEXTS = {
    Origin.EDIT: "Edited and saved. The source file is unchanged.",
    Origin.FILE: "These are the file's labels. Edits are saved at once, apart from the file.",
    Origin.PREDICTION: "Not labeled yet. This is the prediction: edit it or accept it to save it.",
    Origin.NONE: "Not labeled yet, and no part is predicted. Choose or name a category, and add its parts.",
}


class PaintPanel(QWidget):
    def __init__(self, window: MainWindow, actions: LabelActions) -> None:
        super().__init__()
        self._actions, self._commands, self._editor = actions, actions.commands, actions.commands.editor
        self.empty_note = PlaceholderLabel("")
        self.show_button = QPushButton("Show the labels")
        self.show_button.setProperty("role", "primary")
        self.show_button.clicked.connect(lambda: self._editor.panes.show_pair())
        self.body = QWidget()
        self.body.setLayout(
            make_column(*self._build_tools(), *self._build_parts(), *self._build_footer(), spacing=8)
        )
        set_panel_layout(
            self, (self.body, 100), self.empty_note, make_row(None, self.show_button, None), None
        )
        self._commands.changed.connect(self._refresh)
        window.view.tool_changed.connect(self._refresh)
        window.session.result_changed.connect(self._refresh)
        window.theme_changed.connect(self._update_icons)
        self._update_icons()
        self.body.hide()
        for control_class in (QAbstractButton, QSlider, ValueComboBox):
            for control in self.findChildren(control_class):
                control.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # so that keys reach the tools after a click

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _build_tools(self) -> list[LayoutItem]:
        actions = {action.text(): action for action in self._actions.tool_actions.values()}
        self.tool_buttons = {text: _make_action_button(actions[text], "chip") for text in TOOLS}
        for button in self.tool_buttons.values():
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.setIconSize(QSize(20, 20))
            button.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.size_slider = QSlider(Qt.Orientation.Horizontal)
        self.size_slider.setAccessibleName("Brush size")
        self.size_slider.setToolTip("Ctrl+wheel, or [ and ] while painting")
        self.size_slider.setRange(*BRUSH_RADIUS_RANGE)
        self.size_slider.valueChanged.connect(self._commands.set_brush_radius)
        self.replaced_box = ValueComboBox("Paint over", self._commands.set_replaced_label)
        self.replaced_box.setToolTip("Protect all other labels from the tools")
        self.through_checkbox = QCheckBox("Through the shape (H)")
        self.through_checkbox.setToolTip("Also paint the points behind the visible ones")
        self.through_checkbox.clicked.connect(self._commands.set_through_shape)
        self.category_box = ValueComboBox("Category", self._on_category_chosen)
        form = QGridLayout()
        form.setHorizontalSpacing(10)
        form.setVerticalSpacing(6)
        rows = (
            ("Brush size", self.size_slider),
            ("", self.through_checkbox),
            ("Paint over", self.replaced_box),
            ("Category", self.category_box),
        )
        for row, (text, widget) in enumerate(rows):
            form.addWidget(make_plain_label(text, "muted"), row, 0)
            form.addWidget(widget, row, 1)
        return [make_row(*self.tool_buttons.values(), spacing=4), form]

    def _build_parts(self) -> list[LayoutItem]:
        actions = self._actions
        self.part_palette = Palette()
        self.part_palette.setToolTip("Double-click a part to rename it; right-click for more")
        self.part_palette.label_chosen.connect(actions.choose_label)
        self.part_palette.rename_requested.connect(
            actions.rename_action.trigger, Qt.ConnectionType.QueuedConnection
        )
        self.part_palette.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.part_palette.customContextMenuRequested.connect(
            lambda position: actions.part_menu.popup(self.part_palette.mapToGlobal(position))
        )
        self.swap_button = _make_menu_button("Swap…", actions.swap_menu)
        self.merge_button = _make_menu_button("Merge…", actions.merge_menu)
        add_button = _make_action_button(actions.add_part_action, "link", "Add a part…")
        return [self.part_palette, make_row(add_button, None, self.swap_button, self.merge_button, spacing=0)]

    def _build_footer(self) -> list[LayoutItem]:
        self.accept_button = QPushButton("Accept the whole prediction")
        self.accept_button.setToolTip("Shift+A. To accept it for some points, paint them with Prediction (A)")
        self.accept_button.clicked.connect(self._actions.accept_action.trigger)
        self.status_label = make_plain_label(role="muted", wrap=True)
        self.status_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.retry_button = _make_action_button(self._actions.retry_action, "link")
        clear_button = _make_action_button(self._actions.clear_action, "link", "Clear all")
        restore_button = _make_action_button(self._actions.restore_action, "link", "Restore the original")
        self.hint_label = make_plain_label(role="muted", wrap=True)
        links = make_row(clear_button, None, restore_button, spacing=0)
        return [
            self.accept_button,
            links,
            self.status_label,
            make_row(self.retry_button, None),
            None,
            self.hint_label,
        ]

    def _update_icons(self) -> None:
        for text, button in self.tool_buttons.items():
            button.defaultAction().setIconVisibleInMenu(False)
            button.defaultAction().setIcon(get_icon(TOOLS[text][0]))

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        session, editable = self._editor.session, self._editor.editable
        pane_index = find_labels_pane(session.store.state)
        if editable is None and pane_index is not None and session.busy and self.body.isVisible():
            return  # the next shape is loading; hiding the controls meanwhile would make them flicker
        has_shape = session.store.state.pane.source is not None
        self.body.setVisible(editable is not None)
        self.empty_note.setVisible(editable is None)
        self.show_button.setVisible(editable is None and has_shape and not session.busy)
        if editable is None:
            self.empty_note.setText(self._describe_missing_labels(pane_index))
            return
        self._show_options(editable)
        self._show_status(editable)
        rows = build_palette_rows(editable, self._get_ious(editable), self._actions.is_painting)
        self.part_palette.set_rows(rows, self._commands.label)

    def _describe_missing_labels(self, pane_index: int | None) -> str:
        session = self._editor.session
        if session.store.state.pane.source is None:
            return "Open a shape to label its parts."
        if pane_index is None:
            return "Paint a shape's part labels beside the model's prediction."
        if session.busy or pane_index >= len(session.results):
            return "Waiting for the prediction…"
        return session.results[pane_index].model_error or session.results[pane_index].color_problem

    def _show_options(self, editable: EditableShape) -> None:
        commands, actions = self._commands, self._actions
        with QSignalBlocker(self.size_slider):
            self.size_slider.setValue(commands.brush_radius)
        self.through_checkbox.setChecked(not commands.visible_only)
        replaced_items = [(None, "Any label"), *((name, f"Only {name}") for name in commands.part_names)]
        self.replaced_box.set_items(
            [*replaced_items, (SpecialLabel.NONE, "Only unlabeled points")], commands.replaced_label
        )
        category = editable.part_labels.category
        categories = merge_names([category], [*editable.shared_parts, *editable.model_parts])
        self.category_box.set_items(
            [*zip(categories, categories, strict=True), (None, "New category…")], category
        )
        self.category_box.setEnabled(not editable.has_class)
        self.category_box.setToolTip("The category is this sample's class" if editable.has_class else "")
        self.swap_button.setEnabled(actions.swap_menu.isEnabled())
        self.merge_button.setEnabled(actions.merge_menu.isEnabled())
        self.accept_button.setEnabled(actions.accept_action.isEnabled())
        set_style_role(self.accept_button, "primary" if editable.origin is Origin.PREDICTION else None)
        active_tool = next(
            (text for text, button in self.tool_buttons.items() if button.isChecked()), "Orbit"
        )
        self.hint_label.setText(TOOLS[active_tool][1])

    def _show_status(self, editable: EditableShape) -> None:
        errors, warning = self._editor.writer.errors, ""
        if errors:
            warning = f"Not saved: {', '.join(source.title for source in errors)}."
        elif editable.source.shape is not None and editable.origin is Origin.EDIT:
            warning = "Not saved: this shape has no file. Keep its labels with File > Export."
        self.status_label.setText(warning or ORIGIN_TEXTS[editable.origin])
        set_style_role(self.status_label, "warning" if warning else "muted")
        self.retry_button.setVisible(bool(errors))

    def _get_ious(self, editable: EditableShape) -> dict[str, float]:
        scores = self._editor.session.results[self._editor.pane_index].scores
        if scores is None or scores.iou is None or editable.origin not in (Origin.EDIT, Origin.FILE):
            return {}
        return {
            name: iou
            for scored_name, iou in zip(scores.names, scores.iou.tolist(), strict=True)
            if (name := find_name(scored_name, editable.part_labels.part_names)) and not math.isnan(iou)
        }

    def _on_category_chosen(self, category: str | None) -> None:
        if category is None:
            self._actions.category_action.trigger()
        else:
            self._commands.set_category(category)
        self._refresh()


def _make_action_button(action: QAction, role: str, text: str | None = None) -> QToolButton:
    button = QToolButton()
    action.setIconText(text or action.text())
    if shortcut := action.shortcut().toString():
        action.setToolTip(f"{action.text().rstrip('…')} ({shortcut})")
    button.setDefaultAction(action)
    button.setProperty("role", role)
    return button


def _make_menu_button(text: str, menu: QMenu) -> QToolButton:
    button: QToolButton = make_tool_button(
        text, lambda: menu.popup(button.mapToGlobal(QPoint(0, button.height())))
    )
    return button
