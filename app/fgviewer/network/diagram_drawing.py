"""Drawing the parts of the architecture diagram: cards, headers and arrows."""

from dataclasses import dataclass

from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPen

from fgviewer.network.diagram_layout import HEADER_HEIGHT, Arrow
from fgviewer.widgets.controls import CENTER, RIGHT, Painter
from fgviewer.widgets.theme import Theme

CORNER_RADIUS = 6
SWITCH_SIZE = 18
TEXT_HEIGHT = 15
SIDE_TEXT_WIDTH = 30


@dataclass(frozen=True)
class CardStyle:
    box: QRectF
    text: str
    is_selected: bool
    is_hovered: bool
    is_disabled: bool
    has_switch: bool


def get_switch_box(card: QRectF) -> QRectF:
    return QRectF(card.right() - SWITCH_SIZE - 1, card.top() + 1, SWITCH_SIZE, SWITCH_SIZE)


def get_text_box(card: QRectF) -> QRectF:
    return QRectF(card.left(), card.bottom() - TEXT_HEIGHT - 1, card.width() - 5, TEXT_HEIGHT)


def get_picture_box(card: QRectF) -> QRect:
    """The largest square beside or above the card's text."""
    areas = card.adjusted(2, 2, -SIDE_TEXT_WIDTH, -2), card.adjusted(2, 2, -2, -TEXT_HEIGHT + 2)
    area = max(areas, key=lambda area: min(area.width(), area.height()))
    side = int(min(area.width(), area.height()))
    return QRect(round(area.center().x() - side / 2), round(area.center().y() - side / 2), side, side)


def draw_card(painter: Painter, theme: Theme, card: CardStyle) -> None:
    border = theme.accent if card.is_selected else theme.muted if card.is_hovered else theme.border
    line_style = Qt.PenStyle.DashLine if card.is_disabled else Qt.PenStyle.SolidLine
    painter.setPen(QPen(QColor(border), 2 if card.is_selected else 1, line_style))
    fill = theme.selected if card.is_selected else theme.raised
    painter.setBrush(QColor(theme.panel if card.is_disabled else fill))
    painter.drawRoundedRect(card.box, CORNER_RADIUS, CORNER_RADIUS)
    text, color = ("off", theme.warning) if card.is_disabled else (card.text, theme.muted)
    painter.draw_text_line(get_text_box(card.box), text, color, RIGHT, 10)
    if card.has_switch:
        _draw_switch(painter, get_switch_box(card.box), color)


def draw_header(painter: Painter, theme: Theme, card: QRectF, top: float, title: str, subtitle: str) -> None:
    box = QRectF(card.left() - 7, top - HEADER_HEIGHT, card.width() + 14, TEXT_HEIGHT)
    painter.draw_text_line(box, title, theme.text, CENTER, 12, bold=True)
    painter.draw_text_line(box.translated(0, TEXT_HEIGHT - 1), subtitle, theme.muted, CENTER, 10)


def draw_text_lines(painter: Painter, theme: Theme, card: QRectF, lines: list[tuple[str, str, int]]) -> None:
    """Each line is a text, its color and its size. The first is bold."""
    line_height = 17
    top = card.center().y() - line_height * len(lines) / 2
    for index, (text, color, size) in enumerate(lines):
        box = QRectF(card.left() + 2, top + index * line_height, card.width() - 4, line_height)
        painter.draw_text_line(box, text, color, CENTER, size, bold=index == 0)


def draw_arrow(painter: Painter, theme: Theme, arrow: Arrow, is_cut: bool) -> None:
    color = QColor(theme.border if is_cut else theme.muted)
    last_segment = QLineF(arrow.points[-2], arrow.points[-1])
    unit = last_segment.unitVector()
    along, across = QPointF(unit.dx(), unit.dy()), QPointF(-unit.dy(), unit.dx())
    tip = arrow.points[-1] - along
    painter.setPen(
        QPen(color, 1.2, Qt.PenStyle.DotLine if is_cut or arrow.is_skip else Qt.PenStyle.SolidLine)
    )
    painter.drawPolyline([*arrow.points[:-1], tip - along * 4])
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(color)
    painter.drawPolygon([tip, tip - along * 5.5 + across * 3.2, tip - along * 5.5 - across * 3.2])
    if arrow.symbol and not is_cut:
        box = QRectF(0, 0, 14, 14)
        box.moveCenter(last_segment.center() - across * 10)
        painter.draw_text_line(box, arrow.symbol, theme.muted, CENTER, 11)


def _draw_switch(painter: Painter, box: QRectF, color: str) -> None:
    """A power symbol."""
    center = box.center()
    painter.setPen(QPen(QColor(color), 1.3, Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawArc(QRectF(center.x() - 4, center.y() - 3.5, 8, 8), 130 * 16, 280 * 16)
    painter.drawLine(center + QPointF(0, -4.5), center)
