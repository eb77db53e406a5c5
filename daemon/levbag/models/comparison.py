"""How a challenger and the champion did on the same events, and how sure the difference is."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag.batch.event import Served
from levbag_core.encoding.values import class_key
from levbag_core.evaluation.loss import SMALLEST_PROBABILITY

_BLOCKS = 10
_STUDENT = 2.262  # the t that leaves 2.5% above it, with _BLOCKS - 1 degrees of freedom
_NORMAL = 1.96
_FEWEST = 100  # pairs, before there is a margin


class Difference(NamedTuple):
    """The challenger's figure minus the champion's."""

    mean: float | None
    margin: float | None  # half the width of a 95% interval


class Pairs:
    """The latest `window` pairs, each as its differences in being right and in log loss."""

    def __init__(self, window: int, held: NDArray[np.float64] | None = None) -> None:
        self._ring = np.zeros((window, 2))
        self._count = 0
        if held is not None:
            self._append(held)

    def __len__(self) -> int:
        return min(self._count, len(self._ring))

    def add(self, pairs: list[tuple[Served, Served, str]]) -> None:
        """Each is the challenger's answer, the champion's and the label."""
        if not pairs:
            return
        both = np.array([_outcome(own, label) + _outcome(its, label) for own, its, label in pairs])
        self._append(both[:, :2] - both[:, 2:])

    def held(self) -> NDArray[np.float64]:
        """A copy, oldest first."""
        return self._ring[np.arange(self._count - len(self), self._count) % len(self._ring)]

    def differences(self) -> dict[str, Difference]:
        right, loss = self.held().T
        return {"accuracy": difference(right), "log_loss": difference(loss[~np.isnan(loss)])}

    def _append(self, rows: NDArray[np.float64]) -> None:
        self._count += len(rows)
        rows = rows[-len(self._ring) :]
        self._ring[np.arange(self._count - len(rows), self._count) % len(self._ring)] = rows


def difference(values: NDArray[np.float64]) -> Difference:
    """A stream's errors come in runs, so the spread is that of the means of consecutive blocks.

    It is never taken to be less than that of independent events.
    """
    count = len(values)
    if count < _FEWEST:
        return Difference(float(values.mean()) if count else None, None)
    edges = np.arange(_BLOCKS + 1) * count // _BLOCKS
    means = np.add.reduceat(values, edges[:-1]) / np.diff(edges)
    by_blocks = _STUDENT * means.std(ddof=1) / math.sqrt(_BLOCKS)
    independent = _NORMAL * values.std(ddof=1) / math.sqrt(count)
    return Difference(float(values.mean()), float(max(by_blocks, independent)))


def spelling(served: Served, label: str) -> str:
    """The answer's name for a class. Two models may have met it in different spellings."""
    if label in served.probabilities:
        return label
    key = class_key(label)
    return next((name for name in served.probabilities if class_key(name) == key), label)


def _outcome(served: Served, label: str) -> tuple[float, float]:
    if served.prediction is None:  # It had learned no label, and gave no probability to judge.
        return 0.0, math.nan
    shares, label = served.probabilities, spelling(served, label)
    return served.prediction == label, -math.log(max(shares.get(label, 0), SMALLEST_PROBABILITY))
