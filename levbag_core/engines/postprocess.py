"""From the trees' votes on a row to its probabilities and its class."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.engines.calibration import calibrate, learn_calibration
from levbag_core.engines.preprocess import LIGHTEST, bounded, weight_of
from levbag_core.engines.shared import (
    NO_CLASS,
    RowBatch,
    SharedState,
    class_of,
    counters_at,
    policy_at,
)

# The prior's vote, against 1 for each member. It decides only when no member has a view.
_PRIOR_VOTE = 1e-9


@kernel
def postprocess_run(
    shared: SharedState, batch: RowBatch, start: int, end: int, votes: NDArray[np.float32]
) -> None:
    """Answer the run's rows from float32[classes, RUN_LENGTH], and learn from each in turn."""
    counters, policy = counters_at(shared.counters, 0), policy_at(shared.policy, 0)
    for row in range(start, end):
        probabilities, label = batch.probabilities[row], batch.labels[row]
        has_votes = _normalise(shared, votes[:, row - start], probabilities)
        is_calibrated = policy.calibrate and has_votes
        if is_calibrated:
            calibrate(shared, probabilities)
        batch.choices[row] = choose(shared, probabilities, is_calibrated or not has_votes)
        if weight_of(shared, batch, row) != 0.0:
            weight = add_class_weight(
                shared, label, bounded(batch.weights[row]), len(probabilities)
            )
            if is_calibrated and counters.total_weight > 0.0:
                learn_calibration(shared, probabilities, label, weight, batch.ages[row])


@inline
def add_class_weight(shared: SharedState, label: int, weight: float, classes: int) -> float:
    """Add a weight to its class's, and return what was added. It can cancel half at most."""
    counters, known = counters_at(shared.counters, 0), class_of(shared.classes, label)
    if weight > 0.0:
        known.weight += weight
        counters.total_weight += weight
        counters.weighed += 1
        return weight
    taken = min(-weight, 0.5 * known.weight) if known.weight > LIGHTEST else 0.0
    known.weight -= taken
    # Summed again: what is left after many subtractions would be mostly their rounding.
    counters.total_weight = 0.0
    for other in range(classes):
        counters.total_weight += class_of(shared.classes, other).weight
    return -taken


@inline
def _normalise(
    shared: SharedState, votes: NDArray[np.float32], probabilities: NDArray[np.float64]
) -> bool:
    """Returns whether there were votes. With no weight yet, the prior is uniform."""
    total_weight, total = counters_at(shared.counters, 0).total_weight, 0.0
    for label in range(len(probabilities)):
        prior = class_of(shared.classes, label).weight / total_weight if total_weight else 1.0
        probabilities[label] = votes[label] + _PRIOR_VOTE * prior
        total += probabilities[label]
    for label in range(len(probabilities)):
        probabilities[label] /= total
    return total > 0.5


@inline
def choose(shared: SharedState, probabilities: NDArray[np.float64], needs_costs: bool) -> int:
    """Costs are either in what the trees learn, or applied here to true probabilities."""
    threshold, positive = policy_at(shared.policy, 0).threshold, NO_CLASS
    if threshold > 0.0 and len(probabilities) > 1:
        positive = _positive_class(shared, len(probabilities))
        if positive != NO_CLASS and probabilities[positive] >= threshold:
            return positive
    choice, best = NO_CLASS, -1.0
    for label in range(len(probabilities)):
        utility = probabilities[label] * (shared.costs[label] if needs_costs else 1.0)
        if utility > best and label != positive:
            choice, best = label, utility
    return choice


@inline
def _positive_class(shared: SharedState, classes: int) -> int:
    policy = policy_at(shared.policy, 0)
    if not policy.favours_rarest:
        return policy.positive
    rarest = 0
    for label in range(1, classes):
        if class_of(shared.classes, label).weight <= class_of(shared.classes, rarest).weight:
            rarest = label
    return rarest
