"""Widgets that describe the run: what it was measured with, and its score with and without corrections."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from fgcore.settings import Settings
from fgviewer.widgets.controls import make_plain_label, make_tool_button, set_style_role
from fgviewer.widgets.layouts import make_row
from fgviewer.workbench.model import WorkbenchModel

if TYPE_CHECKING:
    from fgcore.analysis.results import Evaluation


def format_run_settings(model_name: str, settings: Settings | None, uses_grid: bool) -> str:
    """Return the model and the settings that usually differ between runs."""
    if settings is None:
        return model_name
    fields = [model_name, *([f"G {settings.grid}", f"K {settings.k}"] if uses_grid else [])]
    fields += [f"N {settings.points:,}", *([f"seed {settings.seed}"] if settings.seed else [])]
    return ", ".join(fields)


def compute_score(evaluation: Evaluation) -> tuple[str, float] | None:
    """Return the name and value of the main metric over the labeled samples, or None if there are none."""
    if evaluation.instance_miou is not None:
        return "mIoU", evaluation.instance_miou
    if not evaluation.has_labels:
        return None
    is_correct = [outcome.correct for outcome in evaluation.outcomes if outcome.correct or outcome.wrong]
    return ("Accuracy", sum(is_correct) / len(is_correct)) if is_correct else None


class RunStatus(QWidget):
    """Says what the metrics were measured with, and when that is no longer what the view uses."""

    def __init__(self, model: WorkbenchModel) -> None:
        super().__init__()
        self._model = model
        self.label = make_plain_label("", "muted", wrap=True)
        self.button = make_tool_button(
            "Evaluate", model.start_evaluation, tooltip="Evaluate with the view's model and settings (F5)"
        )
        self.setLayout(make_row((self.label, 1), self.button, spacing=2))
        model.changed.connect(self._refresh)
        model.view_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        model, run = self._model, self._model.run
        is_stopped = run is not None and not run.is_finished and not model.is_evaluating
        if run is None:
            text = "Evaluating…" if model.is_evaluating else "Not evaluated yet"
        elif run.config is None:
            origin = "Predictions file" if run.predictions_path else "Saved run"
            text = f"{origin} {run.evaluation.model}. The 3D view runs its own model."
        elif is_stopped and not model.is_stale:
            text = f"Stopped at {run.evaluation.done:,} of {run.evaluation.total:,}"
        else:
            text = format_run_settings(
                run.evaluation.model, run.evaluation.settings, run.evaluation.uses_grid
            )
            text = f"Out of date: {text}" if model.is_stale else text
        self.label.setText(text)
        needs_update = model.is_stale or is_stopped
        set_style_role(self.label, "warning" if needs_update else "muted")
        self.button.setText("Update" if needs_update else "Evaluate")
        self.button.setVisible(
            needs_update or (not model.is_evaluating and (run is None or run.config is None))
        )


class ScoreSwitch(QWidget):
    """The run's score. With corrections, both scores, as buttons that choose what the panels show."""

    def __init__(self, model: WorkbenchModel, is_compact: bool = False) -> None:
        """`is_compact` leaves out the metric's name beside the two buttons."""
        super().__init__()
        self._model, self._is_compact = model, is_compact
        self.label = make_plain_label("", "heading")
        self.original_button, self.corrected_button = QPushButton(), QPushButton()
        for button in (self.original_button, self.corrected_button):
            button.setCheckable(True)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.setStyleSheet("font-size: 11px; padding: 2px 5px")
            button.clicked.connect(partial(self._choose_labels, button is self.corrected_button))
        self.original_button.setToolTip("Score against the data set's own labels")
        self.setLayout(make_row(self.label, self.original_button, self.corrected_button, None, spacing=4))
        model.changed.connect(self._refresh)
        model.corrections_changed.connect(self._refresh)
        self._refresh()

    def _choose_labels(self, uses_corrections: bool, checked: bool = False) -> None:
        self._model.set_uses_corrections(uses_corrections)

    def _refresh(self) -> None:
        model, corrected = self._model, self._model.corrected
        original_score = model.run and compute_score(model.run.evaluation)
        corrected_score = (
            compute_score(corrected.evaluation) if corrected and corrected.corrected_count else None
        )
        for button in (self.original_button, self.corrected_button):
            button.setVisible(corrected_score is not None)
            button.setChecked(model.uses_corrections == (button is self.corrected_button))
        if corrected is None or corrected_score is None:
            self.label.setText(f"{original_score[0]} {original_score[1]:.1%}" if original_score else "")
            return
        self.label.setText("" if self._is_compact else corrected_score[0])
        # One corrected shape among thousands moves only the second decimal.
        style = ".2%" if len(corrected.evaluation.outcomes) >= 100 else ".1%"
        self.original_button.setText(
            f"Original {original_score[1]:{style}}" if original_score else "Original"
        )
        self.corrected_button.setText(f"Corrected {corrected_score[1]:{style}}")
        self.corrected_button.setToolTip(
            f"Score the same predictions against your corrections ({corrected.corrected_count:,} here)"
        )
