"""Keeps bad labels that are still in their topics from being learned after a rollback."""

import math
from collections.abc import Iterable

from levbag.batch.event import Event
from levbag.join.intake import Learning
from levbag.join.operator import check_is_label


class LabelFilter:
    """An intake that drops labels on their way to another. An event only loses its label."""

    def __init__(self, intake: Learning, inline: bool) -> None:
        self._intake = intake
        self._inline = inline
        self.learned = intake.learned
        self.drops_until = -math.inf  # the latest timestamp of a label that is to be dropped
        self.dropped = 0

    def expect(self, events: Iterable[Event]) -> None:
        self._intake.expect(events)

    def take(self, event: Event, time: int, is_label: bool) -> bool:
        if event.label is None or time > self.drops_until:
            return self._intake.take(event, time, is_label)
        if is_label or self._inline:
            check_is_label(event)  # One without an id is a dead letter, now as at any time.
        event.label = None
        is_served = not (is_label or self._inline) and self._intake.take(event, time, False)
        self.dropped += 1
        return is_served

    def take_over(self, event: Event, time: int) -> None:
        if event.label is not None and time <= self.drops_until:
            event.label = None
            self.dropped += 1
            if event.served is None:
                return
        self._intake.take_over(event, time)
