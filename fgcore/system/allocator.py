"""Process-wide settings of glibc's allocator, which the programs make and importing the library does not."""

import ctypes
import platform

LARGE_POINT_COUNT = 2_000_000
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def set_malloc_thresholds() -> None:
    """Reuse freed blocks: mapping each large tensor anew costs as much in page faults as the arithmetic."""
    if _libc is not None:
        _libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


def retain_freed_memory() -> None:
    """Reuse blocks of every size. A training step allocates the same ones again, some above any threshold."""
    if _libc is not None:
        _libc.mallopt(_M_MMAP_MAX, 0)
        _libc.mallopt(_M_TRIM_THRESHOLD, -1)


def limit_malloc_arenas() -> None:
    """Use one arena for all threads, because `malloc_trim` cannot release the top of a per-thread arena."""
    if _libc is not None:
        _libc.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory(point_count: int) -> None:
    """Return free heap pages to the system if `point_count` exceeds `LARGE_POINT_COUNT`."""
    if _libc is not None and point_count > LARGE_POINT_COUNT:
        _libc.malloc_trim(0)
