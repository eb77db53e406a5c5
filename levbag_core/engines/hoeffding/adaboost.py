"""Online AdaBoost: each member hands the examples on, heavier where it was wrong about them.

With e for a member's recent weighted error and K classes, alpha = (K - 1) (1 - e) / e. A mistake's
weight grows by alpha ** beta, all weights are scaled to keep their sum, and the member's vote
counts log(alpha). The error is that before learning, so a tree can't vouch for itself.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Bytes
from levbag_core.engines.hoeffding.members import Member, MemberOptions
from levbag_core.engines.preprocess import bounded
from levbag_core.inputs.example import NO_LABEL, example_of
from levbag_core.presets import NegativeWeights

_MEMORY = 1000  # examples
_LEAST_ERROR = 0.01  # so that no single mistake outweighs a member's whole memory
_LEAST_VOTE = 1e-3  # of a member that is no better than chance
_INVERSE = int(NegativeWeights.INVERSE)


@kernel
def boost(
    state: Member,
    options: MemberOptions,
    examples: Bytes,
    answers: NDArray[np.float32],
    classes: int,
) -> None:
    """Turn a member's answers into its votes, and the examples' weights into the next one's."""
    for index in range(len(examples)):
        example, error = example_of(examples, index), _error(state, classes)
        log_alpha = max(math.log(max(classes - 1, 1) * (1.0 - error) / error), 0.0)
        choice = 0
        for label in range(classes):
            answers[label, index] *= log_alpha + _LEAST_VOTE
            choice = label if answers[label, index] > answers[choice, index] else choice
        if example.label == NO_LABEL:
            continue
        is_wrong, weight = choice != example.label, example.weight
        if weight > 0.0:
            state.seen_weight += weight - state.seen_weight / _MEMORY
            state.missed_weight += weight * is_wrong - state.missed_weight / _MEMORY
        growth = math.exp(options.learning_rate * log_alpha)
        factor = growth if is_wrong else 1.0
        if weight < 0.0 and options.negative_weights == _INVERSE:
            factor = 1.0 / factor
        factor /= 1.0 - error + error * growth
        example.weight = bounded(weight * factor)


@inline
def _error(state: Member, classes: int) -> float:
    """A new member is taken to be as good as chance, by the weight of ten examples."""
    chance = 1.0 - 1.0 / max(classes, 2)
    error = (state.missed_weight + 10.0 * chance) / (state.seen_weight + 10.0)
    return min(max(error, _LEAST_ERROR), 1.0)  # Rounding can take huge sums past 1.
