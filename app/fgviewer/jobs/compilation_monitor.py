"""Detecting that Numba compiles kernels, which takes seconds and happens only with an empty cache."""

import threading
from contextlib import ExitStack
from typing import Any

from PySide6.QtCore import QObject, Signal


class CompilationMonitor(QObject):
    compilation_started = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.has_compiled = False
        self._lock = threading.Lock()
        self._registration: ExitStack | None = None

    def start(self) -> None:
        """Call on a worker thread, because it imports Numba. Only the first call has an effect."""
        # The package first: importing a submodule first deadlocks with a thread that imports the package.
        import numba  # noqa: F401
        from numba.core import event

        monitor = self

        class Listener(event.Listener):
            def on_start(self, compile_event: Any) -> None:
                monitor.has_compiled = True
                monitor.compilation_started.emit()

            def on_end(self, compile_event: Any) -> None:
                pass

        with self._lock:
            if self._registration is None:
                self._registration = ExitStack()
                self._registration.enter_context(event.install_listener("numba:compile", Listener()))

    def stop(self) -> None:
        with self._lock:
            self._registration = self._registration or ExitStack()
            self._registration.close()
