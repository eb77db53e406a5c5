"""The two ways in which a decoded event reaches the learner: at once, or through the join."""

from collections.abc import Iterable
from typing import Protocol

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Reason
from levbag.models.contest import Pupil


class Intake(Protocol):
    def expect(self, events: Iterable[Event]) -> None:
        """Call it with the events that are about to be taken."""

    def take(self, event: Event, time: int, is_label: bool) -> bool:
        """Returns whether the event gets a prediction, which it has after the learner's `flush`.

        `is_label` is for a record of a labels topic. `BadEvent` leaves everything as it was.
        """


class Learning(Intake, Protocol):
    learned: list[Event]  # in order

    def take_over(self, event: Event, time: int) -> None:
        """Takes what a scorer has served, or a label without `served`. `BadEvent` as in `take`."""


class Direct:
    """Without late labels: an event is learned if it carries its label, and nothing waits."""

    def __init__(self, learner: Pupil) -> None:
        self._serve, self._learn = learner.serve, learner.learn
        self.learned: list[Event] = []

    def expect(self, events: Iterable[Event]) -> None:
        """There is nothing to look up."""

    def take(self, event: Event, time: int, is_label: bool) -> bool:
        self._serve(event)
        if event.label is not None:
            self.learned.append(event)
        return True

    def take_over(self, event: Event, time: int) -> None:
        if event.served is None:
            raise BadEvent(Reason.BAD_LABEL, "a scorer sent a late label: set late_labels here too")
        if event.label is not None:
            self._learn(event)
            self.learned.append(event)
