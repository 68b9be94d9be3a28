"""`fgcore train` as a child process, so that it cannot stall or crash the window."""

import json
import sys
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from PySide6.QtCore import QObject, QProcess, QProcessEnvironment, QSettings, QTimer, Signal

from fgviewer.training.request import EpochRecord, TrainingRequest, decode_request, encode_request

# Windows cannot ask a console program to stop; there the run resumes from its last periodic checkpoint.
STOP_TIMEOUT_MS = 0 if sys.platform == "win32" else 20_000
PREFERENCE_KEY = "training"


class Phase(Enum):
    NONE = auto()
    RUNNING = auto()
    STOPPING = auto()
    STOPPED = auto()
    FAILED = auto()
    FINISHED = auto()


class StepProgress(NamedTuple):
    step: int
    step_count: int
    seconds_left: float | None  # None before the first step has been timed


class TrainingProcess(QObject):
    changed = Signal()
    finished = Signal()
    failed = Signal(str)

    def __init__(self, device: str, preferences: QSettings, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.device, self._preferences = device, preferences
        self.request: TrainingRequest | None = None
        self.phase = Phase.NONE
        self.progress: StepProgress | None = None
        self.history: list[EpochRecord] = []
        self.messages: list[str] = []
        self._process = QProcess(self)
        self._process.readyReadStandardOutput.connect(self._read_output)
        self._process.readyReadStandardError.connect(self._read_output)
        self._process.finished.connect(self._on_process_finished)
        self._process.errorOccurred.connect(self._on_process_error)
        self._kill_timer = QTimer(self, singleShot=True, interval=STOP_TIMEOUT_MS)
        self._kill_timer.timeout.connect(self._process.kill)
        self._load_unfinished_run()

    @property
    def is_active(self) -> bool:
        return self.phase in (Phase.RUNNING, Phase.STOPPING)

    @property
    def can_resume(self) -> bool:
        has_checkpoint = self.request is not None and self.request.checkpoint_path.exists()
        return self.phase is Phase.STOPPED or (self.phase is Phase.FAILED and has_checkpoint)

    def start(self, request: TrainingRequest) -> None:
        self.request, self.history = request, []
        self._preferences.setValue(PREFERENCE_KEY, encode_request(request))
        self._preferences.sync()
        self._launch_process()

    def resume(self) -> None:
        self._launch_process()

    def stop(self) -> None:
        if self.phase is Phase.RUNNING:
            self._set_phase(Phase.STOPPING)
            self._process.terminate()
            self._kill_timer.start()

    def close(self) -> None:
        self.blockSignals(True)  # a run that ends now must not update a closing window
        self.stop()
        if self.is_active and not self._process.waitForFinished(STOP_TIMEOUT_MS):
            self._process.kill()
            self._process.waitForFinished()

    def _load_unfinished_run(self) -> None:
        """Offer to resume a run that was interrupted by a crash or by closing the window."""
        with suppress(KeyError, OSError, TypeError, ValueError):
            request = decode_request(str(self._preferences.value(PREFERENCE_KEY)))
            if request.checkpoint_path.exists():
                self.request, self.history, self.phase = request, request.read_history(), Phase.STOPPED

    def _launch_process(self) -> None:
        assert self.request is not None
        self.messages, self.progress = [], None
        environment = QProcessEnvironment.systemEnvironment()
        environment.insert("PYTHONIOENCODING", "utf-8")
        self._process.setProcessEnvironment(environment)
        options = ["--device", self.device, "--json", "--progress"]
        self._set_phase(Phase.RUNNING)
        self._process.start(sys.executable, ["-P", "-m", "fgcore", *self.request.build_arguments(), *options])

    def _read_lines(self, channel: QProcess.ProcessChannel) -> list[str]:
        self._process.setReadChannel(channel)
        lines = []
        while self._process.canReadLine():
            lines.append(bytes(self._process.readLine().data()).decode(errors="replace").strip())
        return [line for line in lines if line]

    def _read_output(self) -> None:
        for record in map(json.loads, self._read_lines(QProcess.ProcessChannel.StandardOutput)):
            if "epoch" in record:
                # A run that was killed repeats the epochs since its last checkpoint.
                self.history = [*(old for old in self.history if old["epoch"] < record["epoch"]), record]
            else:
                self.progress = StepProgress(record["step"], record["steps"], record["seconds_left"])
        messages = self._read_lines(QProcess.ProcessChannel.StandardError)
        if self.phase is not Phase.STOPPING:  # the last message says how to resume in a terminal
            self.messages += messages
        self.changed.emit()

    def _on_process_finished(self, exit_code: int, exit_status: QProcess.ExitStatus) -> None:
        self._kill_timer.stop()
        self._read_output()
        has_crashed = exit_status is QProcess.ExitStatus.CrashExit
        if exit_code == 0 and not has_crashed:
            self._set_phase(Phase.FINISHED)
            self.finished.emit()
        elif self.phase is Phase.STOPPING:
            self._set_phase(Phase.STOPPED)
        else:
            if has_crashed or not self.messages:
                self.messages.append(
                    f"The process ended unexpectedly with code {exit_code}; it may have run out of memory."
                )
            self._set_phase(Phase.FAILED)

    def _on_process_error(self, error: QProcess.ProcessError) -> None:
        if error is QProcess.ProcessError.FailedToStart:
            self.messages.append(f"{sys.executable}: {self._process.errorString()}")
            self._set_phase(Phase.FAILED)

    def _set_phase(self, phase: Phase) -> None:
        self.phase = phase
        self.changed.emit()
        if phase is Phase.FAILED:
            self.failed.emit(f"Training failed: {self.messages[-1].removeprefix('error: ')}")
