"""Online bagging: each member gives each example a random weight.

A distribution is a table of its quantiles, so a draw costs the same for all of them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline
from levbag_core.compiled.random import below
from levbag_core.presets import Recipe, Resampling

_TABLE_SIZE = 1024


def weight_table(recipe: Recipe) -> NDArray[np.float32]:
    """Equally likely weights, with the recipe's distribution."""
    uniform, mean = (np.arange(_TABLE_SIZE) + 0.5) / _TABLE_SIZE, recipe.poisson_mean
    masses = [math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(256)]
    poisson = np.searchsorted(np.cumsum(masses), uniform)
    tables = {
        Resampling.NONE: np.ones(_TABLE_SIZE),
        Resampling.POISSON: poisson,
        Resampling.HALF: uniform > 0.5,
        Resampling.SUBAGGING: poisson > 0,
        Resampling.POISSON_PLUS_ONE: poisson + 1,
        Resampling.EXPONENTIAL: -np.log1p(-uniform),
        Resampling.MISTAKES: uniform,  # See `weight_by_mistake`.
    }
    return np.asarray(tables[Resampling(recipe.resampling)], np.float32)


def random_states(seed: int, members: int) -> NDArray[np.uint64]:
    """An independent random state for each member."""
    return np.asarray(np.random.SeedSequence(seed).generate_state(members, np.uint64), np.uint64)


@inline
def draw_weight(table: NDArray[np.float32], bits: np.uint64) -> float:
    return float(table[below(bits, _TABLE_SIZE)])


@inline
def weight_by_mistake(uniform: float, is_right: bool, error_rate: float) -> float:
    """The paper's ME: take every mistake, and the rest with probability e / (1 - e)."""
    return 0.0 if is_right and uniform * (1.0 - error_rate) >= error_rate else 1.0
