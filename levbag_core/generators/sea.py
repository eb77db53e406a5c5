"""SEA concepts: three numbers in [0, 10), of which the sum of the first two decides the class."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from levbag_core.generators.stream import Batch, Stream, concepts_at, numbered

_LENGTH = 1_000_000
_THRESHOLDS = np.array([9.0, 8.0, 7.0, 9.5])
_NOISE = 0.1
# The paper's drifts relabel at most a fifth of the rows. These relabel about half or more.
_CYCLE_THRESHOLDS = np.array([7.0, 13.0, 6.0, 14.0, 7.5, 13.5])

_Thresholds = Callable[[np.random.Generator, NDArray[np.int64]], NDArray[np.float64]]


def sea(width: float, seed: int = 1) -> Stream:
    """The paper's SEA(width): four concepts of equal length, joined by drifts `width` rows long."""
    if width <= 0:
        raise ValueError("SEA's width of drift must be above 0, as in SEA(50)")

    def thresholds(random: np.random.Generator, at: NDArray[np.int64]) -> NDArray[np.float64]:
        return _THRESHOLDS[concepts_at(random, at, _LENGTH, width)]

    return _stream(thresholds, _LENGTH, seed)


def sea_cycle(period: int, seed: int = 1) -> Stream:
    """SEA without end, with a strong, abrupt drift every `period` rows."""
    if period < 1:
        raise ValueError(f"the period of drift must be 1 row or more, not {period}")

    def thresholds(_: np.random.Generator, at: NDArray[np.int64]) -> NDArray[np.float64]:
        return _CYCLE_THRESHOLDS[at // period % len(_CYCLE_THRESHOLDS)]

    return _stream(thresholds, 2**62, seed)


def _stream(thresholds: _Thresholds, length: int, seed: int) -> Stream:
    def draw(random: np.random.Generator, positions: NDArray[np.int64]) -> Batch:
        rows = 10.0 * random.random((len(positions), 3))
        above = rows[:, 0] + rows[:, 1] > thresholds(random, positions)
        flipped = random.random(len(positions)) < _NOISE
        return rows, (above ^ flipped).astype(np.int32)

    return Stream(
        features=numbered(3),
        classes=["low", "high"],
        length=length,
        seed=seed,
        start=lambda random: partial(draw, random),
    )
