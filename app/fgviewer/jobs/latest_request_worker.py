"""The worker behind the sliders: one thread, and one pending request that a newer one replaces."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, Signal, SignalInstance


class LatestRequestWorker(QObject):
    """Runs `work(request)`, which yields increasingly complete responses, and emits each on the GUI thread.

    Requests run sequentially, so an old response never arrives after a newer one. A request that is still
    pending when another is submitted is never run.
    """

    responded = Signal(object, object)  # request, response
    failed = Signal(object, object)  # request, exception
    _posted = Signal(object)

    def __init__(self, work: Callable[[Any], Iterator[Any]], parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._work = work
        self._pending_request: Any = None
        self._closed = self._running = False
        self._condition = threading.Condition()
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self._thread = threading.Thread(target=self._serve_requests, name="fgviewer worker", daemon=True)
        self._thread.start()

    def submit(self, request: Any) -> None:
        with self._condition:
            self._pending_request = request
            self._condition.notify_all()

    def wait_for_responses(self, timeout: float) -> None:
        """Wait up to `timeout` seconds until the worker is idle, then emit the responses so far."""
        with self._condition:
            self._condition.wait_for(lambda: self._pending_request is None and not self._running, timeout)
        QCoreApplication.sendPostedEvents(self, QEvent.Type.MetaCall)

    def close(self, timeout: float) -> None:
        with self._condition:
            self._closed = True
            self._condition.notify_all()
        self._thread.join(timeout)

    def _serve_requests(self) -> None:
        while True:
            with self._condition:
                self._running = False
                self._condition.notify_all()
                self._condition.wait_for(lambda: self._closed or self._pending_request is not None)
                if self._closed:
                    return
                request, self._pending_request, self._running = self._pending_request, None, True
            self._run_request(request)

    def _run_request(self, request: Any) -> None:
        try:
            for response in self._work(request):
                self._post(self.responded, request, response)
                if self._closed or self._pending_request is not None:
                    return
        except Exception as error:
            self._post(self.failed, request, error)

    def _post(self, signal: SignalInstance, request: Any, value: Any) -> None:
        if not self._closed:
            self._posted.emit(lambda: signal.emit(request, value))

    def _deliver(self, emit: Callable[[], None]) -> None:
        if not self._closed:
            emit()
