"""Cancellable background jobs whose callbacks arrive on the GUI thread."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

# Numba imports a submodule of this lazily loaded package, which deadlocks if another thread is loading it.
import numpy.random  # noqa: F401
from PySide6.QtCore import QObject, Qt, Signal

from fgcore.errors import InputError

PROGRESS_INTERVAL_SECONDS = 0.1  # each report repaints the status bar


class JobCancelled(Exception):
    """Raised by `Job.raise_if_cancelled` to unwind a cancelled job."""


def describe_error(error: BaseException) -> str:
    """The message for the user. An error that their input did not cause is logged with its traceback."""
    if isinstance(error, InputError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Try fewer input points."
    logging.getLogger("fgviewer").error("unexpected error", exc_info=error)
    return f"Unexpected {type(error).__name__}: {error}"


@dataclass(eq=False)
class Job:
    runner: JobRunner
    title: str | None
    key: str | None
    on_partial: Callable[[Any], object] | None
    on_cancel: Callable[[], object] | None
    cancelled: bool = False
    saves: bool = False
    done: int = 0
    total: int = 0
    _last_report_time: float = field(default=0.0, repr=False)

    def report_progress(self, done: int, total: int) -> None:
        self.done, self.total = done, total
        if (now := time.monotonic()) - self._last_report_time > PROGRESS_INTERVAL_SECONDS:
            self._last_report_time = now
            self.runner.post(self, self.runner.changed.emit)

    def publish(self, value: Any) -> None:
        if self.on_partial is not None:
            self.runner.post(self, partial(self.on_partial, value))

    def raise_if_cancelled(self) -> None:
        if self.cancelled:
            raise JobCancelled

    def cancel(self) -> None:
        """Stop the callbacks at once; the thread ends at its next `raise_if_cancelled`."""
        if self.runner.remove_job(self) and self.on_cancel is not None:
            self.on_cancel()


class JobRunner(QObject):
    changed = Signal()
    failed = Signal(str)
    _posted = Signal(object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.running: list[Job] = []
        self._threads: list[threading.Thread] = []
        self._closed = False
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(
        self,
        title: str | None,
        work: Callable[[Job], Any],
        on_done: Callable[[Any], object] | None = None,
        on_partial: Callable[[Any], object] | None = None,
        on_error: Callable[[Exception], object] | None = None,
        key: str | None = None,
        on_cancel: Callable[[], object] | None = None,
        saves: bool = False,
    ) -> Job:
        """Run `work(job)` on a thread. It silently replaces a running job that has the same key.

        A job that `saves` a file keeps the window open until it ends.
        """
        if key is not None:
            self.discard(key)
        job = Job(self, title, key, on_partial, on_cancel, cancelled=self._closed, saves=saves)
        if self._closed:
            return job

        def run() -> None:
            try:
                self.post(job, partial(self._finish, job, on_done, work(job)))
            except Exception as error:
                self.post(job, partial(self._finish, job, on_error or self._report_error, error))

        thread = threading.Thread(target=run, name=f"fgviewer job: {title or key}", daemon=True)
        self._threads = [*(old for old in self._threads if old.is_alive()), thread]
        self.running.append(job)
        thread.start()
        self.changed.emit()
        return job

    @property
    def saving(self) -> bool:
        return any(job.saves for job in self.running)

    def is_job_running(self, key: str) -> bool:
        return any(job.key == key for job in self.running)

    def discard(self, key: str) -> None:
        """Cancel the job with this key, if there is one, without calling its `on_cancel`."""
        for job in [job for job in self.running if job.key == key]:
            self.remove_job(job)

    def remove_job(self, job: Job) -> bool:
        if job not in self.running:
            return False
        job.cancelled = True
        self.running.remove(job)
        self.changed.emit()
        return True

    def post(self, job: Job, callback: Callable[[], object]) -> None:
        if not job.cancelled:
            self._posted.emit(job, callback)

    def close(self, timeout: float) -> None:
        self._closed = True
        for job in list(self.running):
            self.remove_job(job)
        deadline = time.monotonic() + timeout
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _deliver(self, job: Job, callback: Callable[[], object]) -> None:
        if not job.cancelled:
            callback()

    def _finish(self, job: Job, callback: Callable[[Any], object] | None, value: Any) -> None:
        self.running.remove(job)
        self.changed.emit()
        if callback is not None:
            callback(value)

    def _report_error(self, error: Exception) -> None:
        if not isinstance(error, JobCancelled):
            self.failed.emit(describe_error(error))
