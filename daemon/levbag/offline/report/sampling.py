"""A random sample of rows in bounded memory, in which a rare class has as many as a common one."""

import heapq
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import msgspec
import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding.table import Table
from levbag_core.encoding.values import Value


class RowSample:
    """A bounded random sample of rows, with as many of a rare class as of a common one.

    Each row gets a random key. When it is full, the largest class drops its lowest key.
    """

    def __init__(self, seed: int, most_bytes: int = 32 * 2**20, most_rows: int = 20_000) -> None:
        self._random = random.Random(seed)
        self._room_bytes, self._room_rows = most_bytes, most_rows
        self._kept: dict[int, list[tuple[float, bytes]]] = defaultdict(list)  # heaps
        self._cutoff: dict[int, float] = defaultdict(lambda: -1.0)  # the highest key dropped
        self._seen: Counter[int] = Counter()

    def __len__(self) -> int:
        return sum(map(len, self._kept.values()))

    def add(self, labels: NDArray[np.int32], features: Table) -> None:
        """Only a row whose key may be kept is taken out of the table."""
        classes, keys = labels.tolist(), [self._random.random() for _ in range(len(labels))]
        self._seen.update(classes)
        chosen = np.flatnonzero(np.greater(keys, [self._cutoff[label] for label in classes]))
        for at, row in zip(chosen.tolist(), features.take(chosen).rows(), strict=True):
            if keys[at] > self._cutoff[classes[at]]:
                self._keep(classes[at], keys[at], row)

    def _keep(self, label: int, key: float, features: Mapping[str, Value]) -> None:
        packed = msgspec.json.encode(features)
        heapq.heappush(self._kept[label], (key, packed))
        self._room_bytes -= len(packed)
        self._room_rows -= 1
        while min(self._room_bytes, self._room_rows) < 0:
            fullest = max(self._kept, key=lambda label: len(self._kept[label]))
            self._cutoff[fullest], packed = heapq.heappop(self._kept[fullest])
            self._room_bytes += len(packed)
            self._room_rows += 1

    def rows(self) -> Iterator[tuple[int, float, dict[str, Value]]]:
        """Each row's class, how many of the source's rows it stands for, and its features."""
        for label, kept in self._kept.items():
            for _, packed in kept:
                yield label, self._seen[label] / len(kept), msgspec.json.decode(packed)
