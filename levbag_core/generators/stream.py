"""A stream of labeled rows, and the paper's way of drifting from one concept to the next."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Batch = tuple[NDArray[np.float64], NDArray[np.int32]]

# Part of every stream's definition: it decides the order in which random numbers are drawn.
_BATCH_ROWS = 4096


@dataclass(frozen=True, kw_only=True)
class Stream:
    """A repeatable stream. Labels are indices into `classes`."""

    features: dict[str, bool]  # name -> is it categorical?
    classes: list[str]
    length: int
    seed: int
    draw: Callable[[np.random.Generator, NDArray[np.int64]], Batch]  # the rows at these positions

    def batches(self) -> Iterator[Batch]:
        """Yield `(rows, labels)` from the start: the same ones each time."""
        random = np.random.default_rng(self.seed)
        for start in range(0, self.length, _BATCH_ROWS):
            yield self.draw(random, np.arange(start, min(start + _BATCH_ROWS, self.length)))


def has_drifted(
    random: np.random.Generator, positions: NDArray[np.int64], centre: float, width: float
) -> NDArray[np.bool_]:
    """Draw which rows follow the new concept: each with 1 / (1 + exp(-4 (t - centre) / width))."""
    # The same sigmoid, in a form that cannot overflow.
    chance = 0.5 + 0.5 * np.tanh(2.0 * (positions - centre) / width)
    return np.asarray(random.random(len(positions)) < chance)
