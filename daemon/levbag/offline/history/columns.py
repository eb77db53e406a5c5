"""What a backtest keeps with each event beside its features, among its `aggregate_inputs`."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag.batch.events import EventBatch
from levbag_core.encoding.table import Table

LABEL_TIME = "label time"  # in milliseconds since 1970; NaN if it is not known
LABEL_TIME_FIELD = "\0label time"  # the same while it is among the features; no field has this name
NUMBER = "number"  # the event's place in time order, from 1


def column(batch: EventBatch, name: str) -> NDArray[np.float64]:
    """NaN if the batch has no such column."""
    return batch.inputs_or_blank.matrix([name])[:, 0]


def with_column(batch: EventBatch, name: str, values: ArrayLike) -> EventBatch:
    added = Table.from_columns({name: np.asarray(values, np.float64)})
    return replace(batch, aggregate_inputs=batch.inputs_or_blank.with_numbers(added))


def without_column(batch: EventBatch, name: str) -> EventBatch:
    inputs = batch.aggregate_inputs
    return replace(batch, aggregate_inputs=inputs and inputs.without(name.__eq__))
