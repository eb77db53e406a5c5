"""Checks the scale of a stream's weights, which trees read as counts of examples."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.evaluation.stream_warnings import weight_warnings


class WeightCheck:
    """The mean size of the weights. A weight of 0 only leaves its row out, so it doesn't count."""

    def __init__(self) -> None:
        self._sum = 0.0
        self._rows = 0

    def add(self, weights: NDArray[np.float64]) -> None:
        self._sum += float(np.abs(weights).sum())
        self._rows += int(np.count_nonzero(weights))

    def warnings(self) -> list[str]:
        return weight_warnings(self._sum, self._rows)
