"""A flat, read-only table of text."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtWidgets import (
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
)

from fgviewer.widgets.controls import escape_tooltip

CELL_PADDING = QSize(12, 2)


class PaddedItemDelegate(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return super().sizeHint(option, index) + CELL_PADDING


class TableView(QTreeWidget):
    """The first `text_column_count` columns share the spare width; the others hold right-aligned numbers."""

    row_chosen = Signal(int)

    def __init__(self, *headings: str, text_column_count: int = 1) -> None:
        super().__init__()
        self.rows: list[Sequence[str]] = []
        self._text_column_count = text_column_count
        self.setHeaderLabels(list(headings))
        self.setAccessibleName(headings[0])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setAllColumnsShowFocus(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.header().setStretchLastSection(False)
        self.header().setResizeContentsPrecision(20)
        modes = QHeaderView.ResizeMode
        for column in range(len(headings)):
            self.header().setSectionResizeMode(
                column, modes.Stretch if column < text_column_count else modes.ResizeToContents
            )
        self.setItemDelegate(PaddedItemDelegate(self))
        self._align_numbers(self.headerItem())
        self.pressed.connect(lambda index: self.row_chosen.emit(index.row()))
        self.activated.connect(lambda index: self.row_chosen.emit(index.row()))

    def set_heading(self, column: int, text: str, tooltip: str = "") -> None:
        self.headerItem().setText(column, text)
        self.headerItem().setToolTip(column, escape_tooltip(tooltip))

    def set_rows(self, rows: Iterable[Sequence[str]]) -> None:
        """Replace the rows. The scroll position stays, and so does the current row, by its first column."""
        if (rows := list(rows)) == self.rows:
            return
        current_row, scroll_position = self.currentIndex().row(), self.verticalScrollBar().value()
        current_key = self.rows[current_row][0] if current_row >= 0 else None
        self.rows = rows
        self.clear()
        self.addTopLevelItems([self._align_numbers(QTreeWidgetItem(list(texts))) for texts in rows])
        self.set_current_row(next((row for row, texts in enumerate(rows) if texts[0] == current_key), None))
        self.verticalScrollBar().setValue(scroll_position)

    def set_current_row(self, row: int | None) -> None:
        self.setCurrentIndex(self.model().index(-1 if row is None else row, 0))

    def sizeHint(self) -> QSize:
        return QSize(180, 100)

    def _align_numbers(self, item: QTreeWidgetItem) -> QTreeWidgetItem:
        for column in range(self._text_column_count, item.columnCount()):
            item.setTextAlignment(column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        return item
