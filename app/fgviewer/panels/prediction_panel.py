"""The model, its prediction and the class probabilities."""

from dataclasses import dataclass

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor

from fgcore.model_description import ModelDescription
from fgcore.names import find_name
from fgviewer import colors
from fgviewer.jobs.result import PaneResult
from fgviewer.panels.model_chooser import ModelChooser
from fgviewer.panels.result_panel import ResultPanel
from fgviewer.session import Session
from fgviewer.state.view import ViewState
from fgviewer.widgets.controls import (
    LEFT,
    RIGHT,
    PaintedWidget,
    Painter,
    escape_tooltip,
    make_plain_label,
    set_optional_text,
)
from fgviewer.widgets.layouts import make_row, set_panel_layout
from fgviewer.widgets.theme import Theme

HEADLINE_HEIGHT = 32
ROW_HEIGHT = 20
MAX_TOOLTIP_ROWS = 12
UNKNOWN_LABEL = "none of these"


@dataclass(frozen=True)
class Bar:
    name: str
    probability: float
    color: str
    is_true_class: bool
    unmodified_probability: float | None  # with no erased cell and no disabled branch


def format_probability(probability: float) -> str:
    """A percentage that is never rounded to 0% or 100%."""
    if probability < 0.001 or probability > 0.999:
        return "<0.1%" if probability < 0.5 else ">99.9%"
    return f"{probability:.1%}"


def describe_model_limits(info: ModelDescription, grid_size: int, k: int) -> str:
    limits = []
    if info.has_fixed_grid:
        limits.append(f"G and K are fixed at {info.grid} and {info.k}.")
    elif info.uses_grid:
        for name, value, (low, high) in (("G", grid_size, info.grid_range), ("K", k, info.k_range)):
            if not low <= value <= high:
                limits.append(f"Trained for {name} from {low} to {high}.")
    if info.requires_aligned_input and info.uses_grid:
        limits.append("Trained on aligned shapes: heading matters.")
    return " ".join(limits)


def build_bars(result: PaneResult, true_class: str | None) -> list[Bar]:
    """The classes by descending probability; one that has just lost its probability stays near the top."""
    prediction, unmodified = result.prediction, result.unerased_prediction
    assert prediction is not None and unmodified is not None
    before = {} if prediction is unmodified else unmodified.probabilities
    # Only a prediction is colored as right or wrong: the true class of a wrong one is marked by a check.
    judged_color = colors.RIGHT if prediction.label == true_class else colors.WRONG
    judged_name = prediction.label if true_class is not None else None
    bars = (
        Bar(
            name,
            probability,
            judged_color if name == judged_name else colors.NEUTRAL,
            name == true_class,
            before.get(name),
        )
        for name, probability in prediction.probabilities.items()
    )
    return sorted(bars, key=lambda bar: -max(bar.probability, 0.5 * (bar.unmodified_probability or 0)))


def describe_modifications(result: PaneResult) -> str:
    prediction, unmodified = result.prediction, result.unerased_prediction
    if prediction is None or unmodified is None or prediction is unmodified:
        return ""
    erased_count = len(unmodified.grid.cells) - len(prediction.grid.cells)
    changes = [f"{erased_count:,} cells erased."] if result.pane.erased else []
    changes += [f"{key} is switched off." for key in result.disabled_branches]
    return " ".join([*changes, "Ticks mark the probabilities before."])


class ProbabilityChart(PaintedWidget):
    def __init__(self) -> None:
        super().__init__(HEADLINE_HEIGHT + 2 * ROW_HEIGHT)
        self.label = self.remark = ""
        self.is_correct: bool | None = None  # None where the model has no class for the truth
        self.bars: list[Bar] = []
        self.message, self.stale = "", False  # `message` is drawn when there are no bars

    def draw(self, painter: Painter, theme: Theme) -> None:
        if not self.bars:
            painter.setPen(QColor(theme.muted))
            painter.drawText(
                self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.message
            )
            return
        painter.setOpacity(0.4 if self.stale else 1.0)
        width = self.width()
        label_box = QRectF(0, 0, width, HEADLINE_HEIGHT - 2)
        label_width = painter.draw_text_line(label_box, self.label, theme.text, LEFT, 21, True)
        remark_color = {True: theme.good, False: theme.bad, None: theme.muted}[self.is_correct]
        painter.draw_text_line(label_box.adjusted(label_width + 8, 2, 0, 0), self.remark, remark_color, RIGHT)
        row_count = max((self.height() - HEADLINE_HEIGHT) // ROW_HEIGHT, 1)
        bars = self.bars[:row_count]
        if row_count > 1 and (
            hidden_true_bars := [bar for bar in self.bars[row_count:] if bar.is_true_class]
        ):
            bars[-1] = hidden_true_bars[0]
        for index, bar in enumerate(bars):
            row_box = QRectF(0, HEADLINE_HEIGHT + index * ROW_HEIGHT, width, ROW_HEIGHT)
            self._draw_bar(painter, theme, row_box, bar, is_emphasized=index == 0 or bar.is_true_class)

    def _draw_bar(self, painter: Painter, theme: Theme, box: QRectF, bar: Bar, is_emphasized: bool) -> None:
        text_color = theme.text if is_emphasized else theme.muted
        name = f"{bar.name} ✓" if bar.is_true_class else bar.name
        painter.draw_text_line(box.adjusted(0, 0, 88 - box.width(), 0), name, text_color)
        painter.draw_text_line(box, format_probability(bar.probability), text_color, RIGHT)
        track = box.adjusted(92, 6, -56, -6)
        painter.fill_rounded_rect(track, theme.raised, 4)
        if (length := track.width() * bar.probability) >= 1:
            painter.fill_rounded_rect(
                QRectF(track.x(), track.y(), max(length, 3), track.height()), bar.color, 4
            )
        if bar.unmodified_probability is not None:
            tick_x = track.x() + track.width() * bar.unmodified_probability
            painter.fill_rounded_rect(QRectF(tick_x - 1, box.y() + 3, 2, 14), theme.text, 1)


class PredictionPanel(ResultPanel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.models, self.probabilities = ModelChooser(session), ProbabilityChart()
        self.caveat = make_plain_label(role="warning", wrap=True)
        self.note = make_plain_label(role="muted", wrap=True)
        model_row = make_row(make_plain_label("Model", "muted"), self.models, spacing=10)
        set_panel_layout(self, (self.probabilities, 1), self.note, model_row, self.caveat, spacing=4)
        session.stale_changed.connect(self._on_stale_changed)
        session.busy_changed.connect(self._on_busy_changed)

    def refresh(self, result: PaneResult | None, state: ViewState) -> None:
        self.models.refresh()
        chart = self.probabilities
        chart.update()
        grid = result and (result.prediction or result).grid
        set_optional_text(
            self.caveat, describe_model_limits(result.info, grid.size, grid.k) if result and grid else ""
        )
        chart.message = self._get_message(result)
        if result is None or result.prediction is None or chart.message:
            chart.bars = []
            chart.setToolTip("")
            self.note.hide()
            return
        prediction = result.prediction
        truth = (result.pane.source and result.pane.source.truth) or ""
        true_class = find_name(truth, result.info.classes)
        chart.label = prediction.label or UNKNOWN_LABEL
        chart.is_correct = None if true_class is None else true_class == prediction.label
        chart.remark = "✓ right" if chart.is_correct else f"✗ truth: {truth}" if true_class else ""
        chart.bars = build_bars(result, true_class)
        rows = (f"{bar.name}  {format_probability(bar.probability)}" for bar in chart.bars[:MAX_TOOLTIP_ROWS])
        chart.setToolTip(escape_tooltip("\n".join(rows)))
        notes = (
            f"Unlike any of the model's classes. Best guess: {prediction.best_label}."
            if prediction.label is None
            else "",
            f"The true class, {truth}, is not among the model's." if truth and true_class is None else "",
            describe_modifications(result),
        )
        set_optional_text(self.note, " ".join(filter(None, notes)))

    def _get_message(self, result: PaneResult | None) -> str:
        """What to show in place of the probabilities; empty if they apply."""
        if result is not None and result.model_error:
            if result.pane.category is None and not result.info.predicts_category:
                return "No prediction. Choose the category in the Parts panel, or fix the model."
            return "The model failed. It runs again when its code or weights change."
        if result is None or result.prediction is None:
            return self.session.loading_message or "Open a shape to classify it."
        if result.is_split_into_objects:
            return "Several objects: click one."
        if not result.info.predicts_category:
            return "This network is given the category and predicts parts only. See the Parts panel."
        return ""

    def _on_stale_changed(self, stale: bool) -> None:
        self.probabilities.stale = stale
        self.probabilities.update()

    def _on_busy_changed(self) -> None:
        if not self.probabilities.bars:
            self._refresh_if_visible()
