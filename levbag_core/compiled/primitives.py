"""Operations that kernels call like functions, and that become a few LLVM instructions."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

BYTE_POINTER = ir.IntType(8).as_pointer()


def primitive(result: Any, emit: Callable[..., Any], *converters: Callable[..., Any]) -> Any:
    """Define an operation of the Numba type `result`.

    `emit(builder, *arguments)` writes its instructions. Each argument first passes through its
    converter, such as `as_address` or `as_integer`.
    """

    def operation(*_: object) -> None:
        raise TypeError("only compiled code can call a primitive")

    typers: dict[int, Callable[..., Any]] = {
        0: lambda: result,
        1: lambda a: result,
        2: lambda a, b: result,
        3: lambda a, b, c: result,
    }
    type_callable(operation)(lambda _: typers[len(converters)])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = zip(converters, signature.args, values, strict=True)
        emitted = emit(builder, *(to(context, builder, kind, one) for to, kind, one in arguments))
        return context.get_dummy_value() if result is types.none else emitted

    lower_builtin(operation, types.VarArg(types.Any))(lower)
    return operation


def as_address(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The first byte of an array, a record or a pointer."""
    if isinstance(kind, types.Array):
        value = context.make_array(kind)(context, builder, value).data
    return builder.bitcast(value, BYTE_POINTER)


def as_integer(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Any integer, as 64 bits."""
    return context.cast(builder, value, kind, types.int64)


def as_float(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return context.cast(builder, value, kind, types.float32)


def _emit_lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(1))


def _emit_compare(builder: Any, left: Any, right: Any) -> Any:
    index, pair = ir.IntType(32), ir.VectorType(ir.FloatType(), 2)(None)
    pair = builder.insert_element(builder.insert_element(pair, left, index(0)), right, index(1))
    swapped = builder.shuffle_vector(pair, pair, ir.VectorType(index, 2)([1, 0]))
    bits = builder.bitcast(builder.fcmp_ordered("<=", pair, swapped), ir.IntType(2))
    return builder.zext(bits, ir.IntType(64))


def _emit_nothing(builder: Any) -> None:
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)


# Call this in a loop of a few turns. LLVM unrolls no loop with assembly in it, even none, and the
# set-up of an unrolled loop would cost more than such a loop does.
keep_rolled: Callable[[], None] = primitive(types.none, _emit_nothing)
# lowest_bit(bits): the position of the lowest bit that is set. There must be one.
lowest_bit: Callable[[int], int] = primitive(types.int64, _emit_lowest_bit, as_integer)
# compare(left, right): which of these four holds of two float32 values, without a branch.
UNORDERED, BELOW, ABOVE, EQUAL = range(4)
compare: Callable[[float, float], int] = primitive(types.int64, _emit_compare, as_float, as_float)
