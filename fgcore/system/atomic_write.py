"""Writes that leave either the old file or the whole new one."""

import os
import platform
import re
import secrets
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MAX_TEMPORARY_AGE_SECONDS = 24 * 3600  # for a file whose process cannot be looked up
_LARGE_DIRECTORY_ENTRIES = 1000
_HOST_ID = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
_TEMPORARY_NAME = re.compile(r"\.(?:(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-)?[0-9a-f]{12}\.partial(\.[^.]*)?")
_large_directories: set[Path] = set()  # listed once per process, or n saves would cost O(n²)


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `target`, which replaces `target` if the block succeeds.

    Temporary files that killed processes left in the same directory are deleted first.
    """
    _remove_abandoned_files(target.parent)
    name = f".{_HOST_ID}-{os.getpid()}-{secrets.token_hex(6)}.partial{target.suffix}"
    temporary_path = target.with_name(name)
    try:
        yield temporary_path
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


def _remove_abandoned_files(directory: Path) -> None:
    if directory in _large_directories:
        return
    try:
        names = os.listdir(directory)  # noqa: PTH208  # 5 times faster than Path.iterdir
    except OSError:  # the write that follows reports the cause
        return
    if len(names) > _LARGE_DIRECTORY_ENTRIES:
        _large_directories.add(directory)
    for match in filter(None, map(_TEMPORARY_NAME.fullmatch, names)):
        path = directory / match.string
        with suppress(OSError):
            is_expired = time.time() - path.stat().st_mtime > MAX_TEMPORARY_AGE_SECONDS
            if is_expired or (match["host"] == _HOST_ID and _has_exited(int(match["pid"]))):
                path.unlink()


def _has_exited(pid: int) -> bool:
    if os.name != "posix":  # on Windows, os.kill(pid, 0) sends Ctrl+C
        return False
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False
