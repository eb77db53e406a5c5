"""How a challenger and the champion did on the same events, and how sure the difference is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.evaluation.loss import log_losses
from levbag_core.learning.predictions import Predictions

_BLOCKS = 10
_STUDENT = 2.262  # the t that leaves 2.5% above it, with _BLOCKS - 1 degrees of freedom
_NORMAL = 1.96
_FEWEST = 100  # pairs, before there is a margin


class Difference(NamedTuple):
    """The challenger's figure minus the champion's."""

    mean: float | None
    margin: float | None  # half the width of a 95% interval


class Comparison:
    """For the latest `window` events that both answered, the differences in accuracy and loss."""

    def __init__(self, window: int, held: NDArray[np.float64] | None = None) -> None:
        self._ring = np.zeros((window, 2))
        self._count = 0
        if held is not None:
            self._append(held)

    def __len__(self) -> int:
        return min(self._count, len(self._ring))

    def add(
        self,
        challenger: Predictions,
        champion: Predictions,
        classes: Sequence[str],
        truths: NDArray[np.int32],
    ) -> None:
        self._append(_figures(challenger, classes, truths) - _figures(champion, classes, truths))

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


def _figures(
    answers: Predictions, classes: Sequence[str], truths: NDArray[np.int32]
) -> NDArray[np.float64]:
    """[rows, 2]: whether it was right, and its log loss. A model with no class has no loss."""
    choices, probabilities = answers.against(classes, truths)
    losses = log_losses(probabilities)
    return np.column_stack([choices == truths, np.where(answers.choices < 0, np.nan, losses)])
