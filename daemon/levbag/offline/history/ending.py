"""When a history ends. A few times that lie far after all the others are mistakes."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.features.times import DAY

_KEPT = 1000  # of the latest times
_LEAST_GAP = 30 * DAY
YEAR_3000 = 32_503_680_000_000  # Databases write 9999-12-31 for "not yet", in any number of rows.


class LatestTimes:
    """Keeps the latest of the times that it is given, to find where they really end."""

    def __init__(self) -> None:
        self.times: NDArray[np.float64] = np.empty(0)
        self._count = 0

    def add(self, times: NDArray[np.float64]) -> None:
        times = times[times < YEAR_3000]
        self._count += len(times)
        self.times = np.sort(np.concatenate([self.times, times]))[-_KEPT:]

    def without_outliers(self, others: NDArray[np.float64]) -> NDArray[np.float64]:
        """These times and `others`, which are known to be good, in order.

        Up to 3 times, or 1% but at most 100, are left out if the gap before them is over 30 days,
        and longer than all the kept times before it took.
        """
        times = np.sort(np.concatenate([others, self.times]))
        most = min(max(self._count // 100, 3), _KEPT // 10, (len(times) - 1) // 2)
        for at in range(len(times) - most, len(times)):
            is_far = times[at] - times[at - 1] > max(_LEAST_GAP, times[at - 1] - times[0])
            if is_far and times[at] > others.max(initial=-np.inf):
                return times[:at]
        return times
