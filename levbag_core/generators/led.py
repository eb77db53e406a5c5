"""LED: the digit on a noisy seven-segment display, among 17 bits that mean nothing."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.generators.stream import Batch, Draw, Stream, concepts_at, numbered

_LENGTH = 1_000_000
_FEATURES = 24
_NOISE = 0.1
_SEGMENTS = "abcdefg"  # clockwise from the top, and then the middle
_DIGITS = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]
_IS_LIT = np.array([[segment in digit for segment in _SEGMENTS] for digit in _DIGITS])
_SWAPS = (0, 3, 5, 7)  # in each concept, how many segments have changed places with noise


def led(width: float, seed: int = 1) -> Stream:
    """The paper's LED(width): four concepts, joined by drifts `width` rows long.

    In the first, the segments are the first seven features.
    """
    if width <= 0:
        raise ValueError("LED's width of drift must be above 0, as in LED(50000)")

    def start(random: np.random.Generator) -> Draw:
        orders = np.tile(np.arange(_FEATURES), (len(_SWAPS), 1))
        for order, swaps in zip(orders, _SWAPS, strict=True):
            segments = random.permutation(len(_SEGMENTS))[:swaps]
            noise = len(_SEGMENTS) + random.permutation(_FEATURES - len(_SEGMENTS))[:swaps]
            order[segments], order[noise] = noise, segments

        def draw(positions: NDArray[np.int64]) -> Batch:
            digits = random.integers(len(_DIGITS), size=len(positions), dtype=np.int32)
            bits = random.random((len(positions), _FEATURES)) < 0.5
            faults = random.random((len(positions), len(_SEGMENTS))) < _NOISE
            bits[:, : len(_SEGMENTS)] = _IS_LIT[digits] ^ faults
            order = orders[concepts_at(random, positions, _LENGTH, width)]
            return np.take_along_axis(bits, order, axis=1).astype(np.float64), digits

        return draw

    features, classes = numbered(_FEATURES, categorical=True), [str(n) for n in range(len(_DIGITS))]
    return Stream(features=features, classes=classes, length=_LENGTH, seed=seed, start=start)
