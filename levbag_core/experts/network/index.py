"""Rows of weights for tokens that are known only by a key, given out as each is first learned."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import entry_point, inline
from levbag_core.compiled.random import below, bits_at

UNKNOWN = -1
INDEX_BYTES = 4 + 2 * 4  # for each row: its key, and two buckets


class RowIndex(NamedTuple):
    """A hash table from keys to rows."""

    used: NDArray[np.int64]  # one
    keys: NDArray[np.uint32]  # by row
    buckets: NDArray[np.int32]  # a row plus one, or 0. At most half are in use.


def new_index(capacity: int, keys: NDArray[np.uint32]) -> RowIndex:
    """With the first of these keys, as many as there is room for, in the first rows."""
    buckets = np.zeros(2 * capacity, np.int32)
    index = RowIndex(np.zeros(1, np.int64), np.zeros(capacity, np.uint32), buckets)
    _add_all(index, keys[:capacity].copy())
    return index


@inline
def find_row(index: RowIndex, key: np.uint32, may_add: bool) -> int:
    """A key's row, or UNKNOWN."""
    capacity = len(index.keys)
    if capacity == 0:
        return UNKNOWN
    bucket = below(bits_at(np.uint64(key), 1), 2 * capacity)
    while index.buckets[bucket] != 0:
        row: int = index.buckets[bucket] - 1
        if index.keys[row] == key:
            return row
        bucket = bucket + 1 if bucket + 1 < 2 * capacity else 0
    row = int(index.used[0])
    if row == capacity or not may_add:
        return UNKNOWN
    index.keys[row], index.buckets[bucket] = key, row + 1
    index.used[0] += 1
    return row


@entry_point
def _add_all(index: RowIndex, keys: NDArray[np.uint32]) -> None:
    for at in range(len(keys)):
        find_row(index, keys[at], True)
