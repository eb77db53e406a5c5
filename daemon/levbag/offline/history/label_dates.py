"""Labels that have only a date, for events that have a time of day."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.features.times import DAY

Times = NDArray[np.float64]


class LabelDates:
    """Finds out whether the labels' times are whole days, which stand for some time on that day.

    Taken as midnight, such a label would be learned up to a day before anyone knew it.
    """

    def __init__(self) -> None:
        self._are_midnights, self._has_same_day = True, False

    def add(self, label_times: Times, event_times: Times) -> None:
        """A label's time is NaN if it has none."""
        self._are_midnights &= not (label_times % DAY > 0).any()
        leads = event_times - label_times
        self._has_same_day |= bool(((leads > 0) & (leads < DAY)).any())

    @property
    def are_whole_days(self) -> bool:
        """A label that precedes its event on the same day shows that midnight isn't meant."""
        return self._are_midnights and self._has_same_day

    def corrected(self, label_times: Times) -> Times:
        """Once all are added: each at the end of its day, if they are whole days."""
        return end_of_day(label_times) if self.are_whole_days else label_times


def end_of_day(times: Times) -> Times:
    return times // DAY * DAY + DAY - 1
