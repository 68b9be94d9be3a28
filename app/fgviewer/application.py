"""Starting and ending the Qt application, as a program or inside another Python process."""

import atexit
import locale
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_config_path
from PySide6.QtCore import QEvent, QEventLoop, QSettings, QThread, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication, QDialog

from fgcore.errors import InputError
from fgcore.system.terminal import escape_control_characters
from fgviewer.session import Session
from fgviewer.state.view import Pane, ViewState
from fgviewer.window.main_window import MainWindow

if TYPE_CHECKING:
    from fgcore.inference.model import Model

IDLE_POLL_MS = 30
MIN_IDLE_POLLS = 4  # the end of one job often starts the next

# A file that is written once all results are ready, and the function that writes it.
Output = tuple[Path, Callable[[Path], object]]

_embedded_windows: set[MainWindow] = set()  # references that keep non-blocking windows alive


def open_preferences() -> QSettings:
    directory = Path(os.environ.get("FGVIEWER_CONFIG_DIR") or user_config_path("fgviewer"))
    return QSettings(str(directory / "preferences.ini"), QSettings.Format.IniFormat)


def start_application() -> QApplication:
    """Create the Qt application, unless the process has one."""
    if isinstance(app := QApplication.instance(), QApplication):
        return app
    app = QApplication(sys.argv[:1])
    # Qt has just applied the user's locale, in which C parsers may expect a decimal comma.
    locale.setlocale(locale.LC_NUMERIC, "C")
    app.setApplicationName("fgviewer")
    app.setWindowIcon(QIcon(str(files("fgassets") / "icon.svg")))
    return app


def create_window(
    paths: Sequence[Path], pane: Pane, device: str, live_model: Model | None = None
) -> MainWindow:
    """A window that opens `paths` when shown. The user has named `pane.model`, so it is allowed to run."""
    start_application()
    session = Session(ViewState((pane,)), device)
    session.resources.allow_model(pane.model)
    if live_model is not None:
        name = session.resources.register_model(live_model)
        session.store.change(None, panes=(replace(pane, model=name),))
    return MainWindow(session, open_preferences(), paths)


def run_program(window: MainWindow, outputs: Sequence[Output] = ()) -> int:
    """Show `window` until it is closed, or until `outputs` are written. Returns the exit status."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for Qt's loop to end
    window.show()
    if outputs:
        _write_outputs_when_idle(window, outputs)
    QApplication.exec()
    window.close()
    status = 0
    if outputs and window.errors:
        lines = (line for error in window.errors for line in f"error: {error}".split("\n"))
        print(*map(escape_control_characters, lines), sep="\n", file=sys.stderr, flush=True)
        status = 1
    if any(thread.daemon and thread.name.startswith("fgviewer") for thread in threading.enumerate()):
        # A worker is still inside native code, where finalizing the interpreter would abort. Exit handlers
        # run after the other threads are joined, so queued writes of verdicts and labels complete first.
        sys.stdout.flush()
        atexit.register(os._exit, status)
    return status


def show_embedded(window: MainWindow, block: bool | None) -> MainWindow | None:
    """Show `window` in the caller's process. See `fgviewer.show`."""
    if not _embedded_windows:
        atexit.unregister(_close_embedded_windows)
        atexit.register(_close_embedded_windows)
    _embedded_windows.add(window)
    window.closing.connect(lambda: QTimer.singleShot(0, lambda: _embedded_windows.discard(window)))
    window.show()
    if not block and (_enable_ipython_event_loop() or QThread.currentThread().loopLevel() or block is False):
        return window
    _wait_until_closed(window)
    _embedded_windows.discard(window)
    window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    return None


def _enable_ipython_event_loop() -> bool:
    """Let IPython run Qt's event loop between cells. Returns False outside an interactive shell."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return False
    if not str(getattr(shell, "active_eventloop", "")).startswith("qt"):
        try:
            shell.enable_gui("qt")
        except NotImplementedError, RuntimeError:  # no event loop support, or another toolkit has it
            return False
    return True


def _wait_until_closed(window: MainWindow) -> None:
    """Run an event loop until `window` closes. Ctrl+C closes it and raises KeyboardInterrupt."""
    loop = QEventLoop()
    window.closing.connect(loop.quit)
    previous_handler = signal.signal(signal.SIGINT, lambda *_: loop.exit(signal.SIGINT))
    try:
        is_interrupted = loop.exec() == signal.SIGINT
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    window.close()
    if is_interrupted:
        raise KeyboardInterrupt


def _close_embedded_windows() -> None:
    """VTK must release its OpenGL objects before the interpreter destroys the application."""
    for window in list(_embedded_windows):
        window.close()


def _write_outputs_when_idle(window: MainWindow, outputs: Sequence[Output]) -> None:
    idle_poll_count = 0

    def poll() -> None:
        nonlocal idle_poll_count
        if isinstance(dialog := QApplication.activeModalWidget(), QDialog):
            window.errors.append(
                f'the question "{dialog.windowTitle()}" needs an option such as --model or --columns'
            )
            dialog.reject()
        idle_poll_count = idle_poll_count + 1 if window.is_idle() else 0
        if idle_poll_count < MIN_IDLE_POLLS:
            return
        timer.stop()
        try:
            for path, write in outputs:
                try:
                    write(path)
                except (InputError, OSError) as error:
                    window.errors.append(
                        f"{path}: cannot be saved: {getattr(error, 'strerror', None) or error}"
                    )
        finally:
            window.close()

    timer = QTimer(window, interval=IDLE_POLL_MS)
    timer.timeout.connect(poll)
    timer.start()
