"""Threads that share the layers of a single forward pass, so that one shape uses several cores."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from time import perf_counter, thread_time

import numpy as np

from fgcore.network.backends.numba_kernels import IS_OPEN, make_work_queue, serve_work_queue

_MAX_THREAD_COUNT = 4  # one shape's layers are too small to split further
# A caller that was descheduled for this long shows that the cores are busy, and then helpers only add waits.
_MAX_DESCHEDULED_SECONDS = 0.002
_SUSPENSION_SECONDS = 0.25


class _HelperThreads:
    """Each thread sleeps on a lock between forward passes, and spins on `queue` during one."""

    def __init__(self, thread_count: int) -> None:
        self.queue, self.in_use = make_work_queue(thread_count), threading.Lock()
        self.suspended_until = 0.0
        serve_work_queue(self.queue)  # returns at once, having compiled on this thread
        self._wake_signals = [threading.Lock() for _ in range(thread_count - 1)]
        for signal in self._wake_signals:
            threading.Thread(target=self._serve, args=(signal,), name="fgcore-helper", daemon=True).start()

    def wake_threads(self) -> None:
        for signal in self._wake_signals:
            with suppress(RuntimeError):  # the previous signal is still pending
                signal.release()

    def _serve(self, signal: threading.Lock) -> None:
        while signal.acquire():
            serve_work_queue(self.queue)


@cache
def _get_helper_threads(thread_count: int) -> _HelperThreads:
    return _HelperThreads(thread_count)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_helper_threads.cache_clear)


@contextmanager
def open_work_queue(thread_count: int) -> Iterator[np.ndarray]:
    """A work queue for `convolve`, served by up to `thread_count` - 1 helpers if they and cores are free."""
    helpers = _get_helper_threads(min(thread_count, _MAX_THREAD_COUNT)) if thread_count > 1 else None
    start_time, start_cpu_time = perf_counter(), thread_time()
    if helpers is None or start_time < helpers.suspended_until or not helpers.in_use.acquire(blocking=False):
        yield make_work_queue()
        return
    try:
        helpers.queue[IS_OPEN] = True
        helpers.wake_threads()
        yield helpers.queue
    finally:
        helpers.queue[IS_OPEN] = False
        helpers.in_use.release()
        end_time = perf_counter()
        if end_time - start_time - (thread_time() - start_cpu_time) > _MAX_DESCHEDULED_SECONDS:
            helpers.suspended_until = end_time + _SUSPENSION_SECONDS
