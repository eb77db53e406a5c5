"""A stream of labeled rows, and the paper's way of drifting from one concept to the next."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Batch = tuple[NDArray[np.float64], NDArray[np.int32]]
Draw = Callable[[NDArray[np.int64]], Batch]  # the rows at the next positions, which it is given

# Part of every stream's definition: it decides the order in which random numbers are drawn.
_BATCH_ROWS = 4096


@dataclass(frozen=True, kw_only=True)
class Stream:
    """A repeatable stream. Labels are indices into `classes`, and categories are 0 or 1."""

    features: dict[str, bool]  # name -> is it categorical?
    classes: list[str]
    length: int
    seed: int
    start: Callable[[np.random.Generator], Draw]  # sets up the concept, for one pass

    def batches(self) -> Iterator[Batch]:
        """Yield `(rows, labels)` from the start: the same ones each time."""
        draw = self.start(np.random.default_rng(self.seed))
        for first in range(0, self.length, _BATCH_ROWS):
            yield draw(np.arange(first, min(first + _BATCH_ROWS, self.length)))


def numbered(count: int, categorical: bool = False) -> dict[str, bool]:
    return {f"f{number}": categorical for number in range(1, count + 1)}


def has_drifted(
    random: np.random.Generator, positions: NDArray[np.int64], centre: float, width: float
) -> NDArray[np.bool_]:
    """Draw which rows follow the new concept: each with 1 / (1 + exp(-4 (t - centre) / width))."""
    # The same sigmoid, in a form that cannot overflow.
    chance = 0.5 + 0.5 * np.tanh(2.0 * (positions - centre) / width)
    return np.asarray(random.random(len(positions)) < chance)


def concepts_at(
    random: np.random.Generator, positions: NDArray[np.int64], length: int, width: float
) -> NDArray[np.int64]:
    """Draw each row's concept, of four that take equal turns with drifts `width` rows long."""
    concepts = np.zeros(len(positions), np.int64)
    for concept in (1, 2, 3):
        concepts[has_drifted(random, positions, concept * length / 4, width)] = concept
    return concepts
