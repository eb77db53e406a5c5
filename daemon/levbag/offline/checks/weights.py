"""Checks the scale of a stream's weights, which trees read as counts of examples."""

import numpy as np
from numpy.typing import NDArray

_LOWEST_MEAN, _HIGHEST_MEAN = 0.2, 50


class WeightCheck:
    """The mean size of the weights. A weight of 0 only leaves its row out, so it doesn't count."""

    def __init__(self) -> None:
        self._sum = 0.0
        self._rows = 0

    def add(self, weights: NDArray[np.float64]) -> None:
        self._sum += float(np.abs(weights).sum())
        self._rows += int(np.count_nonzero(weights))

    def warnings(self) -> list[str]:
        mean = self._sum / self._rows if self._rows else 1
        if _LOWEST_MEAN <= mean <= _HIGHEST_MEAN:
            return []
        harm = "late or never" if mean < 1 else "on too little evidence"
        return [
            f"the mean weight is {mean:.3g}. A weight counts as that many examples, so the trees "
            f"split {harm}: divide the weights by their mean"
        ]
