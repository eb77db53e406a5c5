"""The watermark: the time up to which every input partition has been read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Watermark:
    """The join's clock, in milliseconds since 1970. It is 0 until it is known, and never falls."""

    def __init__(self, watermark: int) -> None:
        self.watermark = watermark
        self.now = watermark

    def advance(self, now: int, reached: Mapping[Any, int]) -> None:
        """`reached` has the time of every input partition."""
        self.now = now
        self.watermark = max(self.watermark, min([now, *reached.values()]))

    def held_at(self, times: ArrayLike) -> NDArray[np.int64]:
        """When records' waits start: at their own times, if between the watermark and now."""
        times = np.asarray(times, np.int64)
        is_plausible = (times > 0) & (times <= self.now) & bool(self.watermark)
        return np.maximum(np.where(is_plausible, times, self.now), self.watermark)
