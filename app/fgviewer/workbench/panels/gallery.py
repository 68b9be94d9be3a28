"""The list of samples: rows where it is narrow, and a grid of thumbnails where it has room."""

from PySide6.QtCore import (
    QEvent,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QSize,
    QStringListModel,
    Qt,
)
from PySide6.QtGui import QHelpEvent, QResizeEvent
from PySide6.QtWidgets import QListView, QToolTip

from fgviewer.widgets.controls import PlaceholderLabel, escape_tooltip
from fgviewer.workbench.controller import WorkbenchController
from fgviewer.workbench.panels.cards import ROW_SIZE, TILE_SIZE, CardDelegate, describe_sample

MIN_GRID_WIDTH = 280
LARGE_TILE_MIN_WIDTH = 900  # a maximized gallery shows larger thumbnails
LARGE_TILE_SCALE = 1.4


class Gallery(QListView):
    """The item model holds only names, so that Qt lays it out without calling Python."""

    def __init__(self, controller: WorkbenchController) -> None:
        super().__init__()
        self._controller, self._workbench = controller, controller.model
        self.names: list[str] = []
        self.item_model, self.delegate = QStringListModel(self), CardDelegate(controller)
        self._is_syncing = False  # breaks the signal loop between Qt's selection and the workbench's
        self.setAccessibleName("Samples")
        self.setModel(self.item_model)
        self.setItemDelegate(self.delegate)
        self.setUniformItemSizes(True)
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setSelectionRectVisible(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.empty_message = PlaceholderLabel("", self.viewport())
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.selectionModel().currentChanged.connect(self._on_current_changed)
        self.selectionModel().selectionChanged.connect(self._on_selection_changed)
        controller.thumbnails.thumbnail_ready.connect(self.viewport().update)
        self._workbench.corrections_changed.connect(self.viewport().update)

    def set_names(self, names: list[str], keeps_scroll_position: bool) -> None:
        if names != self.names:
            scroll_position = self.verticalScrollBar().value() if keeps_scroll_position else 0
            self.names, self._is_syncing = names, True
            self.item_model.setStringList(names)
            self._is_syncing = False
            self.doItemsLayout()
            self.verticalScrollBar().setValue(scroll_position)
        self.empty_message.setVisible(not names)
        self.viewport().update()

    def sync_selection(self, current_row: int | None, scrolls: bool) -> None:
        """Make `current_row` current, and select the workbench's selected samples or else that row."""
        if self._is_syncing or self._workbench.playlist is None:
            return
        selection_model, flags = self.selectionModel(), QItemSelectionModel.SelectionFlag
        selected_names = self._workbench.selected_names
        current_index = self.item_model.index(-1 if current_row is None else current_row)
        self._is_syncing = True
        self.setAutoScroll(scrolls)
        if not selected_names:
            selection_model.setCurrentIndex(current_index, flags.ClearAndSelect)
        elif set(selected_names) != set(self._get_selected_names()):
            selection = QItemSelection()
            for name in selected_names:
                index = self.item_model.index(self._workbench.playlist.row_by_name.get(name, -1))
                selection.select(index, index)
            selection_model.setCurrentIndex(current_index, flags.NoUpdate)
            selection_model.select(selection, flags.ClearAndSelect)
        self.setAutoScroll(True)
        self._is_syncing = False

    def resizeEvent(self, event: QResizeEvent) -> None:
        width = event.size().width() - 2
        is_tiled = width >= MIN_GRID_WIDTH
        size = (
            TILE_SIZE * (LARGE_TILE_SCALE if width >= LARGE_TILE_MIN_WIDTH else 1) if is_tiled else ROW_SIZE
        )
        self.delegate.is_tiled = is_tiled
        self.delegate.card_size = QSize(width // max(width // size.width(), 1), size.height())
        self.setGridSize(self.delegate.card_size)
        self.empty_message.resize(event.size())
        super().resizeEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (index := self.indexAt(event.pos())).isValid():
            workbench = self._workbench
            assert workbench.dataset is not None
            sample, verdict = (
                workbench.dataset.by_name[index.data()],
                workbench.verdict_store.verdicts.get(index.data()),
            )
            lines = [line.text for line in describe_sample(workbench, sample)] + [
                verdict.note if verdict else ""
            ]
            QToolTip.showText(event.globalPos(), escape_tooltip("\n".join(filter(None, lines))), self)
            return True
        return super().viewportEvent(event)

    def _get_selected_names(self) -> tuple[str, ...]:
        return tuple(self.names[row] for row in sorted(index.row() for index in self.selectedIndexes()))

    def _on_current_changed(self, index: QModelIndex) -> None:
        if index.isValid() and not self._is_syncing:
            self._is_syncing = True
            self._controller.show_sample(index.data())
            self._workbench.set_selected_names(self._get_selected_names())  # opening a sample clears them
            self._is_syncing = False

    def _on_selection_changed(self) -> None:
        if self._is_syncing:
            return
        names, self._is_syncing = self._get_selected_names(), True
        if len(names) == 1:  # after a Ctrl+click that deselects, the current item is not the selected one
            self._controller.show_sample(names[0])
        self._workbench.set_selected_names(names)
        self._is_syncing = False
