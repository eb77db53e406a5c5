"""A scorer's `Intake`: it only predicts, and keeps what the learner needs."""

from collections.abc import Iterable

from levbag.batch.event import Event
from levbag.config.schema import LateLabelsConfig
from levbag.events.learner import Learner
from levbag.join.operator import check_is_label
from levbag.scoring.handover import ScoredBatch, SourceOffset


class Forwarding:
    def __init__(self, learner: Learner, join: LateLabelsConfig | None) -> None:
        self._serve = learner.serve
        self._holds = join is not None
        self._inline = join is not None and join.inline
        self._events: list[Event] = []
        self._labels: list[str | None] = []
        self._times: list[int] = []

    def expect(self, events: Iterable[Event]) -> None:
        """There is nothing to look up."""

    def take(self, event: Event, time: int, is_label: bool) -> bool:
        label = event.label
        is_label = self._inline and label is not None
        if is_label:
            check_is_label(event)
            event = Event(event.id, {})
        else:
            event.label = None
            self._serve(event)
        if label is not None or self._holds:
            self._events.append(event)
            self._labels.append(label)
            self._times.append(time)
        return not is_label

    def close(self, reached: list[SourceOffset]) -> ScoredBatch:
        """Call it once every event is served."""
        for event, label in zip(self._events, self._labels, strict=True):
            event.label = label
        return ScoredBatch(self._events, self._times, reached)
