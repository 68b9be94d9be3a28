"""Tracking the files that a Python model was built from, so that a change to any of them is detected."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

FileState = tuple[int, int, int] | None

_LIBRARY_DIRECTORY_NAMES = {"site-packages", "dist-packages", "__pycache__"}
_opened_paths: ContextVar[set[Path] | None] = ContextVar("opened_paths", default=None)
# By model file: the state of each dependency when it was first recorded.
_initial_states: dict[Path, dict[Path, FileState]] = {}


def get_file_state(path: Path) -> FileState:
    """Modification time, size and inode; None for a missing file."""
    try:
        status = path.stat()
    except OSError, ValueError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def is_user_file(path: Path) -> bool:
    """Whether `path` is outside Python's installation, the installed libraries and fgcore."""
    if str(path).startswith("<") or _LIBRARY_DIRECTORY_NAMES & set(path.parts):  # such as <frozen runpy>
        return False
    excluded = (Path(os.__file__).parent, Path(__file__).parents[1], "/proc", "/sys", "/dev")
    return not any(path.is_relative_to(directory) for directory in excluded)


@contextmanager
def record_opened_files(paths: set[Path]) -> Iterator[None]:
    """Add to `paths` every file that this thread opens for reading through Python."""
    _install_audit_hook()
    token = _opened_paths.set(paths)
    try:
        yield
    finally:
        _opened_paths.reset(token)


def register_dependencies(model_file: Path, paths: Iterable[Path]) -> None:
    states = {path: get_file_state(path) for path in paths}
    _initial_states[model_file] = states | _initial_states.get(model_file, {})


def list_changed_dependencies(model_file: Path) -> list[tuple[str, FileState]]:
    """The path and present state of each dependency that has changed since it was first registered."""
    return [
        (str(path), state)
        for path, initial_state in _initial_states.get(model_file, {}).items()
        if (state := get_file_state(path)) != initial_state
    ]


@cache
def _install_audit_hook() -> None:
    def record_open(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (paths := _opened_paths.get()) is not None:
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                paths.add(Path(os.fsdecode(path)).absolute())

    sys.addaudithook(record_open)
