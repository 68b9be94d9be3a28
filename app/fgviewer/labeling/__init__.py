"""Editing part labels in the 3D view."""

from functools import partial

from PySide6.QtCore import QEvent, QObject

from fgviewer.labeling.actions import PANEL, LabelActions
from fgviewer.labeling.commands import LabelCommands
from fgviewer.labeling.edit_writer import EditWriter
from fgviewer.labeling.editor import LabelEditor
from fgviewer.labeling.panel import PaintPanel
from fgviewer.window.main_window import MainWindow

LAYOUT = "labels"


class UnsavedEditGuard(QObject):
    """Refuses the first attempt to close the window after a save has failed."""

    def __init__(self, window: MainWindow, writer: EditWriter) -> None:
        super().__init__(window)
        self._window, self._writer = window, writer
        writer.failed.connect(self._arm)
        writer.saved.connect(self._disarm_if_saved)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.Close:
            return False
        self._window.removeEventFilter(self)
        titles = ", ".join(source.title for source in self._writer.errors)
        self._window.show_error(
            f"The labels of {titles} are not saved. Use Labels > Save again, or quit again to discard them."
        )
        event.ignore()
        return True

    def _arm(self) -> None:
        self._window.installEventFilter(self)

    def _disarm_if_saved(self) -> None:
        if not self._writer.errors:
            self._window.removeEventFilter(self)


def install(window: MainWindow) -> None:
    editor = LabelEditor(window.session, window)
    actions = LabelActions(window, LabelCommands(editor, window))
    UnsavedEditGuard(window, editor.writer)

    def on_layout_changed(name: str) -> None:
        if name != LAYOUT and actions.is_painting:
            actions.activate_tool(None)
        editor.panes.set_active(name == LAYOUT)

    window.add_panel(PANEL, "Paint", {LAYOUT: "right"}, partial(PaintPanel, window, actions))
    window.layout_changed.connect(on_layout_changed)
