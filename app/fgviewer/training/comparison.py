"""A finished run's model against the one that it started from, and the user's choice between them."""

from typing import NamedTuple

from PySide6.QtWidgets import QPushButton, QWidget

from fgviewer.session import Session
from fgviewer.state.models import get_model_title
from fgviewer.training.request import EpochRecord, TrainingRequest
from fgviewer.widgets.controls import make_plain_label, set_style_role
from fgviewer.widgets.layouts import make_column, make_row

METRIC_NAMES = {"val_miou": "mIoU", "val_accuracy": "accuracy"}  # the first that a run has is compared


class ValidationScores(NamedTuple):
    metric_name: str
    new: float
    base: float | None  # None without a base model, or if that does not know the classes

    @property
    def is_worse(self) -> bool:
        return self.base is not None and self.new < self.base


def get_validation_scores(record: EpochRecord) -> ValidationScores | None:
    """The scores in the last epoch's `record`; None if the run had no validation shapes."""
    for key, name in METRIC_NAMES.items():
        if key in record:
            return ValidationScores(name, record[key], record.get(f"base_{key}"))
    return None


def describe_scores(request: TrainingRequest, scores: ValidationScores | None) -> str:
    if scores is None:
        return "No shapes were held out for validation, so the new model has no score."
    text, base_title = (
        f"Validation {scores.metric_name} {scores.new:.1%}",
        get_model_title(request.base_model),
    )
    if scores.base is None:
        return f"{text}. {base_title} has no score on these labels." if request.base_model else f"{text}."
    change = 100 * (scores.new - scores.base)
    verdict = (
        "no change"
        if round(change, 1) == 0
        else f"{abs(change):.1f} points {'worse' if change < 0 else 'better'}"
    )
    return f"{text}, against {scores.base:.1%} for {base_title} on the same shapes: {verdict}."


class ModelChoice(QWidget):
    """Nothing in the view changes until one of its buttons is pressed."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._request: TrainingRequest | None = None
        self.summary_label = make_plain_label(wrap=True)
        self.use_button = QPushButton("Use the new model")
        self.compare_button = QPushButton("Show both side by side")
        self.keep_button = QPushButton("Keep the current model")
        self.use_button.clicked.connect(self._use_new_model)
        self.compare_button.clicked.connect(self._compare_models)
        self.keep_button.clicked.connect(self._hide_buttons)
        self._buttons = (self.use_button, self.compare_button, self.keep_button)
        self.setLayout(make_column(self.summary_label, make_row(*self._buttons, None)))

    def set_run(self, request: TrainingRequest, last_record: EpochRecord) -> None:
        if request is self._request:
            return
        self._request, scores = request, get_validation_scores(last_record)
        is_worse = scores is not None and scores.is_worse
        self.summary_label.setText(describe_scores(request, scores))
        set_style_role(self.summary_label, "warning" if is_worse else None)
        set_style_role(self.use_button, None if is_worse else "primary")
        set_style_role(self.keep_button, "primary" if is_worse else None)
        for button in self._buttons:
            button.show()

    def _use_new_model(self) -> None:
        assert self._request is not None
        self._session.set_model(self._request.model_path)
        self._hide_buttons()

    def _compare_models(self) -> None:
        assert self._request is not None
        self._session.compare(model=self._request.model_path)

    def _hide_buttons(self) -> None:
        for button in self._buttons:
            button.hide()
