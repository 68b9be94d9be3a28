"""The gallery of a data set's samples, with search, filters and the verdict controls."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from fgcore.datasets import bundled_samples
from fgviewer.widgets.controls import (
    NameComboBox,
    escape_menu_text,
    escape_tooltip,
    make_plain_label,
    make_tool_button,
)
from fgviewer.widgets.layouts import make_row
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.panels.base import WorkbenchPanel
from fgviewer.workbench.panels.gallery import Gallery
from fgviewer.workbench.panels.run_status import RunStatus, ScoreSwitch
from fgviewer.workbench.panels.verdict_box import VerdictBox
from fgviewer.workbench.selection import ORDERS, STATUSES


class SamplesPanel(WorkbenchPanel):
    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__(controller)
        model = self.model
        self._shown_selection = model.selection
        self.title, self.count = make_plain_label("", "heading"), make_plain_label("", "muted")
        self.title.setMinimumWidth(40)
        self.split = NameComboBox("Split", lambda: model.set_split(self.split.currentText()), width=1)
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setToolTip("Search names, classes and notes (Ctrl+F)")
        self.search.setMinimumWidth(50)
        self.status = NameComboBox(
            "Show", lambda: model.update_selection(status=self.status.currentText()), STATUSES, 5
        )
        self.order = NameComboBox(
            "Order", lambda: model.update_selection(order=self.order.currentText()), ORDERS, 5
        )
        self.filter_button = make_tool_button(
            "", lambda: model.update_selection(sample_filter=None), "chip", "List every sample again"
        )
        self.gallery, self.verdict_box = Gallery(controller), VerdictBox(controller)
        self.adaptive_layouts.append(self.verdict_box.rows)
        self.run_status, self.score_switch = RunStatus(model), ScoreSwitch(model, is_compact=True)
        self.set_body(
            make_row((self.title, 1), self.count, self.split),
            self.run_status,
            self.score_switch,
            self.make_adaptive_layout(
                (make_row(self.filter_button, (self.search, 1), spacing=4), 1),
                (make_row((self.status, 1), (self.order, 1), spacing=4), 1),
                spacing=4,
            ),
            (self.gallery, 1),
            self.verdict_box,
            spacing=4,
        )
        self.setFocusProxy(self.gallery)
        self.search.textEdited.connect(lambda text: model.update_selection(search_text=text))
        self.search.returnPressed.connect(self._finish_search)
        self.verdict_box.editing_finished.connect(self.gallery.setFocus)
        model.playlist_changed.connect(self.refresh_if_visible)
        model.view_changed.connect(self._sync_current_sample)
        model.corrections_changed.connect(self._update_optional_rows)
        controller.window.layout_changed.connect(self._update_optional_rows)

    def get_empty_message(self) -> str:
        return super().get_empty_message() if self.model.dataset is None else ""

    def refresh(self) -> None:
        model, selection = self.model, self.model.selection
        assert model.dataset is not None and model.playlist is not None
        name = "ShapeNetPart" if model.dataset.kind == "shapenetpart" else model.dataset.root.name
        self.title.setText("Bundled samples" if model.dataset.root == bundled_samples().resolve() else name)
        self.title.setToolTip(escape_tooltip(str(model.dataset.root)))
        self.split.set_names(model.splits, model.split)
        self.split.setVisible(len(model.splits) > 1)
        if self.search.text() != selection.search_text:
            self.search.setText(selection.search_text)
        self.status.set_names(STATUSES, selection.status)
        self.order.set_names(ORDERS, selection.order)
        self.filter_button.setVisible(selection.sample_filter is not None)
        self.filter_button.setChecked(True)
        if selection.sample_filter is not None:
            title = self.fontMetrics().elidedText(
                selection.sample_filter.title, Qt.TextElideMode.ElideMiddle, self.width() // 2
            )
            self.filter_button.setText(f"{escape_menu_text(title)}  ✕")
        is_new_list = selection != self._shown_selection or not self.gallery.names
        self._shown_selection = selection
        self.gallery.empty_message.setText(selection.explain_empty_list(model.run is not None))
        self.gallery.set_names(list(model.playlist.row_by_name), keeps_scroll_position=not is_new_list)
        self._update_optional_rows()
        self._sync_current_sample(scrolls=is_new_list)

    def start_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def select_all(self) -> None:
        self.gallery.selectAll()

    def start_note(self) -> None:
        self.verdict_box.note.setFocus()

    def start_relabeling(self) -> None:
        if self.model.target_names:
            self.verdict_box.show()
            self.verdict_box.label_box.showPopup()

    def _update_optional_rows(self) -> None:
        """Hide the verdict controls until there is something to judge, and a score that the matrix shows."""
        model = self.model
        self.verdict_box.setVisible(bool(model.run or model.is_evaluating or model.verdict_store.corrections))
        self.score_switch.setVisible(model.run is not None and self.controller.window.layout_name != "errors")

    def _finish_search(self) -> None:
        self.gallery.setFocus()
        self.controller.show_first_sample()

    def _sync_current_sample(self, scrolls: bool = True) -> None:
        playlist, selected_count = self.model.playlist, len(self.model.selected_names)
        if playlist is None or not self.isVisible():
            return
        row = playlist.find_row(self.controller.store.state.pane.source)
        self.gallery.sync_selection(row, scrolls)
        if selected_count:
            self.count.setText(f"{selected_count:,} of {len(playlist):,} selected")
        else:
            self.count.setText(f"{len(playlist):,}" if row is None else f"{row + 1:,}/{len(playlist):,}")
