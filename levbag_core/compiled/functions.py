"""log, exp and the normal distribution on eight lanes at once, to about five digits."""

import math

from levbag_core.compiled.jit import inline
from levbag_core.compiled.simd import (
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
LN2 = math.log(2.0)


@inline
def log(x: Lanes) -> Lanes:
    """The logarithm of a normal, positive x, within 1e-6.

    It is the chord between two powers of two, plus a least-squares fit of the bulge above it.
    """
    rest = mantissa(x) - 1.0
    high_terms = -0.08894276 + rest * (0.04299278 + rest * -0.01023082)
    bulge = 0.30682611 + rest * (-0.19251945 + rest * (0.13500341 + rest * high_terms))
    return exponent(x) * LN2 + rest * (LN2 + (1.0 - rest) * bulge)


@inline
def rough_log(x: Lanes) -> Lanes:
    """The same within about 1e-4, with half the delay."""
    rest = mantissa(x) - 1.0
    bulge = 0.303649 + rest * (-0.164063 + rest * 0.055665)
    return (exponent(x) + rest) * LN2 + (rest - rest * rest) * bulge


@inline
def x_log_x(x: Lanes) -> Lanes:
    """x log x, which is 0 at 0."""
    return x * log(maximum(x, TINY))


@inline
def exp(x: Lanes) -> Lanes:
    """e to the power of x <= 0. It levels off at e ** -60."""
    bounded = maximum(x, -60.0)
    power = rint(bounded * (1.0 / LN2))
    rest = bounded - power * LN2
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
