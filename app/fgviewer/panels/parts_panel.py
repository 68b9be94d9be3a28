"""The predicted parts: the category, each part's fraction and IoU, and the best IoU that the grid allows."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QPushButton

from fgviewer import colors
from fgviewer.jobs.result import PaneResult
from fgviewer.panels.result_panel import ResultPanel
from fgviewer.session import Session
from fgviewer.state.view import ViewState
from fgviewer.widgets.controls import PlaceholderLabel, ValueComboBox, make_plain_label
from fgviewer.widgets.layouts import make_row, set_panel_layout
from fgviewer.widgets.swatches import ROW_HEIGHT, Swatch, Swatches

if TYPE_CHECKING:
    from fgcore.inference.prediction import Segmentation
    from fgviewer.jobs.part_scores import PartScores

PART_COLOR_MODES = ("parts", "truth")  # the modes whose values are part indices


def build_part_rows(segmentation: Segmentation, scores: PartScores, uses_grid: bool) -> list[Swatch]:
    names = scores.names if scores.comparable else segmentation.names
    fractions = np.bincount(segmentation.labels + 1, minlength=len(names) + 1)[1:] / len(segmentation.labels)
    candidates = {"IoU": scores.iou, "limit": scores.ceiling if scores.comparable and uses_grid else None}
    columns = {heading: values for heading, values in candidates.items() if values is not None}

    def format_iou(value: float) -> str:
        return "–" if np.isnan(value) else f"{100 * value:.1f}"

    rows = [Swatch(None, "part", ("share", *columns))]
    for index, name in enumerate(names):
        texts = (f"{fractions[index]:.0%}", *(format_iou(values[index]) for values in columns.values()))
        rows.append(Swatch(colors.get_category_color(index), name, texts, index))
    if columns:
        rows.append(
            Swatch(None, "mean", ("", *(format_iou(np.nanmean(values)) for values in columns.values())))
        )
    return rows


def describe_scores(segmentation: Segmentation, scores: PartScores) -> str:
    if not segmentation.names:
        return "This shape fits none of the model's categories. Choose one to label it anyway."
    kind = "predicted" if scores.truth is None else "true"
    text = f"{np.count_nonzero(scores.mixed):,} of {len(scores.mixed):,} cells mix {kind} parts."
    if scores.truth is not None and not scores.comparable:
        text += " The true parts are another category's, so there is no IoU."
    return text


class PartsPanel(ResultPanel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.empty = PlaceholderLabel("Label every point with its part: a chair's back, seat and legs.")
        self.show_button = QPushButton("Show parts")
        self.show_button.setProperty("role", "primary")
        self.show_button.clicked.connect(lambda: session.set_color("parts"))
        self.category_label = make_plain_label("Category", "muted")
        self.category = ValueComboBox("Category", self._on_category_chosen)
        self.table = Swatches()
        self.table.setToolTip(
            "Click a part to isolate it. The limit is the IoU of perfect per-cell labels at this G."
        )
        self.table.isolated.connect(self._isolate_part)
        self.note = make_plain_label(role="muted", wrap=True)
        category_row = make_row(self.category_label, self.category, spacing=10)
        button_row = make_row(None, self.show_button, None)
        set_panel_layout(self, self.empty, button_row, category_row, self.table, self.note, None, spacing=4)

    def refresh(self, result: PaneResult | None, state: ViewState) -> None:
        has_parts = result is not None and result.segmentation is not None
        has_categories = has_parts or (result is not None and bool(result.info.parts))
        for widgets, is_visible in (
            ((self.empty, self.show_button), not has_categories),
            ((self.category_label, self.category), has_categories),
            ((self.table, self.note), has_parts),
        ):
            for widget in widgets:
                widget.setVisible(is_visible)
        self.show_button.setEnabled(result is not None and result.prediction is not None)
        if result is None or not has_categories:
            return
        segmentation, pane = result.segmentation, result.pane
        used_category = segmentation.category if segmentation else pane.category
        is_chosen = pane.category is not None and pane.category == used_category
        automatic_text = "auto" if is_chosen or not segmentation else f"auto: {used_category or 'none fits'}"
        categories = (
            result.info.parts or (result.part_prediction and result.part_prediction.probabilities) or ()
        )
        items = [(None, automatic_text), *((name, name) for name in categories)]
        self.category.set_items(items, pane.category if is_chosen else None)
        if segmentation is None or result.scores is None:
            return
        rows = build_part_rows(segmentation, result.scores, result.uses_grid) if segmentation.names else []
        isolated = result.get_isolated_category(result.coloring) if pane.color in PART_COLOR_MODES else None
        self.table.show_rows(rows, isolated)
        self.table.setFixedHeight(ROW_HEIGHT * len(rows))
        self.note.setText(describe_scores(segmentation, result.scores))

    def _on_category_chosen(self, category: str | None) -> None:
        self.store.change_pane("Change category", category=category, isolate=None)

    def _isolate_part(self, part: int | None) -> None:
        color = self.store.state.pane.color
        self.store.change_pane("Isolate", color=color if color in PART_COLOR_MODES else "parts", isolate=part)
