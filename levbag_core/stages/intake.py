"""From a batch's rows to runs of examples, each of which ends at or before a meeting."""

import numpy as np

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Bytes
from levbag_core.inputs.example import NO_LABEL, example_of
from levbag_core.inputs.rows import encode_row, learn_row
from levbag_core.stages.shared import MEETING_PERIOD, Batch, Shared, progress_at

ALL_VALID = -1
# Leaves sum weights in float32, so positive ones are held to a range that it can carry.
_LIGHTEST, _HEAVIEST = 1e-18, 1e18


@kernel
def first_invalid(batch: Batch) -> int:
    """The first row with a bad label or weight, or ALL_VALID."""
    classes = batch.probabilities.shape[1]
    for row in range(len(batch.rows)):
        label, weight = batch.labels[row], batch.weights[row]
        if label != NO_LABEL and not (0 <= label < classes and 0.0 <= weight < np.inf):
            return row
    return ALL_VALID


@inline
def bounded(weight: float) -> float:
    return min(max(weight, _LIGHTEST), _HEAVIEST)


@kernel
def prepare_run(shared: Shared, batch: Batch, start: int, examples: Bytes) -> tuple[int, bool]:
    """Encode rows from `start` on. Returns the row after them, and whether a meeting is due."""
    progress = progress_at(shared.progress, 0)
    end = min(len(batch.rows), start + len(examples))
    for row in range(start, end):
        example, label = example_of(examples, row - start), batch.labels[row]
        encode_row(shared.inputs, batch.rows[row], example)
        example.label = NO_LABEL
        progress.learned += label != NO_LABEL
        if label == NO_LABEL or batch.weights[row] == 0.0:
            continue
        learn_row(shared.inputs, batch.rows[row], label)
        if not example.is_blank:
            example.label, example.weight = label, bounded(batch.weights[row] * shared.costs[label])
            progress.taught += 1
            if progress.taught % MEETING_PERIOD == 0:
                return row + 1, True
    return end, False
