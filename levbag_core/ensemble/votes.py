"""From the members' scores to the ensemble's probabilities, for eight examples at a time.

Scores and votes are float32[classes, RUN_LENGTH]. A score is a log probability but for a constant,
or -inf for a class that the member's leaf has not met.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import TINY, exp
from levbag_core.compiled.jit import inline
from levbag_core.compiled.lanes import LANES, broadcast, load, maximum, store, where
from levbag_core.compiled.primitives import keep_rolled

RUN_LENGTH = 64  # the most examples in a run, counting those that are only predicted
# The prior's vote, against 1 for each member. It decides only when no member has a view.
_PRIOR_VOTE = 1e-9


@inline
def clear(table: NDArray[np.float32], examples: int, value: float) -> None:
    for label in range(len(table)):
        for first in range(0, examples, LANES):
            store(table, label * RUN_LENGTH + first, value)


@inline
def add_votes(votes: NDArray[np.float32], scores: NDArray[np.float32], examples: int) -> None:
    """Add the softmax of a member's scores, and put the scores back to -inf."""
    end = len(votes) * RUN_LENGTH
    for first in range(0, examples, LANES):
        best, total = broadcast(-math.inf), broadcast(TINY)
        for at in range(first, end, RUN_LENGTH):
            keep_rolled()
            best = maximum(load(scores, at), best)
        for at in range(first, end, RUN_LENGTH):
            keep_rolled()
            score = load(scores, at)
            share = where(score > -math.inf, exp(score - best), 0.0)
            store(scores, at, share)
            total += share
        scale = 1.0 / total
        for at in range(first, end, RUN_LENGTH):
            keep_rolled()
            store(votes, at, load(votes, at) + scale * load(scores, at))
            store(scores, at, -math.inf)


@inline
def start_with_prior(
    probabilities: NDArray[np.float64], class_weights: NDArray[np.float64], total: float
) -> None:
    """Begin one example's probabilities. With no weight yet the prior is uniform."""
    for label in range(len(probabilities)):
        probabilities[label] = _PRIOR_VOTE * (class_weights[label] / total if total > 0.0 else 1.0)


@inline
def finish_with_votes(probabilities: NDArray[np.float64], votes: NDArray[np.float32]) -> None:
    """Add the votes to a run's probabilities, float64[examples, classes], and normalise them."""
    for index in range(len(probabilities)):
        total = 0.0
        for label in range(len(votes)):
            probabilities[index, label] += votes[label, index]
            total += probabilities[index, label]
        for label in range(len(votes)):
            probabilities[index, label] /= total
