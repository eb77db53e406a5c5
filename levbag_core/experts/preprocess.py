"""From a model's rows to an `ExpertBatch`: the values that count, and what is known of the labels.

Labels that come after very different delays are no fair sample of the present. Where cancellations
are known early and stays late, the latest labels of far-off bookings are all cancellations. So the
experts are told how far out of order labels come.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point, inline
from levbag_core.compiled.records import Bytes, CStruct, Float64, Int64, locator
from levbag_core.engines.preprocess import bounded, weight_of
from levbag_core.engines.shared import RowBatch, SharedState
from levbag_core.experts.protocol import ExpertBatch
from levbag_core.inputs.categories import CODES
from levbag_core.inputs.example import NO_LABEL
from levbag_core.inputs.numbers import LARGEST_NUMBER

_HEAVIEST, _LIGHTEST = 100.0, 1e-6  # times the usual weight
AGE_MEMORY = 1000  # labels
_PROMPT = 200.0  # labels. Delays that differ by much less than this leave the order as it was.


class LabelTotals(CStruct):
    """Of the labels with a positive weight."""

    count: Int64
    widened_at: Int64  # the count when the experts last took in new features
    log_weight: Float64  # the recent mean, which one huge weight hardly moves
    age: Float64  # the recent mean
    deviation: Float64  # of the ages from that mean


class Inputs(NamedTuple):
    """What has been learned of the rows and the labels."""

    is_category: NDArray[np.bool_]
    codes: NDArray[np.int32]  # by feature: a category's highest code so far, plus one
    labels: Bytes  # one `LabelTotals`


_totals_at = locator(LabelTotals)


@entry_point
def preprocess(inputs: Inputs, shared: SharedState, batch: RowBatch, out: ExpertBatch) -> None:
    """Fill in the rows, labels, weights and disorder of `out`."""
    totals = _totals_at(inputs.labels, 0)
    for row in range(len(batch.labels)):
        weight = weight_of(shared, batch, row)
        _clean(inputs, batch.rows[row], out.rows[row], weight > 0.0)
        out.disorder[row] = min(2.0 * totals.deviation / (totals.age + _PROMPT), 1.0)
        out.labels[row], out.weights[row] = NO_LABEL, 0.0
        if weight < 0.0:
            out.weights[row] = -_relative(totals, -weight)
        elif weight > 0.0:
            totals.count += 1
            rate = 1.0 / min(totals.count, AGE_MEMORY)
            totals.log_weight += rate * (math.log(bounded(weight)) - totals.log_weight)
            out.labels[row], out.weights[row] = batch.labels[row], _relative(totals, weight)
            totals.age += rate * (batch.ages[row] - totals.age)
            totals.deviation += rate * (abs(batch.ages[row] - totals.age) - totals.deviation)


@inline
def _relative(totals: LabelTotals, weight: float) -> float:
    return min(max(bounded(weight) / math.exp(totals.log_weight), _LIGHTEST), _HEAVIEST)


@inline
def _clean(
    inputs: Inputs, row: NDArray[np.float64], clean: NDArray[np.float64], is_learned: bool
) -> None:
    """As for the trees, a category's new value is missing until after it has been learned."""
    for feature in range(len(clean)):
        value = row[feature]
        if not inputs.is_category[feature]:
            clean[feature] = value if abs(value) < LARGEST_NUMBER else math.nan
        elif 0 <= value < inputs.codes[feature]:
            clean[feature] = value
        else:
            clean[feature] = math.nan
            if is_learned and 0 <= value < CODES:
                inputs.codes[feature] = int(value) + 1
