"""Events, their labels and the ends of their waits, in the order in which they happened."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import EventBatch, RowKind
from levbag.config.late_labels import LateLabelsConfig
from levbag.join.rules import JoinSettings
from levbag.offline.history.columns import LABEL_TIME, column, with_column, without_column
from levbag.offline.history.label_dates import end_of_day
from levbag.offline.history.later_labels import LATER_LABELS, later_labels
from levbag.offline.history.time_queue import TimeQueue
from levbag.offline.source import Timing
from levbag_core.encoding.values import class_key


class Timeline:
    """Takes each label off its event, and puts it back into the stream at its own time.

    With `late_labels` it adds a row at each deadline up to the end of the history.
    """

    def __init__(self, name: str, late_labels: LateLabelsConfig | None, timing: Timing) -> None:
        self._config, self._timing = late_labels, timing
        self.wait = JoinSettings.of(late_labels).wait if late_labels else None
        self._is_inline = late_labels is not None and late_labels.inline
        self.too_late = 0  # labels from the far future, whose events' waits never end
        self._queue = TimeQueue(name)

    def add(self, batch: EventBatch) -> Iterator[EventBatch]:
        """Takes the next events in time order. Returns all that happens up to the last of them."""
        if not len(batch):
            return iter(())
        events = without_column(without_column(batch, LABEL_TIME), LATER_LABELS)
        later = self._labels_and_deadlines(batch)
        if len(corrections := later_labels(batch)):
            known = np.maximum(column(corrections, LABEL_TIME), corrections.times)
            known = end_of_day(known) if self._timing.has_label_dates else known
            later += self._labels_and_deadlines(with_column(corrections, LABEL_TIME, known))
        if self._is_inline or self._timing.has_label_times:
            events = events.where(~batch.has_label) if self._is_inline else events
            events = replace(events, labels=np.full(len(events), None))
        if later:
            self._queue.push(EventBatch.concatenate(later))
        self._queue.push(events)
        return self._queue.pop_through_events_at(int(batch.times[-1]))

    def _labels_and_deadlines(self, batch: EventBatch) -> list[EventBatch]:
        """The rows that these events lead to later."""
        known, labeled = self._label_times(batch), batch.has_label & ~self._is_default(batch)
        if self.wait is not None:
            is_lost = labeled & (known > np.maximum(batch.times + self.wait, self._timing.end))
            self.too_late += int(np.count_nonzero(is_lost))
            labeled &= ~is_lost
        later = self._deadlines(batch, labeled, known)
        if self._is_inline or self._timing.has_label_times:
            labels = _rows(batch, known, RowKind.LABEL)
            later.append(replace(labels, labels=batch.labels).where(labeled))
        return later

    def drain(self) -> Iterator[EventBatch]:
        return self._queue.pop_all()

    def close(self) -> None:
        self._queue.close()

    def _is_default(self, batch: EventBatch) -> NDArray[np.bool_]:
        """The default label with no time says only that no other had come, as one still may."""
        default = self._config and self._config.default_label
        if not default or not self._timing.has_label_times:
            return np.zeros(len(batch), np.bool_)
        labels = batch.labels.tolist()
        spellings = {one for one in set(labels) - {None} if class_key(one) == class_key(default)}
        is_default = np.array([one in spellings for one in labels])
        return np.asarray(is_default & np.isnan(column(batch, LABEL_TIME)))

    def _label_times(self, batch: EventBatch) -> NDArray[np.int64]:
        """A label whose time is not known comes as late as it can, so that it leaks nothing."""
        if not self._timing.has_label_times or self._is_inline:
            return np.fmax(column(batch, LABEL_TIME), batch.times).astype(np.int64)
        latest = np.maximum(batch.times, self._timing.end)
        if self.wait is not None:
            latest = np.minimum(latest, batch.times + self.wait)
        given = column(batch, LABEL_TIME)
        return np.where(np.isnan(given), latest, given).astype(np.int64)

    def _deadlines(
        self, batch: EventBatch, labeled: NDArray[np.bool_], known: NDArray[np.int64]
    ) -> list[EventBatch]:
        """An id is remembered for one more wait after its label or its deadline."""
        if self._config is None or self.wait is None:
            return []
        deadlines = batch.times + self.wait
        waits_out = ~labeled | (known > deadlines) | (self._config.default_label is not None)
        ends = (
            (deadlines, waits_out),
            (deadlines + self.wait, waits_out),
            (known + self.wait, labeled),
        )
        return [
            _rows(batch, times, RowKind.DEADLINE).where(
                whose & batch.has_id & (times <= self._timing.end)
            )
            for times, whose in ends
        ]


def _rows(batch: EventBatch, times: NDArray[np.int64], kind: RowKind) -> EventBatch:
    return EventBatch.of(batch.ids, sources=batch.sources, times=times, kinds=kind)
