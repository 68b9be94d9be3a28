"""Keeps Triton's copy of LLVM apart from the one in Mesa's OpenGL drivers.

Mesa puts its LLVM in the process's global symbol scope. Triton, loaded later, would bind to those symbols and
crash. PyTorch imports Triton for `torch.optim` and `torch.compile`, so a user's model can do so at any time.
"""

import ctypes
import os
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from types import ModuleType

TRITON_LIBRARY = "triton._C.libtriton"


class TritonPreloader:
    """An import hook that loads Triton's library with its own symbols first."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name == TRITON_LIBRARY and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            ctypes.CDLL(spec.origin, mode=os.RTLD_DEEPBIND)


def install_triton_preloader() -> None:
    if hasattr(os, "RTLD_DEEPBIND") and TritonPreloader not in sys.meta_path:
        sys.meta_path.insert(0, TritonPreloader)
