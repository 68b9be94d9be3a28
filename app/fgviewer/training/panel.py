"""The Training panel: a run's progress, stopping and resuming it, and what to do with its model."""

import shlex
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent, QTextCursor
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from fgviewer.session import Session
from fgviewer.state.models import get_model_title
from fgviewer.training.comparison import ModelChoice
from fgviewer.training.process import Phase, TrainingProcess
from fgviewer.widgets.controls import PlaceholderLabel, escape_tooltip, make_plain_label, set_style_role
from fgviewer.widgets.layouts import make_row, set_panel_layout

EMPTY_TEXT = (
    "Teach a model your own classes or parts: put the shapes in one subfolder a class.\n"
    "About 20 of each is a good start. The window stays usable while it trains."
)


class TrainingPanel(QWidget):
    def __init__(self, session: Session, process: TrainingProcess, open_dialog: Callable[[], None]) -> None:
        from fgviewer.training.curves import LOSS_NAMES, SCORE_NAMES, EpochPlot

        super().__init__()
        self.process = process
        self.title_label, self.status_label = make_plain_label(role="heading"), make_plain_label(role="muted")
        self.status_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.progress_bar = QProgressBar(textVisible=False)
        self.progress_bar.setFixedHeight(4)
        self.progress_bar.setAccessibleName("Training steps")
        self.stop_button, self.resume_button = QPushButton("Stop"), QPushButton("Resume")
        self.train_button = QPushButton("Train on a folder…")
        set_style_role(self.resume_button, "primary")
        self.stop_button.clicked.connect(process.stop)
        self.resume_button.clicked.connect(process.resume)
        self.train_button.clicked.connect(lambda: open_dialog())
        self.model_choice = ModelChoice(session)
        self.plots = (
            EpochPlot("Loss", LOSS_NAMES, percent_y=False),
            EpochPlot("Scores", SCORE_NAMES, percent_y=True),
        )
        self.message_box = QPlainTextEdit(readOnly=True)
        self.message_box.setFrameShape(QFrame.Shape.NoFrame)
        self.message_box.setAccessibleName("Training messages")
        self.message_box.setMinimumSize(120, 40)
        self.empty_label = PlaceholderLabel(EMPTY_TEXT)
        buttons = (self.stop_button, self.resume_button, self.train_button)
        loss_plot, score_plot = self.plots
        self._body = make_row(
            (loss_plot, 4), (score_plot, 6), (self.message_box, 4), (self.empty_label, 1), spacing=12
        )
        header = make_row(self.title_label, (self.status_label, 1), *buttons, spacing=8)
        set_panel_layout(self, header, self.progress_bar, self.model_choice, (self._body, 1))
        process.changed.connect(self.refresh)
        self.refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        directions = QBoxLayout.Direction
        self._body.setDirection(
            directions.TopToBottom if self.height() > self.width() else directions.LeftToRight
        )

    def refresh(self) -> None:
        process, request = self.process, self.process.request
        self.empty_label.setVisible(request is None)
        self.train_button.setVisible(not process.is_active)
        self.stop_button.setVisible(process.is_active)
        self.stop_button.setEnabled(process.phase is Phase.RUNNING)
        self.resume_button.setVisible(process.can_resume)
        self.status_label.setText(format_status(process))
        self.progress_bar.setVisible(process.is_active)
        self.progress_bar.setMaximum(
            process.progress.step_count if process.progress else 0
        )  # 0 is indeterminate
        self.progress_bar.setValue(process.progress.step if process.progress else 0)
        for plot in self.plots:
            plot.setVisible(bool(process.history))
            plot.set_history(process.history)
        self.model_choice.setVisible(process.phase is Phase.FINISHED)
        self.message_box.setVisible(bool(process.messages) or (request is not None and not process.history))
        self.title_label.setVisible(request is not None)
        if request is not None:
            title = get_model_title(request.model_path)
            self.title_label.setText(self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideMiddle, 200))
            self.title_label.setToolTip(escape_tooltip(shlex.join(["fgcore", *request.build_arguments()])))
            if process.phase is Phase.FINISHED:
                self.model_choice.set_run(request, process.history[-1] if process.history else {})
        if (
            text := "\n".join(f"• {message}" for message in process.messages)
        ) != self.message_box.toPlainText():
            self.message_box.setPlainText(text)
            self.message_box.moveCursor(QTextCursor.MoveOperation.End)


def format_status(process: TrainingProcess) -> str:
    record = process.history[-1] if process.history else None
    epoch_text = f"epoch {record['epoch']} of {record['epochs']}" if record else ""
    if process.phase is Phase.RUNNING:
        if process.progress is None:
            return "Reading the shapes…"
        step, step_count, seconds_left = process.progress
        phrases = [f"Step {step:,} of {step_count:,}", epoch_text and f"{epoch_text} done"]
        if seconds_left is not None:
            phrases.append(f"{format_duration(seconds_left)} left" if step < step_count else "validating…")
        return " · ".join(filter(None, phrases))
    return {
        Phase.NONE: "",
        Phase.STOPPING: "Saving a checkpoint…",
        Phase.STOPPED: f"Stopped after {epoch_text}" if record else "Stopped in the first epoch",
        Phase.FAILED: "Failed",
        Phase.FINISHED: "Finished and saved",
    }[process.phase]


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
