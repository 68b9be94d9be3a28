"""A bounded store of arrays on disk. Any failure of the store is a cache miss, never an error."""

import hashlib
import os
import sqlite3
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import safetensors.numpy

Arrays = dict[str, np.ndarray]
SIZE_LIMIT = 1 << 30


@cache
def compute_pipeline_hash() -> str:
    """A hash of this package's source and of its numerical libraries' versions."""
    digest = hashlib.sha256(repr([version(name) for name in ("numpy", "torch")]).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def make_cache_key(*parts: object) -> bytes:
    """The key for a value that depends on these parts, by their `repr`, and on the pipeline."""
    return hashlib.sha256(ascii((compute_pipeline_hash(), parts)).encode()).digest()


def get_cache_directory() -> Path:
    return Path(os.environ.get("FGVIEWER_CACHE_DIR") or platformdirs.user_cache_dir("fgviewer", False))


class DiskCache:
    """Safe to share between threads and processes. Past `limit` bytes the oldest entries are evicted."""

    def __init__(self, enabled: bool = True, limit: int = SIZE_LIMIT) -> None:
        self.path = get_cache_directory() / "results-1.sqlite"
        self.enabled = enabled
        self._limit = limit
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    def get(self, key: bytes) -> Arrays | None:
        for value, checksum in self._execute("SELECT value, checksum FROM entries WHERE key = ?", key):
            if isinstance(value, bytes) and zlib.crc32(key + value) == checksum:
                return safetensors.numpy.load(value)
        return None

    def put(self, key: bytes, arrays: Arrays) -> None:
        if not self.enabled:
            return
        value = safetensors.numpy.save({name: np.asarray(a, order="C") for name, a in arrays.items()})
        if len(value) > self._limit // 8:
            return
        self._execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", key, value, zlib.crc32(key + value))
        if self._get_used_bytes() > self._limit:
            self._execute(
                "DELETE FROM entries WHERE rowid IN "
                "(SELECT rowid FROM entries ORDER BY rowid LIMIT (SELECT count(*) / 4 + 1 FROM entries))"
            )

    def get_or_compute(self, key: bytes, compute: Callable[[], Arrays]) -> Arrays:
        if (arrays := self.get(key)) is None:
            self.put(key, arrays := compute())
        return arrays

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _get_used_bytes(self) -> int:
        rows = self._execute(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return rows[0][0] if rows else 0

    def _execute(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            if not self.enabled:
                return []
            try:
                return (self._connection or self._connect()).execute(statement, values).fetchall()
            except sqlite3.OperationalError, OSError:  # read-only, full or locked: work without it
                self.close()
                self.enabled = False
            except sqlite3.DatabaseError:  # corrupt: delete it
                self.close()
                for suffix in ("", "-wal", "-shm"):
                    with suppress(OSError):
                        Path(f"{self.path}{suffix}").unlink()
            return []

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._connection = sqlite3.connect(
            self.path, timeout=2, isolation_level=None, check_same_thread=False
        )
        # No fsync is needed: an entry that a crash left incomplete fails its checksum.
        self._connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, value BLOB, checksum INTEGER)"
        )
        return self._connection
