"""Categories with any number of values, at a bounded cost in each leaf.

Leaves count the first few values one by one. A category that has more also becomes a number: the
mean class index of the earlier examples with the same value, from one table that all members share.
With two classes that is the value's rate of class 1, the order in which the best split lies.
"""

import math

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import Bytes, move_bytes
from levbag_core.inputs.example import MAX_SLOTS
from levbag_core.inputs.feature import (
    LABEL_MEAN_BYTES,
    NO_COLUMN,
    Columns,
    Feature,
    LabelMean,
    claim_category_column,
    claim_number_column,
    label_mean_at,
)

CODES = 65536
NO_CODE = -math.inf  # in a row, a value that has no code yet. It is left out, but is not missing.
_SMALLEST_TABLE = 16
_TABLE_GROWTH = 4  # Outgrown tables are not reused; at this rate they waste a quarter at most.
_VALUE_MEMORY = 256  # examples over which a value's mean is taken, so that it follows drift
_FEATURE_MEMORY = 4096


@inline
def slot_of(feature: Feature, code: int) -> int:
    return min(code + (0 < feature.missing_slot <= code), MAX_SLOTS - 1)


@inline
def slots_in_use(feature: Feature) -> int:
    return min(feature.codes + (feature.missing_slot > 0), MAX_SLOTS)


@inline
def encode_label_mean(feature: Feature, table: Bytes, code: int) -> float:
    """The value's mean, drawn toward the feature's by one example's worth. NaN for a new value."""
    if code >= feature.table_size:
        return math.nan
    entry = _entry(feature, table, code)
    if entry.count == 0.0:
        return math.nan
    return (entry.count * entry.mean + feature.label_mean) / (entry.count + 1.0)


@inline
def learn_category(feature: Feature, columns: Columns, table: Bytes, code: int, label: int) -> None:
    if code >= feature.codes:
        _admit(feature, columns, table, code)
    feature.count += 1
    feature.label_mean += (label - feature.label_mean) / min(feature.count, _FEATURE_MEMORY)
    if code < feature.table_size:
        entry = _entry(feature, table, code)
        entry.count = min(entry.count + 1.0, _VALUE_MEMORY)
        entry.mean += (label - entry.mean) / entry.count


@inline
def reserve_missing_slot(feature: Feature, columns: Columns, table: Bytes) -> None:
    """The next free slot, or else the last before the shared one, whose value then shares that."""
    feature.missing_slot = min(feature.codes, MAX_SLOTS - 2)
    _admit(feature, columns, table, feature.codes - 1)


@kernel
def _admit(feature: Feature, columns: Columns, table: Bytes, code: int) -> None:
    feature.codes = code + 1
    columns.slots = max(columns.slots, slots_in_use(feature), 2)
    if feature.category_column == NO_COLUMN:
        feature.category_column = claim_category_column(columns)
    if code < max(MAX_SLOTS - (feature.missing_slot > 0), feature.table_size):
        return
    size = _SMALLEST_TABLE
    while size <= code:
        size *= _TABLE_GROWTH
    if (columns.table_used + size) * LABEL_MEAN_BYTES > len(table):
        return  # Out of memory: this value goes without a mean.
    grown = label_mean_at(table, columns.table_used * LABEL_MEAN_BYTES)
    move_bytes(grown, _entry(feature, table, 0), feature.table_size * LABEL_MEAN_BYTES)
    feature.table_start, feature.table_size = columns.table_used, size
    columns.table_used += size
    if feature.number_column == NO_COLUMN:
        feature.number_column = claim_number_column(columns)


@inline
def _entry(feature: Feature, table: Bytes, code: int) -> LabelMean:
    return label_mean_at(table, (feature.table_start + code) * LABEL_MEAN_BYTES)
