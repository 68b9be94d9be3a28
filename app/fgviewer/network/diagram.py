"""The architecture diagram: a card with a live thumbnail for each block that ran."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QImage, QMouseEvent, QPainter, QPixmap
from PySide6.QtWidgets import QToolTip

from fgcore.network.stages import Block
from fgviewer import colors
from fgviewer.network.activations import compute_strength, get_occupied_features
from fgviewer.network.diagram_drawing import (
    CORNER_RADIUS,
    CardStyle,
    draw_arrow,
    draw_card,
    draw_header,
    draw_text_lines,
    get_picture_box,
    get_switch_box,
    get_text_box,
)
from fgviewer.network.diagram_layout import DiagramLayout, compute_layout
from fgviewer.network.selection import BRANCH_TITLES, format_block_title
from fgviewer.network.thumbnails import CellRaster, shade_colors
from fgviewer.widgets.controls import CENTER, RIGHT, PaintedWidget, Painter, escape_tooltip
from fgviewer.widgets.theme import Theme

if TYPE_CHECKING:
    from fgcore.inference.prediction import Prediction

INPUT_PALETTE = shade_colors(colors.to_rgb(colors.KEPT)[None])
STRENGTH_PALETTE = shade_colors(colors.SEQUENTIAL)
BRANCH_DESCRIPTIONS = {
    "dgfe": "Detail grid feature extraction: convolutions, with max-pooling between stages. "
    "Its output is added to the encoder at each resolution.",
    "encoder": "Feature encoding: residual blocks, with a strided convolution between stages.",
    "fusion": "Joins the last encoder and DGFE outputs, and convolves them for the classifier.",
    "decoder": "Upsamples, and joins the encoder's features of the same resolution, to label parts.",
}
SWITCH_DESCRIPTIONS = {
    "dgfe": "Switch off or on: predict without adding this block's output to the encoder.",
    "encoder": "Switch off or on: predict with this stage's shortcuts, without its residual convolutions.",
}


@dataclass(frozen=True, eq=False)
class DiagramContent:
    blocks: tuple[Block, ...]
    prediction: Prediction  # with features
    unmodified: Prediction  # with no branch switched off and no cell erased
    uses_product: bool
    selected: frozenset[Block | None]  # None is the input
    disabled: Block | None


class ArchitectureDiagram(PaintedWidget):
    block_clicked = Signal(object)  # a Block, or None for the input
    switch_clicked = Signal(object)  # a Block

    def __init__(self) -> None:
        super().__init__(130)
        self.setMinimumWidth(420)
        self.setMouseTracking(True)
        self.setAccessibleName("Network architecture")
        self.content: DiagramContent | None = None
        self.stale = False
        self._hovered_card: QRectF | None = None
        self._layout: tuple[object, DiagramLayout] | None = None  # with the arguments that it is for
        self._thumbnails: dict[tuple[Block | None, int], QImage] = {}
        self._rasters: dict[tuple[int, int], CellRaster] = {}  # by stride and pixel count
        self._background: tuple[object, QPixmap] | None = None

    def set_content(self, content: DiagramContent | None) -> None:
        if content is None or self.content is None or content.prediction is not self.content.prediction:
            self._thumbnails.clear()
            self._rasters.clear()
        self.content = content
        self.update()

    def get_layout(self) -> DiagramLayout:
        assert self.content is not None
        arguments = self.content.blocks, self.width(), self.height(), self.content.uses_product
        if self._layout is None or self._layout[0] != arguments:
            self._layout = arguments, compute_layout(*arguments)
        return self._layout[1]

    def get_switch_box(self, block: Block) -> QRectF:
        return get_switch_box(self.get_layout().block_cards[block])

    def draw(self, painter: Painter, theme: Theme) -> None:
        if (content := self.content) is None:
            return
        layout, grid = self.get_layout(), content.prediction.grid
        opacity, top = 0.4 if self.stale else 1.0, layout.input_card.top()
        painter.setOpacity(opacity)
        painter.drawPixmap(0, 0, self._get_background(theme))
        draw_header(painter, theme, layout.input_card, top, "Input", f"{len(grid.points):,} points")
        painter.draw_text_line(get_text_box(layout.input_card), f"K = {grid.k}", theme.muted, RIGHT, 10)
        for block, card in layout.block_cards.items():
            if block.branch in ("encoder", "fusion"):
                title = f"{block.resolution}³" if block.branch == "encoder" else format_block_title(block)
                cell_count = len(content.prediction.features[block.key].cells)
                draw_header(painter, theme, card, top, title, f"{cell_count:,} cell{'s' * (cell_count > 1)}")
        self._draw_outputs(painter, theme, layout)
        for shown_block, card in ((None, layout.input_card), *layout.block_cards.items()):
            painter.setOpacity(opacity / 4 if shown_block and shown_block == content.disabled else opacity)
            box = get_picture_box(card)
            painter.drawImage(box.topLeft(), self._get_thumbnail(shown_block, box.width()))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            QToolTip.showText(event.globalPos(), escape_tooltip(self._describe(QPointF(event.pos()))), self)
            return True
        return super().event(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        hit = self._find_card(event.position())
        self._set_hovered_card(None if hit is None else hit[1])

    def leaveEvent(self, event: QEvent) -> None:
        self._set_hovered_card(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (hit := self._find_card(event.position())):
            is_switch = self._is_on_switch(hit[0], event.position())
            (self.switch_clicked if is_switch else self.block_clicked).emit(hit[0])

    def _find_card(self, position: QPointF) -> tuple[Block | None, QRectF] | None:
        if self.content is None:
            return None
        layout = self.get_layout()
        cards = [(None, layout.input_card), *layout.block_cards.items()]
        return next((item for item in cards if item[1].contains(position)), None)

    def _is_on_switch(self, block: Block | None, position: QPointF) -> bool:
        return block is not None and block.can_disable and self.get_switch_box(block).contains(position)

    def _set_hovered_card(self, card: QRectF | None) -> None:
        if card != self._hovered_card:
            self._hovered_card = card
            self.setCursor(Qt.CursorShape.ArrowCursor if card is None else Qt.CursorShape.PointingHandCursor)
            self.update()

    def _describe(self, position: QPointF) -> str:
        if (hit := self._find_card(position)) is None:
            return ""
        if (block := hit[0]) is None:
            return "The occupied cells, each with its K points. Click to see them."
        if self._is_on_switch(block, position):
            return SWITCH_DESCRIPTIONS[block.branch]
        return f'{format_block_title(block)}: features["{block.key}"]\n{BRANCH_DESCRIPTIONS[block.branch]}'

    def _get_background(self, theme: Theme) -> QPixmap:
        """The cards and arrows, which most slider steps leave unchanged."""
        assert self.content is not None
        content, layout, ratio = self.content, self.get_layout(), self.devicePixelRatioF()
        cards = [
            CardStyle(
                card,
                "" if block is None else f"{block.channels} ch",
                is_selected=block in content.selected,
                is_hovered=card == self._hovered_card,
                is_disabled=block is not None and block == content.disabled,
                has_switch=block is not None and block.can_disable,
            )
            for block, card in ((None, layout.input_card), *layout.block_cards.items())
        ]
        key = cards, theme, self.size(), ratio, content.uses_product
        if self._background is None or self._background[0] != key:
            pixmap = QPixmap(self.size() * ratio)
            pixmap.setDevicePixelRatio(ratio)
            pixmap.fill(QColor(theme.panel))
            painter = Painter(pixmap)
            with painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                for arrow in layout.arrows:
                    is_cut = arrow.source is not None and arrow.source == content.disabled
                    draw_arrow(painter, theme, arrow, is_cut)
                for branch, box in layout.row_titles.items():
                    painter.draw_text_line(box, BRANCH_TITLES[branch], theme.text, CENTER, 11, bold=True)
                for style in cards:
                    draw_card(painter, theme, style)
                for output_card in filter(None, (layout.output_card, layout.parts_card)):
                    painter.setPen(QColor(theme.border))
                    painter.setBrush(Qt.BrushStyle.NoBrush)
                    painter.drawRoundedRect(output_card, CORNER_RADIUS, CORNER_RADIUS)
            self._background = key, pixmap
        return self._background[1]

    def _get_thumbnail(self, block: Block | None, side: int) -> QImage:
        assert self.content is not None
        ratio = self.devicePixelRatioF()
        pixel_count = max(round(side * ratio), 8)
        if (block, pixel_count) not in self._thumbnails:
            grid, stride = self.content.prediction.grid, 1 if block is None else block.stride
            if block is None:
                cells, values, palette = grid.cells, np.zeros(len(grid.cells)), INPUT_PALETTE
            else:
                cells, activations = get_occupied_features(self.content.prediction, block)
                values, palette = compute_strength(activations), STRENGTH_PALETTE
            if (stride, pixel_count) not in self._rasters:
                self._rasters[stride, pixel_count] = CellRaster.from_cells(
                    cells, grid.size / stride, pixel_count
                )
            pixels = self._rasters[stride, pixel_count].render_values(values, palette)
            image = QImage(
                pixels.data, pixel_count, pixel_count, QImage.Format.Format_RGBA8888_Premultiplied
            ).copy()
            image.setDevicePixelRatio(ratio)
            self._thumbnails[block, pixel_count] = image
        return self._thumbnails[block, pixel_count]

    def _draw_outputs(self, painter: Painter, theme: Theme, layout: DiagramLayout) -> None:
        assert self.content is not None
        prediction, unmodified = self.content.prediction, self.content.unmodified
        class_count = len(prediction.probabilities)
        draw_header(
            painter, theme, layout.output_card, layout.input_card.top(), "Output", f"{class_count} classes"
        )
        name = prediction.best_label
        lines = [(name, theme.text, 14), (f"{prediction.probabilities[name]:.1%}", theme.text, 12)]
        if prediction.label is None:
            lines = [("none of these", theme.text, 12), (f"best: {name}", theme.muted, 11)]
        if prediction is not unmodified:
            name_before = unmodified.best_label
            lines.append(("was" if name_before == name else f"was {name_before}", theme.warning, 11))
            lines.append((f"{unmodified.probabilities[name_before]:.1%}", theme.warning, 11))
        draw_text_lines(painter, theme, layout.output_card, lines)
        if layout.parts_card is not None and prediction.parts is not None:
            text = f"{len(prediction.parts.names)} parts"
            draw_text_lines(painter, theme, layout.parts_card, [(text, theme.text, 12)])
