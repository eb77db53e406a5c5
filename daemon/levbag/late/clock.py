"""The watermark: the time up to which every input partition has been read."""

import statistics
from collections import deque
from collections.abc import Iterable, Mapping

Partition = tuple[str, int]

_RECENT = 9  # A partition's time is the median of so many records', so that one can't move it.
_FEWEST = 3
_AWAY = 1000  # milliseconds


class Clock:
    """Times are milliseconds since 1970. The watermark is 0 until it is known, and never falls."""

    def __init__(self, watermark: int) -> None:
        self.watermark = watermark
        self.now = watermark
        self._recent: dict[Partition, deque[int]] = {}
        self._trust_from = 0

    def observe(self, partition: Partition, times: Iterable[int]) -> None:
        recent = self._recent.setdefault(partition, deque(maxlen=_RECENT))
        recent.extend(time for time in times if time > 0)

    def advance(self, now: int, fully_read: Mapping[Partition, bool]) -> None:
        """`fully_read` has every input partition."""
        if self._trust_from and now - self.now > _AWAY:
            # We were frozen or busy, so what we knew to be fully read may no longer be.
            self._trust_from = now + _AWAY
        self._trust_from = self._trust_from or now
        self.now = now
        lowest = now
        for partition, is_read in fully_read.items():
            if is_read and now >= self._trust_from:
                continue
            recent = self._recent.get(partition, ())
            lowest = min(lowest, statistics.median_low(recent) if len(recent) >= _FEWEST else 0)
        self.watermark = max(self.watermark, lowest)

    def held_at(self, time: int) -> int:
        """When a record's wait starts: its own time, if that is between the watermark and now."""
        if time > self.now or time <= 0 or not self.watermark:
            return max(self.now, self.watermark)
        return time if time > self.watermark else self.watermark
