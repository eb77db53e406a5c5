"""Online bagging: each member gives each example a random weight.

A distribution is a table of its quantiles, so a draw costs the same for all of them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline
from levbag_core.presets import Recipe, Resampling

_TABLE_BITS = 10


def weight_table(recipe: Recipe) -> NDArray[np.float32]:
    """Equally likely weights, with the recipe's distribution."""
    size = 2**_TABLE_BITS
    if recipe.resampling == Resampling.NONE:
        return np.ones(size, np.float32)
    mean = recipe.poisson_mean
    masses = [math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(256)]
    quantiles = np.searchsorted(np.cumsum(masses), (np.arange(size) + 0.5) / size)
    return np.asarray(quantiles, np.float32)


def random_states(seed: int, members: int) -> NDArray[np.uint64]:
    """An independent random state for each member."""
    return np.asarray(np.random.SeedSequence(seed).generate_state(members, np.uint64), np.uint64)


@inline
def draw_weight(table: NDArray[np.float32], states: NDArray[np.uint64], member: int) -> float:
    """Draw from the table by the top bits of SplitMix64."""
    states[member] += np.uint64(0x9E3779B97F4A7C15)
    bits = states[member]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(table[bits >> np.uint64(64 - _TABLE_BITS)])
