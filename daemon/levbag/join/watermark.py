"""The watermark: the time up to which every input partition has been read."""

from collections.abc import Mapping
from typing import Any


class Watermark:
    """Times are milliseconds since 1970. The watermark is 0 until it is known, and never falls."""

    def __init__(self, watermark: int) -> None:
        self.watermark = watermark
        self.now = watermark

    def advance(self, now: int, reached: Mapping[Any, int]) -> None:
        """`reached` has the time of every input partition."""
        self.now = now
        self.watermark = max(self.watermark, min([now, *reached.values()]))

    def held_at(self, time: int) -> int:
        """When a record's wait starts: its own time, if that is between the watermark and now."""
        if time > self.now or time <= 0 or not self.watermark:
            return max(self.now, self.watermark)
        return time if time > self.watermark else self.watermark
