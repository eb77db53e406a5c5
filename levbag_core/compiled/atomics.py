"""Counters that threads share, in an array of int64. Each operation orders all memory."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from levbag_core.compiled.primitives import as_address, as_integer, primitive

_WORD = ir.IntType(64)


def _word(builder: Any, base: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(base, _WORD.as_pointer()), [index])


def _emit_read(builder: Any, base: Any, index: Any) -> Any:
    return builder.load_atomic(_word(builder, base, index), "seq_cst", 8)


def _update(operation: str) -> Callable[[object, int, int], int]:
    def emit(builder: Any, base: Any, index: Any, value: Any) -> Any:
        return builder.atomic_rmw(operation, _word(builder, base, index), value, "seq_cst")

    return primitive(types.int64, emit, as_address, as_integer, as_integer)  # type: ignore[no-any-return]


def _emit_yield(builder: Any) -> None:
    kind = ir.FunctionType(ir.IntType(32), [])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "sched_yield"), [])


# read(counters, index)
read: Callable[[object, int], int] = primitive(types.int64, _emit_read, as_address, as_integer)
# add(counters, index, value) and raise_to(counters, index, value) return what was there before.
add = _update("add")
raise_to = _update("max")
# yield_core(): let another thread have this core, if one is waiting for it.
yield_core: Callable[[], None] = primitive(types.none, _emit_yield)
