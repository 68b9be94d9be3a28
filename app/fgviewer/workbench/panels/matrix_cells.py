"""Heat map cells for confusion matrices and their differences."""

from collections.abc import Callable, Sequence

import numpy as np

from fgcore.analysis.results import UNLABELED
from fgcore.metrics import divide_or_zero
from fgviewer import colors
from fgviewer.widgets.heat_map import HeatMapCell

CORNER_TEXT = "true \\ pred."


def format_percent(fraction: float) -> str:
    """Round to a whole percentage, but never a positive fraction to zero."""
    return "<1%" if 0 < fraction < 0.005 else f"{fraction:.0%}"


def make_confusion_cells(
    counts: np.ndarray, row_names: Sequence[str], column_names: Sequence[str], unit: str, as_percent: bool
) -> Callable[[int, int], HeatMapCell]:
    """Color (rows, columns) `counts`. Errors are scaled to the largest one, so that rare ones are visible."""
    fractions = divide_or_zero(counts, counts.sum(axis=1, keepdims=True))
    is_error = ~_find_diagonal(row_names, column_names) & (np.array(row_names, object) != UNLABELED)[:, None]
    max_error = float(fractions[is_error].max(initial=0.1))

    def get_cell(row: int, column: int) -> HeatMapCell:
        count, fraction = int(counts[row, column]), float(fractions[row, column])
        tooltip = (
            f"{row_names[row]} predicted as {column_names[column]}: "
            f"{count:,} {unit}, {fraction:.1%} of the row"
        )
        if not count:
            return HeatMapCell(tooltip=tooltip)
        text = format_percent(fraction).removesuffix("%") if as_percent else str(count)
        if is_error[row, column]:
            return HeatMapCell(text, colors.WRONG, 0.18 + 0.82 * (fraction / max_error) ** 0.7, tooltip)
        color = colors.NEUTRAL if row_names[row] == UNLABELED else colors.RIGHT
        return HeatMapCell(text, color, 0.1 + 0.35 * fraction, tooltip)

    return get_cell


def make_difference_cells(
    before: np.ndarray, after: np.ndarray, row_names: Sequence[str], column_names: Sequence[str], unit: str
) -> Callable[[int, int], HeatMapCell]:
    """Color `after - before`: more on the diagonal or fewer off it is an improvement."""
    difference = after - before
    is_improved = (difference > 0) == _find_diagonal(row_names, column_names)
    max_difference = max(int(np.abs(difference).max()), 1)

    def get_cell(row: int, column: int) -> HeatMapCell:
        tooltip = (
            f"{row_names[row]} predicted as {column_names[column]}: "
            f"{before[row, column]:,} {unit} before, {after[row, column]:,} after"
        )
        if not (change := int(difference[row, column])):
            return HeatMapCell(tooltip=tooltip)
        color = colors.RIGHT if is_improved[row, column] else colors.WRONG
        return HeatMapCell(
            f"{change:+,}".replace("-", "−"), color, 0.25 + 0.6 * abs(change) / max_difference, tooltip
        )

    return get_cell


def _find_diagonal(row_names: Sequence[str], column_names: Sequence[str]) -> np.ndarray:
    return np.equal.outer(np.array(row_names, object), np.array(column_names, object))
