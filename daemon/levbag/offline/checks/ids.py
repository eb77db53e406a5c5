"""Estimates how many of a stream's rows repeat an id, in bounded memory."""

import zlib
from collections import Counter

import numpy as np
from numpy.typing import NDArray

_MOST_IDS = 2**15
_LEAST_SHARE = 0.01


class IdCheck:
    """Counts the rows of a sample of the ids, by distinct sampling (Gibbons, 2001).

    An id's hash decides whether it is in the sample, so a repeat is found at any distance. The
    sample is halved whenever it outgrows `most_ids`.
    """

    def __init__(self, most_ids: int = _MOST_IDS) -> None:
        self._most_ids = most_ids
        self._rows = Counter[bytes]()  # of each sampled id
        self._hashes_below = 2**32

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, ids: NDArray[np.object_]) -> None:
        texts = (str(one).encode(errors="replace") for one in ids.tolist() if one is not None)
        self._rows.update(text for text in texts if zlib.crc32(text) < self._hashes_below)
        while len(self._rows) > self._most_ids:
            self._hashes_below //= 2
            rows, below = self._rows.items(), self._hashes_below
            self._rows = Counter({text: n for text, n in rows if zlib.crc32(text) < below})

    def warnings(self) -> list[str]:
        share = 1 - len(self._rows) / self._rows.total() if self._rows else 0
        if share < _LEAST_SHARE:
            return []
        return [
            f"ids repeat: about {share:.0%} of the labeled rows have the id of an earlier one. If "
            "they are updates or copies of one event, the model is scored on events that it has "
            "learned, and the figures are too good: keep one labeled row for each id. If they are "
            "different events, name another column with --id"
        ]
