"""The list of labels to paint with: each part with its key, color, fraction of the points and IoU."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent

from fgviewer import colors
from fgviewer.labeling.color_mode import EditableShape
from fgviewer.labeling.commands import Label, SpecialLabel
from fgviewer.widgets.controls import CENTER, RIGHT, PaintedWidget, Painter
from fgviewer.widgets.theme import Theme

HEADER_HEIGHT, ROW_HEIGHT, COLUMN_WIDTH = 18, 25, 48
PART_KEYS = "123456789"
SPECIAL_KEYS = {SpecialLabel.NONE: "0", SpecialLabel.PREDICTED: "A"}


@dataclass(frozen=True)
class PaletteRow:
    label: Label
    key: str
    colors: Sequence[str]  # the stripes of its swatch
    fraction_text: str = ""
    iou_text: str = ""


def build_palette_rows(editable: EditableShape, ious: dict[str, float], with_keys: bool) -> list[PaletteRow]:
    """`ious` holds the IoU of the prediction by part name. The keys work only while a tool is active."""
    counts = editable.part_labels.count_points()
    fraction_texts = [_format_fraction(fraction) for fraction in counts / counts.sum()]
    rows = [
        PaletteRow(
            name,
            PART_KEYS[index : index + 1],
            (color,),
            fraction_texts[index],
            f"{100 * ious[name]:.0f}" if counts[index] and name in ious else "",
        )
        for index, (name, color) in enumerate(
            zip(editable.part_labels.part_names, editable.part_colors, strict=True)
        )
    ]
    none, predicted = SpecialLabel.NONE, SpecialLabel.PREDICTED
    rows.append(PaletteRow(none, SPECIAL_KEYS[none], (colors.NO_VALUE,), fraction_texts[-1]))
    if editable.predicted.part_names:
        rows.append(PaletteRow(predicted, SPECIAL_KEYS[predicted], colors.CATEGORIES[:3]))
    return rows if with_keys else [replace(row, key="") for row in rows]


def _format_fraction(fraction: float) -> str:
    return "–" if fraction == 0 else "<1%" if fraction < 0.005 else f"{fraction:.0%}"


class Palette(PaintedWidget):
    label_chosen = Signal(object)  # Label
    rename_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.rows: Sequence[PaletteRow] = ()
        self.current_label: Label | None = None
        self.setAccessibleName("Parts")
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def set_rows(self, rows: Sequence[PaletteRow], current_label: Label) -> None:
        if (rows, current_label) != (self.rows, self.current_label):
            self.rows, self.current_label = rows, current_label
            self.setFixedHeight(HEADER_HEIGHT + ROW_HEIGHT * len(rows))
            self.update()

    def get_row_rect(self, index: int) -> QRectF:
        return QRectF(0, HEADER_HEIGHT + index * ROW_HEIGHT, self.width(), ROW_HEIGHT)

    def draw(self, painter: Painter, theme: Theme) -> None:
        header = QRectF(0, 0, self.width(), HEADER_HEIGHT)
        painter.draw_text_line(header, "Paint with", theme.muted)
        has_iou = any(row.iou_text for row in self.rows)
        self._draw_columns(painter, theme, header, ("points", "IoU")[: 1 + has_iou])
        for index, row in enumerate(self.rows):
            box, is_current = self.get_row_rect(index), row.label == self.current_label
            if is_current:
                painter.fill_rounded_rect(box, theme.selected, 5)
            if row.key:
                key_box = QRectF(5, box.center().y() - 8, 16, 16)
                painter.fill_rounded_rect(key_box, theme.panel if is_current else theme.raised, 4)
                painter.draw_text_line(key_box, row.key, theme.muted, CENTER, 11)
            stripe_width = 15 / len(row.colors)
            for offset, color in enumerate(row.colors):
                stripe = QRectF(28 + offset * stripe_width, box.center().y() - 7.5, stripe_width, 15)
                painter.fill_rounded_rect(stripe, color, 4 / len(row.colors))
            columns = (row.fraction_text, row.iou_text)[: 1 + has_iou]
            name_box = box.adjusted(51, 0, -COLUMN_WIDTH * len(columns), 0)
            name = row.label if isinstance(row.label, str) else row.label.value
            painter.draw_text_line(name_box, name, theme.text, bold=is_current)
            self._draw_columns(painter, theme, box, columns)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (label := self._find_label(event)) is not None:
            self.label_chosen.emit(label)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if isinstance(self._find_label(event), str):
            self.rename_requested.emit()

    def _draw_columns(self, painter: Painter, theme: Theme, box: QRectF, texts: Sequence[str]) -> None:
        for offset, text in enumerate(reversed(texts)):
            painter.draw_text_line(
                box.adjusted(0, 0, -6 - offset * COLUMN_WIDTH, 0), text, theme.muted, RIGHT
            )

    def _find_label(self, event: QMouseEvent) -> Label | None:
        index = int((event.position().y() - HEADER_HEIGHT) // ROW_HEIGHT)
        return self.rows[index].label if 0 <= index < len(self.rows) else None
