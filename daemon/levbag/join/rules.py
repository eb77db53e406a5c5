"""The rules of the join. An id's first event wins, and its first label or else its last."""

import copy
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from levbag.batch.events import EventBatch, RowKind
from levbag.config.late_labels import LateLabelsConfig
from levbag.join.corrections import MOST_LABELS, labels_of, latest_of
from levbag.join.entries import (
    Arrival,
    Entry,
    Settled,
    Sweep,
    WaitingCounts,
    WaitingEvent,
    WaitingLabel,
)
from levbag.join.outcomes import EventOutcome, JoinReport, LabelOutcome
from levbag.join.watermark import Watermark
from levbag_core.aggregates.aggregates import Corrections, CountedLabel
from levbag_core.encoding.values import class_key

_SLOTS_PER_WAIT = 1000
# A row that leads to learning, the id, its event, the label, and the outcome if it is learned.
Example = tuple[int, str | None, WaitingEvent, str, EventOutcome]
# Plain names, as looking into an enum would be a third of the cost of a row.
_EVENT, _LABEL, _DEADLINE = map(int, (RowKind.EVENT, RowKind.LABEL, RowKind.DEADLINE))
_JOINED = EventOutcome.JOINED


class JoinSettings(NamedTuple):
    """`late_labels`, in the join's own units."""

    wait: int  # on the clock of the rows' times
    slot_span: int  # Waits end together, at whole multiples of this.
    default_label: str | None = None
    evicts_above: int | None = None  # waiting events and labels
    keeps_last: bool = False

    @classmethod
    def of(cls, config: LateLabelsConfig) -> "JoinSettings":
        cap = config.max_waiting if config.when_full == "evict" else None
        wait = math.ceil(config.max_wait * 1000)
        slot_span = max(wait // _SLOTS_PER_WAIT, 1)
        return cls(wait, slot_span, config.default_label, cap, config.keep == "last")


class JoinState(NamedTuple):
    """What the join knows beside its store. In the service, all of it is in the checkpoint."""

    watermark: Watermark
    counts: WaitingCounts
    sweep: Sweep
    sequence: int  # of the latest batch in the journal


class JoinPlan:
    """What a batch's rows would do to the join. It changes nothing until `Join.accept`."""

    def __init__(
        self,
        batch: EventBatch,
        keys: list[str | None],
        entries: Mapping[str, Entry | None],
        settings: JoinSettings,
        state: JoinState,
    ) -> None:
        """`keys` are the rows' ids as text, and `entries` has each of those."""
        self._settings, self._state = settings, state
        self.changes: dict[str, Entry | None] = {}
        self.requeued: list[str] = []  # new events' ids, which go last whatever came before them
        self.examples: list[Example] = []  # to learn, in order
        # The labels that become known, in order. Under a default label they are learned later.
        self.known = self.examples if settings.default_label is None else []
        self.corrections = Corrections({}, {})  # by place in `known`
        self.repeated: list[int] = []  # the rows of events whose ids have had one
        self.counts = copy.copy(state.counts)
        self.attached = 0  # the change in `Sweep.attached`
        self.report = JoinReport()

        changes = self.changes
        deadlines = state.watermark.held_at(batch.times) + np.int64(settings.wait)
        columns = batch.kinds, batch.labels, batch.times, deadlines
        rows = zip(range(len(batch)), keys, *(column.tolist() for column in columns), strict=True)
        for row, key, kind, label, time, deadline in rows:
            if key is None:
                self._take_without_id(row, label, time)
                continue
            entry = changes[key] if key in changes else entries[key]
            if kind == _EVENT:
                self._take_event(row, key, entry, time, deadline)
                if label is not None:
                    self._take_label(row, key, changes.get(key, entry), label, time, deadline)
            elif kind == _LABEL:
                self._take_label(row, key, entry, label, time, deadline)
            elif entry is not None and entry.deadline <= time:
                self._end_wait(row, key, entry, kind == _DEADLINE, deadline)

    def _take_without_id(self, row: int, label: str | None, time: int) -> None:
        self.report.events[EventOutcome.NO_ID] += 1
        if label is not None:
            self.examples.append((row, None, WaitingEvent(0, time, row), label, EventOutcome.NO_ID))
            if self.known is not self.examples:
                self.known.append(self.examples[-1])

    def _take_event(
        self, row: int, key: str, entry: Entry | None, time: int, deadline: int
    ) -> None:
        if entry is not None and type(entry) is not WaitingLabel:
            self.report.events[EventOutcome.REPEATED] += 1
            self.repeated.append(row)
            return
        self.counts.events += 1
        self.changes.pop(key, None)
        self.requeued.append(key)
        self.changes[key] = event = WaitingEvent(deadline, time, row)
        if entry is not None:
            self.counts.labels -= 1
            self._meet(row, key, event, entry.label, entry.arrival, time, deadline)

    def _take_label(
        self, row: int, key: str, entry: Entry | None, label: str, time: int, deadline: int
    ) -> None:
        if type(entry) is WaitingEvent and entry.label is None:
            arrival = None if self._settings.default_label is None else self._arrival(time)
            self._meet(row, key, entry, label, arrival, time, deadline)
        elif entry is None:
            self.counts.labels += 1
            self.changes[key] = WaitingLabel(deadline, label, self._arrival(time))
        elif isinstance(entry, Settled):
            is_repeated = entry.was_labeled and not self._settings.keeps_last
            self.report.labels[LabelOutcome.REPEATED if is_repeated else LabelOutcome.TOO_LATE] += 1
        elif self._settings.keeps_last and class_key(label) != class_key(entry.label or ""):
            self._correct(row, key, entry, label, time, deadline)
        else:
            self.report.labels[LabelOutcome.REPEATED] += 1

    def _correct(
        self,
        row: int,
        key: str,
        entry: WaitingEvent | WaitingLabel,
        label: str,
        time: int,
        deadline: int,
    ) -> None:
        """Puts the label in place of the entry's, which has no outcome until the wait ends."""
        earlier = labels_of(entry)
        self.report.labels[LabelOutcome.CORRECTED] += len(earlier) == MOST_LABELS
        _, arrival = latest_of([*earlier[: MOST_LABELS - 1], (label, self._arrival(time))])
        if isinstance(entry, WaitingLabel):
            self.changes[key] = WaitingLabel(max(deadline, entry.deadline), label, arrival)
            return
        old, came = earlier[-1]
        delay = max(came.time - entry.time, 0) if came else 0
        counted = CountedLabel(old, came.counted_at if came else None, delay)
        self.corrections.taken_back[len(self.known)] = counted
        self._attach(row, key, entry, label, arrival)

    def _meet(
        self,
        row: int,
        key: str,
        event: WaitingEvent,
        label: str,
        arrival: Arrival | None,
        time: int,
        deadline: int,
    ) -> None:
        self.report.delays.append(time - event.time)
        if self._settings.default_label is None:
            self.examples.append((row, key, event, label, _JOINED))
            self.counts.events -= 1
            self.changes[key] = Settled(deadline, True)
        else:  # Learning it now would show the model real labels long before the default ones.
            self.attached += self._state.sweep.has_passed(key)
            self._attach(row, key, event, label, arrival)

    def _attach(
        self, row: int, key: str, event: WaitingEvent, label: str, arrival: Arrival | None
    ) -> None:
        """The label waits with its event, and the aggregates count it now."""
        if self._settings.keeps_last and arrival is not None:
            counted_at = self.corrections.counted_at[len(self.known)] = {}
            arrival = replace(arrival, counted_at=counted_at)
        self.changes[key] = WaitingEvent(event.deadline, event.time, event.row, label, arrival)
        self.known.append((row, key, event, label, _JOINED))

    def _end_wait(self, row: int, key: str, entry: Entry, is_due: bool, deadline: int) -> None:
        # Evicting a settled id would free no place, and could get its label learned twice.
        if not is_due and (type(entry) is Settled or not is_over_cap(self._settings, self.counts)):
            return
        if not isinstance(entry, Settled) and entry.arrival is not None:
            self.report.labels[LabelOutcome.CORRECTED] += len(entry.arrival.replaced)
        if type(entry) is not WaitingEvent:
            self.changes[key] = None
            if type(entry) is WaitingLabel:
                self.counts.labels -= 1
                self.report.labels[LabelOutcome.UNMATCHED if is_due else LabelOutcome.EVICTED] += 1
            return
        was_labeled, label = entry.label is not None, entry.label or self._settings.default_label
        self.attached -= was_labeled and self._state.sweep.has_passed(key)
        self.counts.events -= 1
        if not is_due:  # The row's time is a deadline that is still to come.
            deadline = int(self._state.watermark.held_at(self._state.watermark.watermark))
            deadline += self._settings.wait
        self.changes[key] = Settled(deadline, was_labeled)
        if is_due and label is not None:
            outcome = _JOINED if was_labeled else EventOutcome.DEFAULTED
            self.examples.append((row, key, entry, label, outcome))
            if not was_labeled:
                self.known.append(self.examples[-1])
        else:
            self.report.events[EventOutcome.EXPIRED if is_due else EventOutcome.EVICTED] += 1
            self.report.labels[LabelOutcome.EVICTED] += was_labeled

    def _arrival(self, time: int) -> Arrival:
        return Arrival(max(time, self._state.watermark.now), self._state.sequence)


def is_over_cap(settings: JoinSettings, counts: WaitingCounts) -> bool:
    return settings.evicts_above is not None and counts.total > settings.evicts_above
