"""Numba compilation with a disk cache whose failures cost only compile time."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
import numba.cpython.hashing  # registers symbols that cached code links to
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys


class _CheckedCacheFile(IndexDataCacheFile):
    """Stores a CRC with each entry: damaged machine code would load without an error and then crash."""

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump(data)
        super().save(key, (key, zlib.crc32(payload), payload))

    def load(self, key: Any) -> Any:
        if (entry := super().load(key)) is None:
            return None
        # Two processes that compile different signatures at once can choose the same data file name.
        stored_key, checksum, payload = entry
        return pickle.loads(payload) if stored_key == key and zlib.crc32(payload) == checksum else None

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # unpickling damaged bytes can raise any type; the next save replaces the index
            return {}


class _TolerantCache(FunctionCache):
    """Treats an unreadable entry as a miss and ignores a failed save."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedCacheFile(
            self.cache_path, f"{self._impl.filename_base}.crc", self._impl.locator.get_source_stamp()
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class would first import Numba's whole compiler library, which takes half a second.
        with suppress(Exception):
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _LinalgImporter(event.Listener):
    """Imports `scipy.linalg` before the first compilation does it in the opposite lock order.

    Numba imports `scipy.linalg.cython_blas`, which locks the submodule and then its package. That deadlocks
    with another thread that is importing the package.
    """

    def on_start(self, _: event.Event) -> None:
        import scipy.linalg  # noqa: F401

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _LinalgImporter())


def compile_kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Return a decorator like `numba.njit(cache=True, nogil=True, **options)` that needs no usable cache."""

    def decorate(function: Function) -> Function:
        # The C wrapper serves only first-class functions, and costs compile time.
        dispatcher: Any = numba.njit(**{"nogil": True, "no_cfunc_wrapper": True, **options})(function)
        with suppress(RuntimeError, OSError):  # no cache directory is writable
            dispatcher._cache = _TolerantCache(function)
        return cast(Function, dispatcher)

    return decorate


def as_kernel_array(array: np.ndarray, dtype: type) -> np.ndarray:
    """`array` or a copy that is contiguous, aligned and writable, so that `dtype` decides its Numba type."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.behaved else array.copy()
