"""Records of fixed-width fields, declared once for NumPy, Numba and the type checker.

In compiled code a record is a bare pointer, so it is free to pass. Nothing here checks bounds.
"""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Protocol, TypeVar, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from levbag_core.compiled.primitives import BYTE_POINTER, as_address, as_integer, primitive

Flag = Annotated[bool, np.bool_]
Int8 = Annotated[int, np.int8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]
Int64 = Annotated[int, np.int64]
UInt64 = Annotated[np.uint64, np.uint64]
Float32 = Annotated[float, np.float32]
Float64 = Annotated[float, np.float64]

Bytes = NDArray[np.uint8]


class CStruct:
    """The base of records that are laid out in memory as C structs.

    Subclasses list their fields as annotations. They describe memory and have no instances.
    """

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        fields = [(name, hints[name].__metadata__[0]) for name in cls.__annotations__]
        cls.dtype = np.dtype(fields, align=True)


class Floats(Protocol):
    """A pointer to float32 values."""

    def __getitem__(self, index: int, /) -> float: ...
    def __setitem__(self, index: int, value: float, /) -> None: ...


_Struct = TypeVar("_Struct", bound=CStruct)


def locator(record: type[_Struct]) -> Callable[[object, int], _Struct]:
    """Make the primitive `(base, offset) -> record` for the one `offset` bytes after `base`."""
    pointee = ir.ArrayType(ir.IntType(8), record.dtype.itemsize)
    return _locator(numba.from_dtype(record.dtype), pointee)  # type: ignore[no-any-return]


def _locator(result: Any, pointee: Any) -> Any:
    def emit(builder: Any, base: Any, offset: Any) -> Any:
        return builder.bitcast(builder.gep(base, [offset]), pointee.as_pointer())

    return primitive(result, emit, as_address, as_integer)


def _emit_move(builder: Any, target: Any, source: Any, size: Any) -> None:
    move = builder.module.declare_intrinsic("llvm.memmove", [BYTE_POINTER, BYTE_POINTER, size.type])
    builder.call(move, [target, source, size, ir.IntType(1)(0)])


def _emit_clear(builder: Any, target: Any, size: Any) -> None:
    fill = builder.module.declare_intrinsic("llvm.memset", [BYTE_POINTER, size.type])
    builder.call(fill, [target, ir.IntType(8)(0), size, ir.IntType(1)(0)])


def _emit_prefetch(builder: Any, address: Any) -> None:
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [BYTE_POINTER, word, word, word])
    fetch = builder.module.declare_intrinsic("llvm.prefetch", [BYTE_POINTER], kind)
    builder.call(fetch, [address, word(0), word(3), word(1)])  # to read, to keep, as data


# floats_at(base, offset): the float32 values that start `offset` bytes after `base`.
floats_at: Callable[[object, int], Floats] = _locator(types.CPointer(types.float32), ir.FloatType())
# move_bytes(target, source, size): the two may overlap.
move_bytes: Callable[[object, object, int], None] = primitive(
    types.none, _emit_move, as_address, as_address, as_integer
)
# prefetch(address): start to bring its cache line in.
prefetch: Callable[[object], None] = primitive(types.none, _emit_prefetch, as_address)
# clear_bytes(target, size): padding too, so that equal models have equal bytes.
clear_bytes: Callable[[object, int], None] = primitive(
    types.none, _emit_clear, as_address, as_integer
)
