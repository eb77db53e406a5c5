"""A random sample of rows in bounded memory, in which a rare class has as many as a common one."""

import heapq
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import msgspec

from levbag_core.encoding.values import Value

MOST_BYTES = 32 * 2**20
_MOST_ROWS = 20_000


class RowSample:
    """Each row draws a lot, and each class keeps its highest. The fullest class gives way."""

    def __init__(
        self, seed: int, most_bytes: int = MOST_BYTES, most_rows: int = _MOST_ROWS
    ) -> None:
        self._random = random.Random(seed)
        self._room_bytes, self._room_rows = most_bytes, most_rows
        self._kept: dict[int, list[tuple[float, bytes]]] = defaultdict(list)  # heaps
        self._lowest_lot: dict[int, float] = {}  # at or under which a class has given rows up
        self._seen: Counter[int] = Counter()

    def __len__(self) -> int:
        return sum(map(len, self._kept.values()))

    def add(self, label: int, features: Mapping[str, Value]) -> None:
        self._seen[label] += 1
        if (lot := self._random.random()) <= self._lowest_lot.get(label, -1.0):
            return
        packed = msgspec.json.encode(features)
        heapq.heappush(self._kept[label], (lot, packed))
        self._room_bytes -= len(packed)
        self._room_rows -= 1
        while min(self._room_bytes, self._room_rows) < 0:
            fullest = max(self._kept, key=lambda label: len(self._kept[label]))
            self._lowest_lot[fullest], packed = heapq.heappop(self._kept[fullest])
            self._room_bytes += len(packed)
            self._room_rows += 1

    def rows(self) -> Iterator[tuple[int, float, dict[str, Value]]]:
        """Each row's class, how many of the source's rows it stands for, and its features."""
        for label, kept in self._kept.items():
            for _, packed in kept:
                yield label, self._seen[label] / len(kept), msgspec.json.decode(packed)
