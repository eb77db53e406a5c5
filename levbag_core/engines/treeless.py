"""The engine of a model whose experts leave out the trees. It only checks and counts the labels."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.arrays import Parts
from levbag_core.compiled.jit import entry_point
from levbag_core.engines.preprocess import ALL_VALID, first_invalid
from levbag_core.engines.shared import RowBatch, SharedState, counters_at
from levbag_core.engines.votes import RUN_LENGTH
from levbag_core.inputs.example import NO_LABEL


class TreelessEngine:
    """An `Engine` with no members. Stacking gives the answers."""

    def run(self, shared: SharedState, batch: RowBatch) -> int:
        return _count_labels(shared, batch)

    def add_class(self, classes: int) -> None:
        pass

    def latest_answers(self) -> NDArray[np.float32]:
        return np.zeros((1, 1, RUN_LENGTH), np.float32)

    def column_gains(self, columns: int) -> NDArray[np.float64]:
        return np.zeros(columns)

    def parts(self) -> Parts:
        yield from ()


@entry_point
def _count_labels(shared: SharedState, batch: RowBatch) -> int:
    invalid = first_invalid(shared, batch)
    for row in range(len(batch.labels) if invalid == ALL_VALID else 0):
        counters_at(shared.counters, 0).learned += batch.labels[row] != NO_LABEL
    return invalid
