"""The rotating hyperplane: ten numbers in [0, 1), classed by a sum whose weights wander."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.generators.stream import Batch, Draw, Stream, numbered

_LENGTH = 10_000_000
_FEATURES = 10
_NOISE = 0.05
_REVERSAL = 0.1  # the chance, at each row, that a moving weight turns round


def hyperplane(moving: float, speed: float, seed: int = 1) -> Stream:
    """The paper's HYP(moving, speed): so many of the weights change by `speed` at each row."""
    if moving not in range(_FEATURES + 1) or not 0 <= speed <= 1:
        raise ValueError("HYP takes 0 to 10 moving weights and a speed of 0 to 1: HYP(10,0.001)")

    def start(random: np.random.Generator) -> Draw:
        weights = random.random(_FEATURES)
        step = np.where(np.arange(_FEATURES) < moving, speed, 0.0)

        def draw(positions: NDArray[np.int64]) -> Batch:
            shape = (len(positions), _FEATURES)
            steps = step * np.where(random.random(shape) < _REVERSAL, -1, 1).cumprod(axis=0)
            path = weights + steps.cumsum(axis=0)
            weights[:], step[:] = path[-1], steps[-1]
            rows = random.random(shape)
            above = (path * (rows - 0.5)).sum(axis=1) >= 0
            return rows, (above ^ (random.random(len(rows)) < _NOISE)).astype(np.int32)

        return draw

    features, classes = numbered(_FEATURES), ["below", "above"]
    return Stream(features=features, classes=classes, length=_LENGTH, seed=seed, start=start)
