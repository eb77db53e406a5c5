"""From a batch's rows to runs of examples, each of which ends at or before a sync point."""

import math

import numpy as np

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Bytes
from levbag_core.engines.shared import SYNC_PERIOD, RowBatch, SharedState, counters_at, policy_at
from levbag_core.inputs.decorrelation import correlations_at, decorrelate
from levbag_core.inputs.example import NO_LABEL, example_of
from levbag_core.inputs.rows import encode_row, learn_row
from levbag_core.presets import NegativeWeights

ALL_VALID = -1
# Leaves sum weights in float32, so they are held to a range that it can carry.
LIGHTEST, _HEAVIEST = 1e-18, 1e18
_REFUSE, _IGNORE = int(NegativeWeights.REFUSE), int(NegativeWeights.IGNORE)


@kernel
def first_invalid(shared: SharedState, batch: RowBatch) -> int:
    """The first row with a bad label or weight, or ALL_VALID."""
    classes = batch.probabilities.shape[1]
    takes_negative = policy_at(shared.policy, 0).negative_weights != _REFUSE
    for row in range(len(batch.rows)):
        label, weight = batch.labels[row], batch.weights[row]
        is_weight = abs(weight) < np.inf and (weight >= 0.0 or takes_negative)
        if label != NO_LABEL and not (0 <= label < classes and is_weight):
            return row
    return ALL_VALID


@inline
def bounded(weight: float) -> float:
    return math.copysign(min(max(abs(weight), LIGHTEST), _HEAVIEST), weight)


@inline
def weight_of(shared: SharedState, batch: RowBatch, row: int) -> float:
    """0 for a row that is not to be learned."""
    weight: float = batch.weights[row]
    is_ignored = weight < 0.0 and policy_at(shared.policy, 0).negative_weights == _IGNORE
    return 0.0 if batch.labels[row] == NO_LABEL or is_ignored else weight


@kernel
def preprocess_run(
    shared: SharedState, batch: RowBatch, start: int, examples: Bytes
) -> tuple[int, bool]:
    """Encode rows from `start` on. Returns the row after them, and whether it is a sync point."""
    counters, policy = counters_at(shared.counters, 0), policy_at(shared.policy, 0)
    end = min(len(batch.rows), start + len(examples))
    for row in range(start, end):
        example, label = example_of(examples, row - start), batch.labels[row]
        encode_row(shared.inputs, batch.rows[row], example)
        example.label = NO_LABEL
        counters.learned += label != NO_LABEL
        weight = weight_of(shared, batch, row)
        if policy.decorrelate:
            decorrelate(correlations_at(shared.correlations, 0), example, weight > 0.0)
        if weight == 0.0:
            continue
        if weight > 0.0:
            learn_row(shared.inputs, batch.rows[row], label, policy.tests_missingness)
        if not example.is_blank:
            # Calibrated probabilities are true, so the costs need only enter the decision.
            cost = 1.0 if policy.calibrate else shared.costs[label]
            example.label, example.weight = label, bounded(weight * cost)
            counters.trained += 1
            if counters.trained % SYNC_PERIOD == 0:
                return row + 1, True
    return end, False
