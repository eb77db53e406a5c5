"""What the experts are told of each label: its weight, and how far out of order labels come.

Labels that come after very different delays are no fair sample of the present. Where cancellations
are known early and stays late, the latest labels of far-off bookings are all cancellations.
"""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point
from levbag_core.compiled.records import Bytes, CStruct, Float64, Int64, locator
from levbag_core.engines.preprocess import bounded, weight_of
from levbag_core.engines.shared import RowBatch, SharedState

HEAVIEST, _LIGHTEST = 10.0, 1e-6  # times the mean weight
AGE_MEMORY = 1000  # labels
_PROMPT = 200.0  # labels. Delays that differ by much less than this leave the order as it was.


class LabelTotals(CStruct):
    """Of the labels with a positive weight."""

    count: Int64
    weight: Float64
    age: Float64  # the recent mean
    deviation: Float64  # of the ages from that mean


_totals_at = locator(LabelTotals)


@entry_point
def describe_labels(
    state: Bytes,
    shared: SharedState,
    batch: RowBatch,
    weights: NDArray[np.float32],
    disorder: NDArray[np.float32],
) -> None:
    """Fill in those fields of an `ExpertBatch`. A row that is not to be learned weighs 0."""
    totals = _totals_at(state, 0)
    for row in range(len(weights)):
        disorder[row] = min(2.0 * totals.deviation / (totals.age + _PROMPT), 1.0)
        weight, weights[row] = weight_of(shared, batch, row), 0.0
        if weight > 0.0:
            totals.count += 1
            totals.weight += bounded(weight)
            relative = bounded(weight) * totals.count / totals.weight
            weights[row] = min(max(relative, _LIGHTEST), HEAVIEST)
            rate = 1.0 / min(totals.count, AGE_MEMORY)
            totals.age += rate * (batch.ages[row] - totals.age)
            totals.deviation += rate * (abs(batch.ages[row] - totals.age) - totals.deviation)
