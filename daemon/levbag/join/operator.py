"""The rules of the join. The first event and the first label of an id win."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent, Reason
from levbag.config.schema import LateLabelsConfig
from levbag.join.entries import (
    Arrival,
    Entry,
    Held,
    Released,
    Settled,
    Slot,
    Sweep,
    WaitingCounts,
    WaitingEvent,
    WaitingLabel,
)
from levbag.join.store import WaitingStore
from levbag.join.transaction import Ledger
from levbag.join.watermark import Watermark
from levbag.models.contest import Pupil

_DEADLINE_STEPS = (
    1000  # Deadlines are rounded up to this part of the wait, so that ids share slots.
)
_MOST_DUE_AT_ONCE = 10_000
_MOST_SWEPT_AT_ONCE = 5_000
_MOST_SWEPT_BYTES = 2 * 1024 * 1024


class EventOutcome(StrEnum):
    JOINED = "joined"
    DEFAULTED = "defaulted"
    EXPIRED = "expired"
    EVICTED = "evicted"
    REPEATED = "repeated"
    NO_ID = "no_id"


class LabelOutcome(StrEnum):
    JOINED = "joined"
    REPEATED = "repeated"
    TOO_LATE = "too_late"
    UNMATCHED = "unmatched"
    EVICTED = "evicted"
    REFUSED = "refused"
    DROPPED = "dropped"


@dataclass
class JoinReport:
    events: dict[str, int] = field(default_factory=lambda: dict.fromkeys(EventOutcome, 0))
    labels: dict[str, int] = field(default_factory=lambda: dict.fromkeys(LabelOutcome, 0))
    delays: list[int] = field(default_factory=list)  # of each label that met its event, in ms


def check_is_label(event: Event) -> str:
    """Returns the label, or raises `BadEvent` if no event could ever be joined with it."""
    if event.id is None:
        raise BadEvent(Reason.BAD_ID, "a late label needs its event's id, and this has none")
    if event.label is None:
        raise BadEvent(Reason.BAD_LABEL, "a record on a labels topic needs a label")
    return event.label


class Join:
    """A `Learning` intake, for one transaction: the one after the batch `sequence`."""

    def __init__(
        self,
        config: LateLabelsConfig,
        learner: Pupil,
        store: WaitingStore,
        clock: Watermark,
        counts: WaitingCounts,
        sweep: Sweep,
        sequence: int,
    ) -> None:
        self._learner = learner
        self._store = store
        self._clock = clock
        self._counts = counts
        self._sweep = sweep
        self._sequence = sequence
        self._default = config.default_label
        self._inline = config.inline
        self._wait = math.ceil(config.max_wait * 1000)
        self._step = max(self._wait // _DEADLINE_STEPS, 1)
        self._cap = config.max_waiting if config.when_full == "evict" else None
        self._ledger = Ledger(store)
        self.learned: list[Event] = []
        self.report = JoinReport()

    def expect(self, events: Iterable[Event]) -> None:
        self._look_up([str(event.id) for event in events if event.id is not None])

    def sweep(self) -> None:
        """Takes the sweep a step further. Call it first, while the store has all that waits."""
        sweep = self._sweep
        if sweep.next_id is None:
            return
        entries, following = self._store.entries_from(
            sweep.next_id, _MOST_SWEPT_AT_ONCE, _MOST_SWEPT_BYTES
        )
        for key, entry in entries.items():
            self._drop_if_condemned(key, entry)
            sweep.attached += type(entry) is WaitingEvent and entry.event.label is not None
        sweep.next_id = following
        if following is None:
            sweep.drops = []

    def _look_up(self, ids: list[str]) -> None:
        """A dropped label is gone at once for whatever meets it before the sweep does."""
        fetched = self._ledger.look_up(ids)
        for key in fetched if self._sweep.drops else ():
            self._drop_if_condemned(key, self._ledger.entries[key])

    def _drop_if_condemned(self, key: str, entry: Entry | None) -> None:
        if type(entry) is WaitingLabel and self._sweep.condemns(entry.arrival):
            self._counts.labels -= 1
            self._ledger.put(key, None)
        elif (
            type(entry) is WaitingEvent
            and entry.event.label is not None
            and self._sweep.condemns(entry.arrival)
        ):
            entry.event.label = entry.arrival = None
            self._ledger.put(key, entry)
        else:
            return
        self.report.labels[LabelOutcome.DROPPED] += 1

    def take(self, event: Event, time: int, is_label: bool) -> bool:
        if is_label or (self._inline and event.label is not None):
            self._take_label(event, time)
            return False
        self._take_event(event, time)
        return True

    def take_over(self, event: Event, time: int) -> None:
        if event.served is None:
            self._take_label(event, time)
        elif event.id is not None:
            self._hold(event, self._detach_label(event), time)
        else:
            if event.label is not None:
                self._learner.learn(event)
            self._note_without_id(event)

    def _take_event(self, event: Event, time: int) -> None:
        if event.id is None:
            self._learner.serve(event)
            self._note_without_id(event)
            return
        label = None if event.label is None else self._detach_label(event)
        self._learner.serve(event)
        self._hold(event, label, time)

    def _detach_label(self, event: Event) -> str | None:
        label, event.label = event.label, None
        if label is not None:
            self._learner.check_label(label)
        return label

    def _hold(self, event: Event, label: str | None, time: int) -> None:
        key = str(event.id)
        entry = self._ledger.entries[key]
        if entry is None or type(entry) is WaitingLabel:
            self._counts.events += 1
            waiting = WaitingEvent(self._deadline(time), time, event)
            self._ledger.put_last(key, waiting)  # not in the place of a label that came first
            if entry is not None:
                self._counts.labels -= 1
                self._meet(key, waiting, entry.label, entry.arrival, time)
        else:
            self.report.events[EventOutcome.REPEATED] += 1
        if label is not None:
            self._place_label(key, label, time)

    def _take_label(self, event: Event, time: int) -> None:
        label = check_is_label(event)
        self._learner.check_label(label)
        self._place_label(str(event.id), label, time)

    @property
    def has_work(self) -> bool:
        return self._is_over_cap or any(self._store.slots(self._clock.watermark))

    def expire(self) -> bool:
        """Ends the waits that are due, and more if too many wait. False if some are left."""
        budget = _MOST_DUE_AT_ONCE
        for slot, ids in self._store.slots(self._clock.watermark):
            if budget <= 0:
                return False
            for key, entry in self._due_in(slot, ids):
                self._end_wait(key, entry, is_due=True)
            self._ledger.release(slot)
            budget -= len(ids)
        for slot, ids in self._store.evictable() if self._is_over_cap else ():
            if budget <= 0:
                return False
            for key, entry in self._due_in(slot, ids):
                # Forgetting a settled id would free no place, and could learn its label twice.
                if self._is_over_cap and type(entry) is not Settled:
                    self._end_wait(key, entry, is_due=False)
            if not self._is_over_cap:
                break
            budget -= len(ids)
        return True

    def _due_in(self, slot: Slot, ids: list[str]) -> Iterator[tuple[str, Entry]]:
        self._look_up(ids)
        for key in ids:
            entry = self._ledger.entries[key]
            if entry is not None and entry.deadline == slot.deadline:
                yield key, entry

    def close(self) -> list[Held | Released]:
        self._learner.flush()
        return self._ledger.close()

    @property
    def _is_over_cap(self) -> bool:
        return self._cap is not None and self._counts.total > self._cap

    def _note_without_id(self, event: Event) -> None:
        self.report.events[EventOutcome.NO_ID] += 1
        if event.label is not None:
            self.learned.append(event)

    def _place_label(self, key: str, label: str, time: int) -> None:
        entry = self._ledger.entries[key]
        if type(entry) is WaitingEvent and entry.event.label is None:
            self._meet(key, entry, label, self._arrival(time), time)
        elif entry is None:
            self._counts.labels += 1
            self._ledger.put(key, WaitingLabel(self._deadline(time), label, self._arrival(time)))
        elif type(entry) is Settled and not entry.was_labeled:
            self.report.labels[LabelOutcome.TOO_LATE] += 1
        else:
            self.report.labels[LabelOutcome.REPEATED] += 1

    def _arrival(self, time: int) -> Arrival:
        return Arrival(max(time, self._clock.now), self._sequence)

    def _meet(
        self, key: str, waiting: WaitingEvent, label: str, arrival: Arrival | None, time: int
    ) -> None:
        waiting.event.label = label
        self.report.delays.append(time - waiting.time)
        if self._default is None:
            self._learn(key, waiting.event, was_labeled=True, time=time)
        else:
            # Learning it now would show the model real labels long before the default ones.
            waiting.arrival = arrival
            self._sweep.attached += self._sweep.has_passed(key)
            self._ledger.put(key, waiting)

    def _end_wait(self, key: str, entry: Entry, is_due: bool) -> None:
        now = self._clock.watermark
        if type(entry) is not WaitingEvent:
            self._ledger.put(key, None)
            if type(entry) is WaitingLabel:
                self._counts.labels -= 1
                self.report.labels[LabelOutcome.UNMATCHED if is_due else LabelOutcome.EVICTED] += 1
            return
        event, was_labeled = entry.event, entry.event.label is not None
        self._sweep.attached -= was_labeled and self._sweep.has_passed(key)
        if is_due and (was_labeled or self._default is not None):
            event.label = event.label if was_labeled else self._default
            self._learn(key, event, was_labeled, now)
            return
        self.report.events[EventOutcome.EXPIRED if is_due else EventOutcome.EVICTED] += 1
        if was_labeled:
            self.report.labels[LabelOutcome.EVICTED] += 1
        self._settle(key, was_labeled, now)

    def _learn(self, key: str, event: Event, was_labeled: bool, time: int) -> None:
        self._settle(key, was_labeled, time)
        try:
            self._learner.learn(event)
        except BadEvent:  # The classes have filled up since the label was checked.
            self.report.labels[LabelOutcome.REFUSED] += was_labeled
            self.report.events[EventOutcome.EXPIRED] += 1
            return
        self.learned.append(event)
        if was_labeled:
            self.report.labels[LabelOutcome.JOINED] += 1
        self.report.events[EventOutcome.JOINED if was_labeled else EventOutcome.DEFAULTED] += 1

    def _settle(self, key: str, was_labeled: bool, time: int) -> None:
        self._counts.events -= 1
        self._ledger.put(key, Settled(self._deadline(time), was_labeled))

    def _deadline(self, time: int) -> int:
        return -(-(self._clock.held_at(time) + self._wait) // self._step) * self._step
