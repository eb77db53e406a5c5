"""SIMD: eight float32 values that kernels compute on at once, in one AVX register or two of NEON.

LLVM's own vectoriser needs loops far longer than most rows, and permission to reorder sums. With
this type the vector code is what the source says, on every CPU. A plain number beside `Lanes`
stands for eight copies of itself.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any, Protocol

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from levbag_core.compiled.primitives import as_address, as_float, as_integer, primitive

LANES = 8
StoredLanes = Annotated[NDArray[np.float32], np.dtype((np.float32, LANES))]  # a record's field


class Mask(Protocol):
    """A truth value in each lane. Every comparison with NaN is false."""

    def __and__(self, other: "Mask", /) -> "Mask": ...


class Lanes(Protocol):
    """A SIMD vector: a float32 in each of eight lanes."""

    def __add__(self, other: "Operand", /) -> "Lanes": ...
    def __sub__(self, other: "Operand", /) -> "Lanes": ...
    def __mul__(self, other: "Operand", /) -> "Lanes": ...
    def __truediv__(self, other: "Operand", /) -> "Lanes": ...
    def __radd__(self, other: float, /) -> "Lanes": ...
    def __rsub__(self, other: float, /) -> "Lanes": ...
    def __rmul__(self, other: float, /) -> "Lanes": ...
    def __rtruediv__(self, other: float, /) -> "Lanes": ...
    def __lt__(self, other: "Operand", /) -> Mask: ...
    def __gt__(self, other: "Operand", /) -> Mask: ...


Operand = Lanes | float

_INDEX = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(_INDEX, LANES)
_MANTISSA_BITS = _INTEGERS([23] * LANES)
_ONE_BITS = _INTEGERS([127 << 23] * LANES)


class _VectorType(types.Type):
    """Numba's name for `Lanes` or `Mask`."""


_LANES, _MASK = _VectorType("Lanes"), _VectorType("Mask")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    """Tells Numba which LLVM type holds a `_VectorType`."""

    def __init__(self, manager: Any, kind: Any) -> None:
        stored = _FLOATS if kind == _LANES else ir.VectorType(ir.IntType(1), LANES)
        super().__init__(manager, kind, stored)  # type: ignore[no-untyped-call]


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _VectorType):
        return value
    number = context.cast(builder, value, kind, types.float32)
    return _shuffle(builder, builder.insert_element(_FLOATS(None), number, _INDEX(0)), [0] * LANES)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, _INTEGERS(order))


def _define_operator(function: Any, result: Any, emit: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        return result if isinstance(left, _VectorType) or isinstance(right, _VectorType) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(signature.args, values, strict=True)
        return emit(builder, *(_as_vector(context, builder, *operand) for operand in operands))

    type_callable(function)(lambda _: typer)
    lower_builtin(function, _VectorType, _VectorType)(lower)
    lower_builtin(function, _VectorType, types.Number)(lower)
    lower_builtin(function, types.Number, _VectorType)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # `contract` allows a fused multiply-add, and nothing else.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(relation, a, b)


def _choice(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(relation, a, b), a, b)


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, [value])

    return emit


def _element(builder: Any, base: Any, index: Any) -> Any:
    floats = builder.bitcast(base, ir.FloatType().as_pointer())
    return builder.bitcast(builder.gep(floats, [index]), _FLOATS.as_pointer())


def _emit_load(builder: Any, base: Any, index: Any) -> Any:
    return builder.load(_element(builder, base, index), align=4)


def _emit_store(builder: Any, base: Any, index: Any, value: Any) -> None:
    builder.store(value, _element(builder, base, index), align=4)


def _emit_add_pair(builder: Any, base: Any, index: Any, value: Any) -> None:
    pair = builder.shuffle_vector(value, value, ir.VectorType(_INDEX, 2)([0, 1]))
    address = builder.bitcast(_element(builder, base, index), pair.type.as_pointer())
    builder.store(builder.fadd(builder.load(address, align=4), pair), address, align=4)


def _emit_first_lane(builder: Any, number: Any) -> Any:
    return builder.insert_element(_FLOATS(ir.Undefined), number, _INDEX(0))


def _emit_swap(builder: Any, vector: Any) -> Any:
    return _shuffle(builder, vector, [index ^ LANES // 2 for index in range(LANES)])


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for distance in (4, 2, 1):
            partners = [index ^ distance for index in range(LANES)]
            vector = combine(builder, vector, _shuffle(builder, vector, partners))
        return builder.extract_element(vector, _INDEX(0))

    return emit


def _emit_gather(builder: Any, base: Any, index: Any, offsets: Any) -> Any:
    first = builder.gep(builder.bitcast(base, ir.FloatType().as_pointer()), [index])
    offsets, vector = builder.fptosi(offsets, _INTEGERS), _FLOATS(None)
    for place in map(_INDEX, range(LANES)):
        value = builder.load(builder.gep(first, [builder.extract_element(offsets, place)]))
        vector = builder.insert_element(vector, value, place)
    return vector


def _binary_exponent(builder: Any, value: Any) -> Any:
    return builder.ashr(builder.sub(builder.bitcast(value, _INTEGERS), _ONE_BITS), _MANTISSA_BITS)


def _shift_exponent(builder: Any, value: Any, by: Any) -> Any:
    bits = builder.add(builder.bitcast(value, _INTEGERS), builder.shl(by, _MANTISSA_BITS))
    return builder.bitcast(bits, _FLOATS)


def _emit_exponent(builder: Any, value: Any) -> Any:
    return builder.sitofp(_binary_exponent(builder, value), _FLOATS)


def _emit_mantissa(builder: Any, value: Any) -> Any:
    bits = builder.and_(builder.bitcast(value, _INTEGERS), _INTEGERS([2**23 - 1] * LANES))
    return builder.bitcast(builder.or_(bits, _ONE_BITS), _FLOATS)


def _emit_ldexp(builder: Any, value: Any, power: Any) -> Any:
    return _shift_exponent(builder, value, builder.fptosi(power, _INTEGERS))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _LANES, _arithmetic(_instruction))
    _define_operator(getattr(operator, f"i{_name}"), _LANES, _arithmetic(_instruction))
_define_operator(operator.lt, _MASK, _comparison("<"))
_define_operator(operator.gt, _MASK, _comparison(">"))
_define_operator(operator.and_, _MASK, ir.IRBuilder.and_)

_Unary = Callable[[Operand], Lanes]
_Binary = Callable[[Operand, Operand], Lanes]

# load(floats, index) and store(floats, index, lanes): the eight values from `index` on.
load: Callable[[object, int], Lanes] = primitive(_LANES, _emit_load, as_address, as_integer)
store: Callable[[object, int, Operand], None] = primitive(
    types.none, _emit_store, as_address, as_integer, _as_vector
)
# add_pair(floats, index, lanes): add the first two lanes to the two values from `index` on.
add_pair: Callable[[object, int, Lanes], None] = primitive(
    types.none, _emit_add_pair, as_address, as_integer, _as_vector
)
# gather(floats, index, offsets): in each lane, the value that its whole offset lies after `index`.
gather: Callable[[object, int, Lanes], Lanes] = primitive(
    _LANES, _emit_gather, as_address, as_integer, _as_vector
)
broadcast: _Unary = primitive(_LANES, lambda _, value: value, _as_vector)
# first_lane(number): the number in lane 0, and anything in the rest. Faster than `broadcast`.
first_lane: Callable[[float], Lanes] = primitive(_LANES, _emit_first_lane, as_float)
lane: Callable[[Lanes, int], float] = primitive(
    types.float32, ir.IRBuilder.extract_element, _as_vector, as_integer
)
# swap_halves(lanes): the upper four, then the lower four.
swap_halves: _Unary = primitive(_LANES, _emit_swap, _as_vector)
sum_lanes: Callable[[Lanes], float] = primitive(
    types.float32, _reduction(ir.IRBuilder.fadd), _as_vector
)
maximum_lane: Callable[[Lanes], float] = primitive(
    types.float32, _reduction(_choice(">")), _as_vector
)

equal: Callable[[Operand, Operand], Mask] = primitive(
    _MASK, _comparison("=="), _as_vector, _as_vector
)
is_present: Callable[[Lanes], Mask] = primitive(
    _MASK, lambda builder, value: builder.fcmp_ordered("ord", value, value), _as_vector
)
where: Callable[[Mask, Operand, Operand], Lanes] = primitive(
    _LANES, ir.IRBuilder.select, _as_vector, _as_vector, _as_vector
)
# Where the first operand is NaN, these give the second.
minimum: _Binary = primitive(_LANES, _choice("<"), _as_vector, _as_vector)
maximum: _Binary = primitive(_LANES, _choice(">"), _as_vector, _as_vector)

absolute: _Unary = primitive(_LANES, _llvm_function("fabs"), _as_vector)
sqrt: _Unary = primitive(_LANES, _llvm_function("sqrt"), _as_vector)
rint: _Unary = primitive(_LANES, _llvm_function("rint"), _as_vector)
# A normal, positive x is ldexp(mantissa(x), exponent(x)), with the mantissa in [1, 2).
exponent: _Unary = primitive(_LANES, _emit_exponent, _as_vector)
mantissa: _Unary = primitive(_LANES, _emit_mantissa, _as_vector)
ldexp: _Binary = primitive(_LANES, _emit_ldexp, _as_vector, _as_vector)
