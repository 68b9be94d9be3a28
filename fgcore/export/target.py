"""Validating and creating output files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fgcore.errors import InputError
from fgcore.system.atomic_write import atomic_path


def check_target(path: str | Path, suffixes: Sequence[str] = (), overwrite: bool = False) -> Path:
    """Return `path`, or raise InputError if it cannot or must not be written. Call it before long work."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: expected a file name, found a directory")
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in one of {' '.join(suffixes)}")
    if not path.parent.is_dir():
        raise InputError(f"{path}: its directory does not exist")
    if not overwrite and (path.exists() or path.is_symlink()):
        raise InputError(f"{path}: the file already exists and was not replaced; see --overwrite")
    return path


@contextmanager
def create_output_file(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block succeeds."""
    with translate_write_errors(path), atomic_path(check_target(path, overwrite=overwrite)) as temporary_path:
        yield temporary_path
        check_target(path, overwrite=overwrite)  # it may have appeared during a long write


@contextmanager
def translate_write_errors(path: str | Path) -> Iterator[None]:
    """Translate OSError to an InputError that names `path` rather than its temporary file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: it could not be written: {error.strerror or error}") from error
