"""Atomic operations on int64 byte addresses, and a processor yield, for use in compiled code."""

import ctypes
import sys
from typing import Any

import numba  # noqa: F401  # before its submodules: the reverse order can deadlock across threads
from llvmlite import binding, ir
from numba.core import cgutils

from fgcore.network.backends.llvm_intrinsics import define_intrinsic, get_pointer

_INT64 = ir.IntType(64)
_YIELD_SYMBOL = "fgcore_yield_processor"  # linked by name: an address in the code could not be cached

if sys.platform == "win32":
    _yield_function = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_function = ctypes.CDLL(None).sched_yield
binding.add_symbol(_YIELD_SYMBOL, ctypes.cast(_yield_function, ctypes.c_void_p).value)


def _define_update(operation: str) -> Any:
    """An intrinsic `(address, operand)` that returns the previous value."""

    def emit(builder: Any, address: Any, operand: Any) -> Any:
        return builder.atomic_rmw(operation, get_pointer(builder, address, _INT64), operand, "seq_cst")

    return define_intrinsic(2, emit, returns_integer=True)


def _emit_load(builder: Any, address: Any) -> Any:
    return builder.load_atomic(get_pointer(builder, address, _INT64), "seq_cst", align=8)


def _emit_yield(builder: Any) -> None:
    function_type = ir.FunctionType(ir.IntType(32), [])
    builder.call(cgutils.get_or_insert_function(builder.module, function_type, _YIELD_SYMBOL), [])


add_atomically = _define_update("add")
exchange_atomically = _define_update("xchg")
load_atomically = define_intrinsic(1, _emit_load, returns_integer=True)
yield_processor = define_intrinsic(0, _emit_yield)
