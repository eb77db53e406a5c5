"""What the aggregates need of each event: its time, its keys as hashes, and some of its numbers.

They are the number columns of a `Table` of their own, whose names are a stored format. The table
waits with the event, so that its label finds the keys under any later config.
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from levbag_core.aggregates.keys import HASH_BITS
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import category_key, composed, is_missing

TIME = "time"  # in milliseconds since 1970
_LONGEST_CACHED = 64  # characters
_ODD = np.uint64(0x9E3779B97F4A7C15)
_MISSING = 0


def key_column(by: Sequence[str]) -> str:
    return f"key of {json.dumps(list(by), ensure_ascii=False)}"


def value_column(field: str) -> str:
    return f"value of {field}"


def hashed_keys(table: Table, by: Sequence[str]) -> NDArray[np.float64]:
    """Each row's hash of these fields, or NaN if it lacks one. 17, 17.0 and "17" are one value."""
    combined, is_whole = np.zeros(len(table), np.uint64), np.ones(len(table), np.bool_)
    for field in by:
        hashes = np.zeros(len(table), np.uint64)
        for rows, distinct, places in table.distinct(field):
            is_long = type(distinct[0]) is str and max(map(len, distinct)) > _LONGEST_CACHED
            found = map(_digest if is_long else _cached_digest, distinct)
            hashes[rows] = np.fromiter(found, np.uint64, len(distinct))[places]
        combined = combined * _ODD + hashes
        is_whole &= hashes != _MISSING
    return np.where(is_whole, combined >> np.uint64(64 - HASH_BITS), np.nan)


def _digest(value: float | str) -> int:
    if is_missing(value):
        return _MISSING
    text = composed(category_key(value)).encode(errors="surrogatepass")
    return int.from_bytes(blake2b(text, digest_size=8).digest(), "little")


_cached_digest = lru_cache(maxsize=32_768)(_digest)
