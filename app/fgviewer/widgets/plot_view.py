"""The base of the line and scatter plots. Import it on first use: pyqtgraph is slow to load."""

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QHelpEvent, QPainter
from PySide6.QtWidgets import QToolTip

from fgviewer.widgets.controls import escape_tooltip
from fgviewer.widgets.theme import LIGHT, Theme, get_theme

PICK_RADIUS_PIXELS = 8


def make_plot_font(pixel_size: int = 11, bold: bool = False) -> QFont:
    font = QFont()
    font.setPixelSize(pixel_size)
    font.setBold(bold)
    return font


class PlotView(pg.GraphicsView):
    """Follows the theme. A subclass builds its items in `rebuild` and implements `create_export_copy`."""

    def __init__(self, accessible_name: str, view_box: pg.ViewBox, export_size: QSize) -> None:
        super().__init__()
        self.fixed_theme: Theme | None = None  # overrides the application's theme
        self._export_size = export_size
        self.view_box = view_box
        self.plot_item = pg.PlotItem(viewBox=view_box, enableMenu=False)
        self.plot_item.hideButtons()
        self.setCentralItem(self.plot_item)
        self.setAntialiasing(True)
        self.setAccessibleName(accessible_name)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(160, 110)

    @property
    def theme(self) -> Theme:
        return self.fixed_theme or get_theme()

    def rebuild(self) -> None:
        self.setBackground(QColor(self.theme.panel))

    def create_export_copy(self) -> PlotView:
        raise NotImplementedError

    def get_tooltip(self, position: QPoint) -> str:
        raise NotImplementedError

    def map_to_viewport(self, x: float, y: float) -> QPoint:
        return self.mapFromScene(self.view_box.mapViewToScene(QPointF(x, y)))

    def get_export_size(self) -> QSize:
        return self._export_size

    def paint_export(self, painter: QPainter) -> None:
        copy = self.create_export_copy()
        copy.fixed_theme = LIGHT
        copy.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        copy.resize(self._export_size)
        copy.show()
        copy.rebuild()
        for _ in range(2):  # axis widths are known only after a first paint
            copy.grab()
            copy.plot_item.layout.activate()
        for item in copy.scene().items():
            if hasattr(item, "setExportMode"):  # markers as paths instead of cached pixmaps
                item.setExportMode(True, {"antialias": True})
        bounds = QRectF(QPointF(), self._export_size)
        painter.fillRect(bounds, QColor(LIGHT.panel))
        copy.scene().render(painter, bounds, copy.sceneRect())
        copy.deleteLater()

    def sizeHint(self) -> QSize:
        return QSize(240, 140)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self.__dict__.get("plot_item") is not None:
            self.rebuild()

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), escape_tooltip(self.get_tooltip(event.pos())), self)
            return True
        return bool(super().viewportEvent(event))
