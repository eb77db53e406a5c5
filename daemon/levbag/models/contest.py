"""A champion and its challengers, fed as one."""

from collections.abc import Iterable
from typing import Protocol

from levbag.batch.event import Event
from levbag.events.learner import Learner
from levbag.events.queue import age_of
from levbag.models.challenger import Challenger


class Pupil(Protocol):
    """What events are fed to: a `Learner`, which describes these, or a `Contest`."""

    def serve(self, event: Event) -> None: ...

    def learn(self, event: Event) -> None: ...

    def check_label(self, label: str) -> None: ...

    def flush(self) -> None: ...


class Contest:
    """The champion goes first, so what it refuses reaches no challenger."""

    def __init__(self, champion: Learner, challengers: Iterable[Challenger]) -> None:
        self._champion = champion
        self._challengers = list(challengers)

    def serve(self, event: Event) -> None:
        self._champion.serve(event)
        for challenger in self._challengers:
            challenger.serve(event)

    def learn(self, event: Event) -> None:
        labels = self._champion.learned + self._champion.earlier
        age = age_of(event.served, labels) if event.served else 0
        self._champion.learn(event)
        for challenger in self._challengers:
            challenger.learn(event, age)

    def check_label(self, label: str) -> None:
        self._champion.check_label(label)

    def flush(self) -> None:
        self._champion.flush()
        for challenger in self._challengers:
            challenger.flush()
