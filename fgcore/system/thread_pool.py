"""Running long lists of small jobs, and loops over large arrays, on all cores."""

import math
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

_MIN_CHUNK_SIZE = 2
MAX_CHUNK_SIZE = 16  # enough shapes to amortize Python's overhead, and few enough to stay in cache
MIN_PARALLEL_ROWS = 200_000  # below this, waking the threads costs more than it saves
_GROUP_SIZE = 8
_MAX_ROW_RANGES = 8  # such loops are limited by memory bandwidth

_thread_state = threading.local()


def get_thread_count() -> int:
    """The threads that the caller may use: 1 in a pool thread, else `OMP_NUM_THREADS` or the usable cores."""
    if _is_pool_thread():
        return 1
    core_count, limit = os.process_cpu_count() or 1, os.environ.get("OMP_NUM_THREADS", "")
    return min(max(int(limit), 1), core_count) if limit.isdecimal() else core_count


def map_in_chunks[Result](
    work: Callable[[slice], list[Result]],
    count: int,
    max_chunk_size: int = MAX_CHUNK_SIZE,
    max_thread_count: int = sys.maxsize,
) -> list[Result]:
    """The result of `work(slice(0, count))`, computed in chunks of nearly equal size on a thread pool."""
    thread_count = min(get_thread_count(), max_thread_count)
    round_count = math.ceil(count / (max_chunk_size * thread_count))
    chunk_count = min(round_count * thread_count, count // _MIN_CHUNK_SIZE)
    if chunk_count <= 1:
        return work(slice(0, count))
    chunks = _split_evenly(count, chunk_count)
    results = _get_pool(thread_count).map(work, chunks) if thread_count > 1 else map(work, chunks)
    return [result for chunk_results in results for result in chunk_results]


def map_row_ranges[Result](work: Callable[[slice], Result], row_count: int) -> list[Result]:
    """`work`'s result for each of a few slices that cover `row_count` rows. `work` should release the GIL."""
    if row_count < MIN_PARALLEL_ROWS or (thread_count := get_thread_count()) == 1:
        return [work(slice(0, row_count))]
    return list(
        _get_pool(thread_count).map(work, _split_evenly(row_count, min(thread_count, _MAX_ROW_RANGES)))
    )


def map_kernel[Result](
    kernel: Callable[..., Result], group_kernel: Callable[[Any], list[Result]], jobs: Sequence[tuple]
) -> list[Result]:
    """`kernel(*job)` for each of `jobs`, which must have equal Numba types.

    `group_kernel` does that for a tuple of jobs. Handing the GIL to another thread costs as much as one small
    job, so pool threads only gain if several jobs share a call. Other callers are spared its compilation.
    """
    grouped_count = len(jobs) - len(jobs) % _GROUP_SIZE if _is_pool_thread() else 0
    groups = (tuple(jobs[start : start + _GROUP_SIZE]) for start in range(0, grouped_count, _GROUP_SIZE))
    results = [result for group in groups for result in group_kernel(group)]
    return results + [kernel(*job) for job in jobs[grouped_count:]]


def _is_pool_thread() -> bool:
    return getattr(_thread_state, "is_pool_thread", False)


def _split_evenly(count: int, chunk_count: int) -> list[slice]:
    return [
        slice(count * index // chunk_count, count * (index + 1) // chunk_count)
        for index in range(chunk_count)
    ]


@cache
def _get_pool(thread_count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count, "fgcore", setattr, (_thread_state, "is_pool_thread", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_pool.cache_clear)
