"""A hash table of a fixed size that drops its least recently used key to make room.

Entry 0 holds no key. It ends each bucket's chain, and closes the ring of entries by recency: its
`older` is the most recently used, and its `newer` the least. So zeroed memory is an empty table,
and the operating system gives it pages only as keys come.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point, inline
from levbag_core.compiled.random import below, bits_at
from levbag_core.compiled.records import CStruct, Float64, Int32, Int64

HASH_BITS = 53  # A float64 holds them exactly. The bits above say which aggregate a key is of.


class Entry(CStruct):
    """One key, and the times to which its sums have faded, in milliseconds since 1970."""

    key: Int64
    event_time: Float64  # NaN until it has had an event
    label_time: Float64  # NaN until it has had a label
    older: Int32
    newer: Int32
    chained: Int32  # the next entry in its bucket


class KeyTable(NamedTuple):
    """The entries in use are those from 1 to the sum of `counts`."""

    entries: Sequence[Entry]
    sums: NDArray[np.float64]  # a row for each entry
    buckets: NDArray[np.int32]
    counts: NDArray[np.int64]  # of keys, by aggregate


@inline
def find(table: KeyTable, key: int) -> int:
    """The key's entry, or 0."""
    at = table.buckets[_bucket(table, key)]
    while at and table.entries[at].key != key:
        at = table.entries[at].chained
    return int(at)


@inline
def use(table: KeyTable, key: int, found: int) -> int:
    """Makes the key the most recently used, and returns its entry. `found` is from `find`."""
    entries, at = table.entries, found
    if at:
        _leave_ring(entries, at)
    else:
        at = _vacancy(table)
        entries[at].key = key
        entries[at].event_time = entries[at].label_time = np.nan
        for column in range(table.sums.shape[1]):
            table.sums[at, column] = 0.0
        _enter_bucket(table, at)
    entries[at].older, entries[at].newer = entries[0].older, 0
    entries[entries[0].older].newer = at
    entries[0].older = at
    return at


@entry_point
def index(table: KeyTable, count: int) -> None:
    """Fills the buckets and the counts of a table that has only so many entries."""
    for at in range(1, count + 1):
        _enter_bucket(table, at)


@entry_point
def order_by_recency(older: NDArray[np.int32], order: NDArray[np.int32]) -> None:
    """Fills `order` with the entries, the most recently used first."""
    at = 0
    for place in range(len(order)):
        at = order[place] = older[at]


@inline
def _bucket(table: KeyTable, key: int) -> int:
    return below(bits_at(np.uint64(key), 0), len(table.buckets))


@inline
def _vacancy(table: KeyTable) -> int:
    """An entry that was never used, or else the one that has been unused for longest."""
    at = 1
    for count in table.counts:
        at += count
    if at == len(table.entries):
        at = table.entries[0].newer
        _leave_ring(table.entries, at)
        _leave_bucket(table, at)
    return at


@inline
def _leave_ring(entries: Sequence[Entry], at: int) -> None:
    entry = entries[at]
    entries[entry.older].newer = entry.newer
    entries[entry.newer].older = entry.older


@inline
def _enter_bucket(table: KeyTable, at: int) -> None:
    entry = table.entries[at]
    bucket = _bucket(table, entry.key)
    entry.chained, table.buckets[bucket] = table.buckets[bucket], at
    table.counts[entry.key >> HASH_BITS] += 1


@inline
def _leave_bucket(table: KeyTable, at: int) -> None:
    entry = table.entries[at]
    bucket = _bucket(table, entry.key)
    table.counts[entry.key >> HASH_BITS] -= 1
    before, following = 0, table.buckets[bucket]
    while following != at:
        before, following = following, table.entries[following].chained
    if before:
        table.entries[before].chained = entry.chained
    else:
        table.buckets[bucket] = entry.chained
