"""log, exp and the normal distribution on eight lanes at once, to about five digits."""

import math

from levbag_core.compiled.jit import inline
from levbag_core.compiled.lanes import (
    Lanes,
    absolute,
    exponent,
    ldexp,
    mantissa,
    maximum,
    minimum,
    rint,
    where,
)

TINY = 1e-30  # Keeps a divisor or a logarithm's argument a normal float32.
_LN2 = math.log(2.0)


@inline
def log(x: Lanes) -> Lanes:
    """The natural logarithm of a normal, positive x, by the series of 2 atanh((m - 1) / (m + 1))."""
    near_one = mantissa(x)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    square = ratio * ratio
    return exponent(x) * _LN2 + ratio * (
        2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    )


@inline
def x_log_x(x: Lanes) -> Lanes:
    """x log x, which is 0 at 0."""
    return x * log(maximum(x, TINY))


@inline
def exp(x: Lanes) -> Lanes:
    """e to the power of x <= 0. It levels off at e ** -60."""
    bounded = maximum(x, -60.0)
    power = rint(bounded * (1.0 / _LN2))
    rest = bounded - power * _LN2
    tail = 1 / 6 + rest * (1 / 24 + rest * (1 / 120))
    return ldexp(1.0 + rest * (1.0 + rest * (1 / 2 + rest * tail)), power)


@inline
def normal_cdf(z: Lanes) -> Lanes:
    """The standard normal's mass below z (Abramowitz and Stegun, 26.2.19)."""
    x = minimum(absolute(z), 8.0)
    high_terms = 0.0000380036 + x * (0.0000488906 + x * 0.0000053830)
    base = 1.0 + x * (0.0498673470 + x * (0.0211410061 + x * (0.0032776263 + x * high_terms)))
    for _ in range(4):
        base *= base
    tail = 0.5 / base
    return where(z < 0.0, tail, 1.0 - tail)
