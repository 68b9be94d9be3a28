"""The positions of the architecture diagram's cards and arrows. One column is one resolution."""

from dataclasses import dataclass
from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF

from fgcore.network.stages import Block

HEADER_HEIGHT = 32
ROW_TITLE_WIDTH = 54
MAX_CARD_WIDTH, MAX_CARD_HEIGHT = 230, 170
ROW_BRANCHES = ("dgfe", "encoder", "decoder")


@dataclass(frozen=True)
class Arrow:
    points: tuple[QPointF, ...]
    source: Block | None = None  # the arrow carries nothing if this block's branch is switched off
    symbol: str = ""  # the operation that joins it to its target
    is_skip: bool = False


@dataclass(frozen=True)
class DiagramLayout:
    input_card: QRectF
    block_cards: dict[Block, QRectF]
    output_card: QRectF
    parts_card: QRectF | None
    row_titles: dict[str, QRectF]
    arrows: list[Arrow]


def compute_layout(blocks: tuple[Block, ...], width: int, height: int, uses_product: bool) -> DiagramLayout:
    rows = [branch for branch in ROW_BRANCHES if any(block.branch == branch for block in blocks)]
    stages = sorted({block.stage for block in blocks if block.branch == "encoder"})
    column_count = len(stages) + 3  # with the input, the fusion unit and the output
    column_gap = min(max((width - ROW_TITLE_WIDTH) / column_count * 0.2, 14), 44)
    row_gap = min(max((height - HEADER_HEIGHT) / len(rows) * 0.2, 12), 36)
    card_width = min(
        (width - ROW_TITLE_WIDTH - 2 - column_gap * (column_count - 1)) / column_count, MAX_CARD_WIDTH
    )
    card_height = min((height - HEADER_HEIGHT - 2 - row_gap * (len(rows) - 1)) / len(rows), MAX_CARD_HEIGHT)
    left = (width - ROW_TITLE_WIDTH - column_count * (card_width + column_gap) + column_gap) / 2
    top = (height + HEADER_HEIGHT - len(rows) * (card_height + row_gap) + row_gap) / 2

    def make_card(column: int, branch: str) -> QRectF:
        x = left + column * (card_width + column_gap) + (ROW_TITLE_WIDTH if column else 0)
        y = top + rows.index(branch) * (card_height + row_gap)
        return QRectF(round(x) + 0.5, round(y) + 0.5, round(card_width), round(card_height))

    def make_tall_card(column: int) -> QRectF:
        return make_card(column, rows[0]).united(make_card(column, "encoder"))

    input_card, fusion_card, output_card = map(make_tall_card, (0, column_count - 2, column_count - 1))
    cards = {
        block: fusion_card
        if block.branch == "fusion"
        else make_card(1 + stages.index(block.stage), block.branch)
        for block in blocks
    }
    parts_card = make_card(0, "decoder") if "decoder" in rows else None
    row_titles = {
        branch: QRectF(
            input_card.right(), make_card(1, branch).center().y() - 18, ROW_TITLE_WIDTH + column_gap - 4, 16
        )
        for branch in rows
    }
    arrows = _connect_cards(cards, input_card, fusion_card, parts_card, "×" if uses_product else "+")
    arrows.append(_connect_horizontally(fusion_card, output_card, output_card.center().y()))
    return DiagramLayout(input_card, cards, output_card, parts_card, row_titles, arrows)


def _connect_cards(
    cards: dict[Block, QRectF],
    input_card: QRectF,
    fusion_card: QRectF,
    parts_card: QRectF | None,
    fusion_symbol: str,
) -> list[Arrow]:
    dgfe, encoder, decoder = ([block for block in cards if block.branch == branch] for branch in ROW_BRANCHES)
    arrows = []
    for branch in filter(None, (dgfe, encoder)):
        y = cards[branch[0]].center().y()
        chain = [input_card, *(cards[block] for block in branch)]
        arrows += [_connect_horizontally(start, end, y) for start, end in pairwise(chain)]
        points = _connect_horizontally(chain[-1], fusion_card, y).points
        arrows.append(Arrow(points, branch[-1], fusion_symbol) if branch is dgfe else Arrow(points))
    for source, target in zip(dgfe, encoder, strict=False):
        arrows.append(Arrow(_connect_vertically(cards[source], cards[target]), source, "+"))
    if parts_card is not None:
        y, x = parts_card.center().y(), fusion_card.center().x()
        chain = [*(cards[block] for block in decoder), parts_card]
        arrows.append(Arrow((QPointF(x, fusion_card.bottom()), QPointF(x, y), QPointF(chain[0].right(), y))))
        arrows += [
            Arrow((QPointF(start.left(), y), QPointF(end.right(), y))) for start, end in pairwise(chain)
        ]
        for source, target in zip(encoder, reversed(decoder), strict=True):
            arrows.append(Arrow(_connect_vertically(cards[source], cards[target]), is_skip=True))
    return arrows


def _connect_horizontally(start: QRectF, end: QRectF, y: float) -> Arrow:
    return Arrow((QPointF(start.right(), y), QPointF(end.left(), y)))


def _connect_vertically(start: QRectF, end: QRectF) -> tuple[QPointF, QPointF]:
    x = start.center().x()
    return QPointF(x, start.bottom()), QPointF(x, end.top())
