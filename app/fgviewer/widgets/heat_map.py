"""A table of colored, clickable cells with fixed headers, on Qt's model/view classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QRect,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from fgviewer.widgets.controls import blend_colors, escape_tooltip, make_plain_label
from fgviewer.widgets.theme import LIGHT, Theme, get_theme

MIN_CELL_SIZE = QSize(9, 9)
MIN_FONT_SIZE = 8  # pixels; smaller cells show only their color
MAX_CELL_SIZE = QSize(110, 72)
MAX_HEADER_LENGTH = 100  # pixels
LINE_HEIGHT = 16
MIN_HEIGHT_FOR_ROTATED_HEADERS = 260  # below this, narrow columns are numbered instead
MIN_EXPORT_CELL_SIZE = 24
HIGHLIGHT_STATES = QStyle.StateFlag.State_MouseOver | QStyle.StateFlag.State_HasFocus
Index = QModelIndex | QPersistentModelIndex
Align = Qt.AlignmentFlag


@dataclass(frozen=True)
class HeatMapCell:
    """The cell's color is `color` at `opacity` over the theme's background, so it suits either theme."""

    text: str = ""
    color: str | None = None
    opacity: float = 1.0
    tooltip: str = ""


def _make_font(pixel_size: int = 11) -> QFont:
    font = QFont()
    font.setPixelSize(pixel_size)
    return font


def _paint_cell(painter: QPainter, rect: QRect, cell: HeatMapCell, theme: Theme) -> None:
    rect = rect.adjusted(0, 0, -1, -1)
    color = blend_colors(theme.raised, cell.color, cell.opacity) if cell.color else QColor(theme.raised)
    painter.fillRect(rect, color)
    if not cell.text or rect.height() <= MIN_FONT_SIZE:
        return
    luminance = 0.3 * color.redF() + 0.59 * color.greenF() + 0.11 * color.blueF()
    painter.save()
    painter.setFont(_make_font(min(11, rect.height() - 1)))
    painter.setPen(QColor("#10141c" if luminance > 0.52 else "#ffffff"))
    # Condense rather than elide: a truncated count would read as another number.
    text_width = painter.fontMetrics().horizontalAdvance(cell.text)
    painter.translate(QRectF(rect).center())
    painter.scale(min((rect.width() - 1) / text_width, 1), 1)
    painter.drawText(QRectF(-text_width, -20, 2 * text_width, 40), Align.AlignCenter, cell.text)
    painter.restore()


def _paint_header(painter: QPainter, rect: QRect, text: str, color: str, placement: str) -> None:
    """`placement` is "row", "column" or "rotated"."""
    painter.save()
    painter.setFont(_make_font(min(11, rect.width() if placement == "rotated" else rect.height())))
    painter.setPen(QColor(color))
    alignment = Align.AlignCenter
    if placement == "rotated":
        painter.translate(rect.bottomLeft())
        painter.rotate(-90)
        rect, alignment = QRect(3, 0, rect.height() - 3, rect.width()), Align.AlignVCenter
    elif placement == "row":
        rect, alignment = rect.adjusted(0, 0, -5, 0), Align.AlignRight | Align.AlignVCenter
    elided = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, rect.width())
    painter.drawText(rect, alignment | Qt.TextFlag.TextDontClip, elided)
    painter.restore()


def _measure_text_width(texts: Sequence[str]) -> int:
    return max(map(QFontMetrics(_make_font()).horizontalAdvance, texts), default=0)


class _HeatMapModel(QAbstractTableModel):
    def __init__(self, heat_map: HeatMap) -> None:
        super().__init__(heat_map)
        self._heat_map = heat_map

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008 - Qt's signature
        return 0 if parent.isValid() else len(self._heat_map.row_names)

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008 - Qt's signature
        return 0 if parent.isValid() else len(self._heat_map.column_names)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return self._heat_map.get_cell(index.row(), index.column()).text
        if role == Qt.ItemDataRole.ToolTipRole:
            return escape_tooltip(self._heat_map.get_cell(index.row(), index.column()).tooltip)
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        is_row = orientation == Qt.Orientation.Vertical
        names = self._heat_map.row_names if is_row else self._heat_map.column_names
        if section < len(names) and role == Qt.ItemDataRole.ToolTipRole:
            return escape_tooltip(names[section])
        return names[section] if section < len(names) and role == Qt.ItemDataRole.DisplayRole else None


class _CellDelegate(QStyledItemDelegate):
    def __init__(self, heat_map: HeatMap) -> None:
        super().__init__(heat_map)
        self._heat_map = heat_map

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        theme, position = get_theme(), (index.row(), index.column())
        _paint_cell(painter, option.rect, self._heat_map.get_cell(*position), theme)
        if position == self._heat_map.marked_cell:
            painter.setPen(QPen(QColor(theme.text), 2, j=Qt.PenJoinStyle.MiterJoin))
            painter.drawRect(option.rect.adjusted(1, 1, -2, -2))
        elif option.state & HIGHLIGHT_STATES:
            painter.setPen(QColor(theme.muted))
            painter.drawRect(option.rect.adjusted(0, 0, -2, -2))


class _Header(QHeaderView):
    def __init__(self, orientation: Qt.Orientation, heat_map: HeatMap) -> None:
        super().__init__(orientation, heat_map)
        self._heat_map = heat_map
        self.setSectionsClickable(True)
        self.setMinimumSectionSize(1)
        self.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)

    def sizeHint(self) -> QSize:
        return self.minimumSize()

    def paintSection(self, painter: QPainter, rect: QRect, section: int) -> None:
        heat_map, theme = self._heat_map, get_theme()
        is_row = self.orientation() == Qt.Orientation.Vertical
        text = (heat_map.row_names if is_row else heat_map.column_names)[section]
        if heat_map.header_style == "numbered":
            text = f"{text} {section + 1:>2}" if is_row else str(section + 1)
        is_marked = heat_map.marked_cell is not None and heat_map.marked_cell[0 if is_row else 1] == section
        placement = "row" if is_row else "rotated" if heat_map.header_style == "rotated" else "column"
        _paint_header(painter, rect, text, theme.accent if is_marked else theme.muted, placement)


class HeatMap(QTableView):
    """Cells scale to fill the widget, and scroll once they reach `MIN_CELL_SIZE`."""

    cell_clicked = Signal(int, int)  # row and column; a click on a header gives -1 for the other index

    def __init__(self, accessible_name: str, corner_text: str = "") -> None:
        super().__init__()
        self.row_names: Sequence[str] = ()
        self.column_names: Sequence[str] = ()
        self.get_cell: Callable[[int, int], HeatMapCell] = lambda row, column: HeatMapCell()
        self.marked_cell: tuple[int, int] | None = None
        self.header_style = "horizontal"  # or "rotated" or "numbered", when columns are narrow
        self._model = _HeatMapModel(self)
        self.setHorizontalHeader(_Header(Qt.Orientation.Horizontal, self))
        self.setVerticalHeader(_Header(Qt.Orientation.Vertical, self))
        self.setModel(self._model)
        self.setItemDelegate(_CellDelegate(self))
        self.setAccessibleName(accessible_name)
        self.setShowGrid(False)
        self.setCornerButtonEnabled(False)
        self.setTabKeyNavigation(False)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSelectionMode(QTableView.SelectionMode.NoSelection)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setStyleSheet(
            "QHeaderView, QTableCornerButton::section { background: transparent; border: none }"
        )
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self._corner = make_plain_label(corner_text, "muted")
        self._corner.setParent(self)
        self._corner.setStyleSheet("font-size: 11px")
        self._corner.setAlignment(Align.AlignRight | Align.AlignBottom)
        for signal in (self.pressed, self.activated):
            signal.connect(lambda index: self.cell_clicked.emit(index.row(), index.column()))
        self.verticalHeader().sectionClicked.connect(lambda row: self.cell_clicked.emit(row, -1))
        self.horizontalHeader().sectionClicked.connect(lambda column: self.cell_clicked.emit(-1, column))

    def set_data(
        self,
        row_names: Sequence[str],
        column_names: Sequence[str],
        get_cell: Callable[[int, int], HeatMapCell],
    ) -> None:
        """Show `get_cell(row, column)`, which is called only for visible cells."""
        is_reshaped = (len(row_names), len(column_names)) != (len(self.row_names), len(self.column_names))
        if is_reshaped:
            self._model.beginResetModel()
        self.row_names, self.column_names, self.get_cell = row_names, column_names, get_cell
        if is_reshaped:
            self._model.endResetModel()
        self._fit_cells()
        self._update_viewports()

    def set_marked_cell(self, cell: tuple[int, int] | None) -> None:
        """Outline (row, column), and scroll to it if it was not marked before."""
        if cell == self.marked_cell:
            return
        if cell is not None:
            self.scrollTo(self._model.index(*cell))
        self.marked_cell = cell
        self._update_viewports()

    def get_cell_rect(self, row: int, column: int) -> QRect:
        """Return the cell's rectangle in `viewport()` coordinates."""
        return self.visualRect(self._model.index(row, column))

    def get_export_size(self) -> QSize:
        origin, cell_size, _ = self._compute_export_layout()
        return QSize(
            origin.x() + cell_size.width() * len(self.column_names) + 4,
            origin.y() + cell_size.height() * len(self.row_names) + 4,
        )

    def paint_export(self, painter: QPainter) -> None:
        origin, cell_size, column_placement = self._compute_export_layout()
        width, height = cell_size.width(), cell_size.height()
        painter.fillRect(QRect(QPoint(), self.get_export_size()), QColor(LIGHT.panel))
        corner_rect = QRect(0, origin.y() - LINE_HEIGHT, origin.x(), LINE_HEIGHT)
        _paint_header(painter, corner_rect, self._corner.text(), LIGHT.muted, "row")
        for column, name in enumerate(self.column_names):
            rect = QRect(origin.x() + column * width, 0, width, origin.y())
            _paint_header(painter, rect, name, LIGHT.text, column_placement)
        for row, name in enumerate(self.row_names):
            top = origin.y() + row * height
            _paint_header(painter, QRect(0, top, origin.x(), height), name, LIGHT.text, "row")
            for column in range(len(self.column_names)):
                rect = QRect(origin.x() + column * width, top, width, height)
                _paint_cell(painter, rect, self.get_cell(row, column), LIGHT)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_cells()
        super().resizeEvent(event)

    def sizeHint(self) -> QSize:
        return QSize(240, 120)

    def minimumSizeHint(self) -> QSize:
        return QSize(60, 60)

    def _compute_export_layout(self) -> tuple[QPoint, QSize, str]:
        """Return the first cell's position, the cell size and the column headers' placement."""
        texts = [
            self.get_cell(row, column).text
            for row in range(len(self.row_names))
            for column in range(len(self.column_names))
        ]
        side = max(_measure_text_width(texts) + 10, MIN_EXPORT_CELL_SIZE)
        left = _measure_text_width([*self.row_names, self._corner.text()]) + 10
        name_width = _measure_text_width(self.column_names) + 8
        if name_width <= side:
            return QPoint(left, LINE_HEIGHT + 2), QSize(side, side), "column"
        return QPoint(left, name_width), QSize(side, side), "rotated"

    def _fit_cells(self) -> None:
        if not self.row_names or not self.column_names:
            return
        available_size = self.contentsRect().size()
        left = min(_measure_text_width([*self.row_names, self._corner.text()]), MAX_HEADER_LENGTH)
        left += 7 if left else 0
        name_width = min(_measure_text_width(self.column_names), MAX_HEADER_LENGTH)
        top, self.header_style = LINE_HEIGHT if name_width else 0, "horizontal"
        if name_width and (available_size.width() - left) // len(self.column_names) <= name_width:
            if available_size.height() >= MIN_HEIGHT_FOR_ROTATED_HEADERS:
                top, self.header_style = name_width + 5, "rotated"
            elif (available_size.width() - left) // len(self.column_names) < min(name_width, 46):
                left, self.header_style = left + 16, "numbered"
        height = (available_size.height() - top) // len(self.row_names)
        if height < MIN_CELL_SIZE.height():
            available_size -= QSize(self.verticalScrollBar().sizeHint().width(), 0)
        width = (available_size.width() - left) // len(self.column_names)
        # A matrix with named columns keeps its cells no taller than wide.
        cell_size = QSize(width, min(height, max(width, LINE_HEIGHT)) if name_width else height)
        cell_size = cell_size.expandedTo(MIN_CELL_SIZE).boundedTo(MAX_CELL_SIZE)
        self.horizontalHeader().setFixedHeight(top)
        self.verticalHeader().setFixedWidth(left)
        self.horizontalHeader().setDefaultSectionSize(cell_size.width())
        self.verticalHeader().setDefaultSectionSize(cell_size.height())
        self._corner.setGeometry(0, 0, max(left - 5, 0), top)
        self.updateGeometries()

    def _update_viewports(self) -> None:
        for view in (self, self.horizontalHeader(), self.verticalHeader()):
            view.viewport().update()
