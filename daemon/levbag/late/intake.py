"""The two ways in which a decoded event reaches the learner: at once, or through the join."""

from collections.abc import Iterable
from typing import Protocol

from levbag.events.event import Event
from levbag.events.learner import Learner


class Intake(Protocol):
    learned: list[Event]  # in order

    def expect(self, events: Iterable[Event]) -> None:
        """Call it with the events that are about to be taken."""

    def take(self, event: Event, time: int, is_label: bool) -> bool:
        """Returns whether the event gets a prediction, which it has after the learner's `flush`.

        `is_label` is for a record of a labels topic. `BadEvent` leaves everything as it was.
        """


class Direct:
    """Without late labels: an event is learned if it carries its label, and nothing waits."""

    def __init__(self, learner: Learner) -> None:
        self._serve = learner.serve
        self.learned: list[Event] = []

    def expect(self, events: Iterable[Event]) -> None:
        """There is nothing to look up."""

    def take(self, event: Event, time: int, is_label: bool) -> bool:
        self._serve(event)
        if event.label is not None:
            self.learned.append(event)
        return True
