"""The kernel: each event reads its keys' sums and then adds to them, and each label adds to them.

What happened `age` ago weighs exp(-age / span), so at a steady rate a count equals that of a
window as long as the span. A key's sums are kept as they were at one time, and fade when it is
next used. `Layout.sums_of` and `Definition.features` give the order of the columns.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.aggregates.clock import Clock, is_plausible, label_time, tick
from levbag_core.aggregates.keys import HASH_BITS, KeyTable, find, use
from levbag_core.aggregates.layout import Shapes
from levbag_core.compiled.jit import entry_point, inline

EVENT, READ_ONLY = -1, -2  # in `Rows.actions`, where a label is its class's number

Floats = NDArray[np.float64]


class Rows(NamedTuple):
    """Events and labels, in their order. NaN is missing."""

    actions: NDArray[np.int32]
    times: Floats  # of each event, and of each label's event
    hashes: Floats  # [rows, aggregates]
    values: Floats  # [rows, the fields of each aggregate in turn]


class _Columns(NamedTuple):
    """Where one aggregate's things are."""

    aggregate: int
    spans: int
    fields: int
    labels: int  # the first sum of labels, within a span's sums
    stride: int  # between two spans' sums
    first_value: int


@entry_point
def run(table: KeyTable, shapes: Shapes, clock: Clock, rows: Rows, features: Floats) -> None:
    """`features` has a row for each event, or none if they aren't wanted."""
    events = 0
    for row in range(len(rows.actions)):
        action, time = rows.actions[row], rows.times[row]
        counts_at = tick(clock, time) if action == EVENT else label_time(clock, time)
        reads = action < 0 and len(features) > 0
        first_value = first_feature = 0
        for aggregate in range(len(shapes.span_counts)):
            spans, fields = shapes.span_counts[aggregate], shapes.field_counts[aggregate]
            labels = 1 + 2 * fields
            stride = labels + 1 + shapes.class_room
            columns = _Columns(aggregate, spans, fields, labels, stride, first_value)
            if not math.isnan(rows.hashes[row, aggregate]):
                key = aggregate << HASH_BITS | int(rows.hashes[row, aggregate])
                at = find(table, key)
                if reads:
                    out = features[events, first_feature:]
                    _read(table, at, shapes, columns, time, rows.values[row], out)
                if action == EVENT:
                    at = use(table, key, at)
                    _add_event(table, at, shapes, columns, clock, counts_at, rows.values[row])
                elif action >= 0 and math.isfinite(counts_at):
                    at = use(table, key, at)
                    _add_label(table, at, shapes, columns, clock, counts_at, action)
            first_value += fields
            first_feature += spans * (2 + fields + shapes.classes) + 1 + fields
        events += action < 0


@inline
def _weight(age: float, span: float) -> float:
    """What is not older, or has no age, weighs 1."""
    return math.exp(-age / span) if age > 0 else 1.0


@inline
def _read(
    table: KeyTable,
    at: int,
    shapes: Shapes,
    columns: _Columns,
    time: float,
    values: Floats,
    out: Floats,
) -> None:
    """Entry 0 has no sums, so an unknown key has counts of 0, and ratios of 0 / 0: missing."""
    entry, sums, written = table.entries[at], table.sums[at], 0
    for number in range(columns.spans):
        span, first = shapes.spans[columns.aggregate, number], number * columns.stride
        out[written] = sums[first] * _weight(time - entry.event_time, span)
        for field in range(columns.fields):
            out[written + 1 + field] = _mean(sums, first, field)
        written, labels = written + 1 + columns.fields, first + columns.labels
        out[written] = sums[labels] * _weight(time - entry.label_time, span)
        for label in range(shapes.classes):
            out[written + 1 + label] = sums[labels + 1 + label] / sums[labels]
        written += 1 + shapes.classes
    if at and not math.isnan(entry.event_time):
        out[written] = max(time - entry.event_time, 0.0) / 1000
    longest = (columns.spans - 1) * columns.stride
    for field in range(columns.fields):
        ratio = values[columns.first_value + field] / _mean(sums, longest, field)
        out[written + 1 + field] = ratio if math.isfinite(ratio) else np.nan


@inline
def _mean(sums: Floats, first: int, field: int) -> float:
    return float(sums[first + 2 + 2 * field] / sums[first + 1 + 2 * field])


@inline
def _add_event(
    table: KeyTable,
    at: int,
    shapes: Shapes,
    columns: _Columns,
    clock: Clock,
    time: float,
    values: Floats,
) -> None:
    entry, sums = table.entries[at], table.sums[at]
    before = _key_time(clock, entry.event_time, time)
    entry.event_time = max(before, time)
    for number in range(columns.spans):
        span, first = shapes.spans[columns.aggregate, number], number * columns.stride
        kept, added = _weight(time - before, span), _weight(before - time, span)
        for column in range(first, first + columns.labels):
            sums[column] *= kept
        sums[first] += added
        for field in range(columns.fields):
            value = values[columns.first_value + field]
            if not math.isnan(value):
                sums[first + 1 + 2 * field] += added
                sums[first + 2 + 2 * field] += added * value


@inline
def _add_label(
    table: KeyTable,
    at: int,
    shapes: Shapes,
    columns: _Columns,
    clock: Clock,
    now: float,
    label: int,
) -> None:
    entry, sums = table.entries[at], table.sums[at]
    before = _key_time(clock, entry.label_time, now)
    entry.label_time = max(before, now)
    for number in range(columns.spans):
        first = number * columns.stride + columns.labels
        kept = _weight(now - before, shapes.spans[columns.aggregate, number])
        for column in range(first, first + 1 + shapes.classes):
            sums[column] *= kept
        sums[first] += 1.0
        if label < shapes.classes:
            sums[first + 1 + label] += 1.0


@inline
def _key_time(clock: Clock, stored: float, time: float) -> float:
    """A key's time, or `time` if it has none or got it from a wrong event.

    Left in the future, it would make all that follows too old to count.
    """
    return stored if is_plausible(clock, stored) else time
