"""Running readers in a child process, so that a crash in a native library fails only one file.

The process is reused, because importing VTK takes longer than reading a typical file. `multiprocessing`
is unsuitable: it imports the caller's `__main__` again, and its daemonic workers cannot have children.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np

from fgcore.errors import InputError
from fgcore.formats.error_translation import make_corruption_error, translate_reader_errors
from fgcore.shape import Shape


class _ReaderProcess:
    """A child process that starts on the first request, and again after it has exited."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self.stop)

    def send_request(self, module: str, path: Path, arguments: tuple[object, ...]) -> Shape | InputError:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                )
            process = self._process
            assert process.stdin and process.stdout
            try:
                pickle.dump((module, path, arguments), process.stdin)
                process.stdin.flush()
                return pickle.load(process.stdout)
            except EOFError, OSError, pickle.UnpicklingError:
                self.stop()
                return make_corruption_error(path.suffix, f"reader exited with status {process.returncode}")
            except BaseException:  # after an interrupt, the pending response would answer the next request
                self.stop()
                raise

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:
                process.kill()


_readers_by_pid: dict[int, _ReaderProcess] = {}  # a forked process must not use its parent's pipes


def read_in_subprocess(module: str, path: Path, *arguments: object) -> Shape:
    """Return `module.read_shape(path, *arguments)`, evaluated in the reader process."""
    reader = _readers_by_pid.get(os.getpid()) or _readers_by_pid.setdefault(os.getpid(), _ReaderProcess())
    response = reader.send_request(module, path, arguments)
    if isinstance(response, InputError):
        raise response
    return response


def _serve_requests() -> None:
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # library output must not enter the response stream
    requests = os.fdopen(sys.stdin.fileno(), "rb")
    while requests.peek(1):
        module, path, arguments = pickle.load(requests)
        try:
            with translate_reader_errors(path.suffix), np.errstate(all="ignore"):
                pickle.dump(import_module(module).read_shape(path, *arguments), responses)
        except InputError as error:
            pickle.dump(error, responses)
        responses.flush()


if __name__ == "__main__":
    _serve_requests()
