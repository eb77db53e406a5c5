"""How much stacking trusts each expert, learned by Newton's steps on the log loss.

The steps are taken for all experts together, because their answers are much alike. The loss's
curvature sets the size of a step, and fades, so that the weights follow drift.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.primitives import keep_rolled
from levbag_core.compiled.simd import LANES, broadcast, load, sum_lanes

STEP_PERIOD = 4  # labels
_LEAST_CURVATURE = 5.0
_HIGHEST_WEIGHT = 3.0
# After a sudden change, late labels show every expert to have been wrong, and go on doing so when
# the experts have caught up. So together they always keep a say.
_LEAST_TOTAL = 0.5


class Mixture(NamedTuple):
    """The weights, and what is known of the recent loss around them. Each is by expert."""

    weights: NDArray[np.float64]  # none is negative
    slopes: NDArray[np.float64]  # downhill, summed since the last step
    curvature: NDArray[np.float64]  # [experts, experts]: the lower triangle
    scratch: NDArray[np.float64]  # [experts, experts + 1]


def new_mixture(experts: int) -> Mixture:
    """It trusts each expert alike."""
    weights, square = np.full(experts, 1 / experts), np.zeros((experts, experts))
    return Mixture(weights, np.zeros(experts), square, np.zeros((experts, experts + 1)))


@inline
def observe(
    mixture: Mixture,
    lifts: NDArray[np.float32],
    chances: NDArray[np.float32],
    truth: int,
    weight: float,
    kept: float,
) -> None:
    """Add one label's slope and curvature, and keep this share of the curvature so far."""
    means = mixture.scratch[0]
    for one in range(len(lifts)):
        mean = broadcast(0.0)
        for first in range(0, len(chances), LANES):
            keep_rolled()
            mean += load(chances, first) * load(lifts[one], first)
        means[one] = sum_lanes(mean)
        slope = lifts[one, truth] - means[one]
        mixture.slopes[one] += weight * slope
        for other in range(one + 1):
            products = broadcast(0.0)
            for first in range(0, len(chances), LANES):
                keep_rolled()
                ours, theirs = load(lifts[one], first), load(lifts[other], first)
                products += load(chances, first) * (ours - means[one]) * (theirs - means[other])
            # The expected curvature is tiny at a sure mistake. The observed one bounds that step.
            observed = slope * (lifts[other, truth] - means[other])
            curvature = 0.5 * (sum_lanes(products) + observed)
            mixture.curvature[one, other] *= kept
            mixture.curvature[one, other] += abs(weight) * curvature


@kernel
def take_step(mixture: Mixture) -> None:
    """A weight that would fall below 0 becomes 0, and the others take their step without it."""
    experts, system, stopped = len(mixture.weights), mixture.scratch, 0
    while True:
        for one in range(experts):
            for other in range(one + 1):
                is_free = not (stopped >> one | stopped >> other) & 1
                system[one, other] = system[other, one] = is_free * mixture.curvature[one, other]
            system[one, one] += _LEAST_CURVATURE
            system[one, experts] = 0.0 if stopped >> one & 1 else mixture.slopes[one]
        _solve(system)
        falling = 0
        for one in range(experts):
            falling |= int(mixture.weights[one] + system[one, experts] < 0.0) << one
        if falling == 0:
            break
        stopped |= falling
    total = 0.0
    for one in range(experts):
        weight = 0.0 if stopped >> one & 1 else mixture.weights[one] + system[one, experts]
        system[one, experts], mixture.slopes[one] = min(weight, _HIGHEST_WEIGHT), 0.0
        total += system[one, experts]
    for one in range(experts if total > 0.0 else 0):
        mixture.weights[one] = system[one, experts] * max(_LEAST_TOTAL / total, 1.0)


@inline
def _solve(system: NDArray[np.float64]) -> None:
    """Gauss-Jordan elimination, which leaves the solution in the last column."""
    size = len(system)
    for pivot in range(size):
        scale = 1.0 / system[pivot, pivot]
        for column in range(pivot + 1, size + 1):
            system[pivot, column] *= scale
            for other in range(size):
                keep_rolled()
                if other != pivot:
                    system[other, column] -= system[other, pivot] * system[pivot, column]
