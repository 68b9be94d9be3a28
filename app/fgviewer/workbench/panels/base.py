"""The base class of the workbench's panels."""

from functools import partial

from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QStackedLayout, QToolButton, QWidget

from fgviewer.widgets.controls import PlaceholderLabel, make_tool_button
from fgviewer.widgets.layouts import LayoutItem, make_column, set_panel_layout
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.exports import export_plot

WIDE_ASPECT_RATIO = 1.4


class WorkbenchPanel(QWidget):
    """Refreshes from the model while it is visible, and shows a message while it has no content."""

    needs_labels = False

    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__()
        self.controller, self.model = controller, controller.model
        self.body, self.empty_message = QWidget(), PlaceholderLabel("")
        self.adaptive_layouts: list[QBoxLayout] = []
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.empty_message)
        self._pages.addWidget(self.body)
        self.model.changed.connect(self.refresh_if_visible)
        controller.window.theme_changed.connect(self.refresh_if_visible)

    def set_body(self, *items: LayoutItem, spacing: int = 6) -> None:
        set_panel_layout(self.body, *items, spacing=spacing)

    def make_adaptive_layout(self, *items: LayoutItem, spacing: int = 12) -> QBoxLayout:
        """Return a column that becomes a row while the panel is wide."""
        layout = make_column(*items, spacing=spacing)
        self.adaptive_layouts.append(layout)
        return layout

    def make_export_button(self, plot_title: str) -> QToolButton:
        export = partial(export_plot, self.controller, plot_title)
        return make_tool_button("Export…", export, tooltip=f"{plot_title} as SVG or PDF")

    def get_empty_message(self) -> str:
        """Return why there is nothing to show, or "" if there is."""
        dataset, evaluation = self.model.scored_dataset, self.model.evaluation
        if dataset is None:
            return (
                "Open a data set's directory (Ctrl+Shift+O), or choose Data set ▸ Tour the bundled samples."
            )
        if self.needs_labels and not dataset.classes:
            return "This needs true labels: put the shapes in one subdirectory for each class."
        if evaluation is None:
            return "Evaluating…" if self.model.is_evaluating else "Press F5 to evaluate the samples."
        return "" if evaluation.outcomes else "No sample was scored. The Samples panel gives each cause."

    def get_export_problem(self) -> str:
        """Return why the panel's plot cannot be exported although the panel has content, or ""."""
        return ""

    def refresh(self) -> None:
        raise NotImplementedError

    def refresh_if_visible(self) -> None:
        if not self.isVisible():
            return
        message = self.get_empty_message()
        self.empty_message.setText(message)
        self._pages.setCurrentWidget(self.empty_message if message else self.body)
        if not message:
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh_if_visible()

    def resizeEvent(self, event: QResizeEvent) -> None:
        # The parent is a scroll area's viewport, which can be smaller than this panel's minimum size.
        size = (self.parentWidget() or self).size()
        is_wide = size.width() > WIDE_ASPECT_RATIO * size.height()
        directions = QBoxLayout.Direction
        for layout in self.adaptive_layouts:
            layout.setDirection(directions.LeftToRight if is_wide else directions.TopToBottom)
