"""A source with times, read to its end and put in time order."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing

import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import EventBatch
from levbag.errors import BadUsage
from levbag.offline.history.columns import LABEL_TIME, column, with_column
from levbag.offline.history.ending import LatestTimes
from levbag.offline.history.label_dates import LabelDates
from levbag.offline.history.label_file import LabelIndex, indexed
from levbag.offline.history.later_labels import later_labels
from levbag.offline.history.parsing import parsed_events, parsed_labels
from levbag.offline.history.time_queue import TimeQueue
from levbag.offline.source import Follow, Source, Timing
from levbag.offline.spool import Spool
from levbag_core.encoding.values import quoted
from levbag_core.features.computed import time_features
from levbag_core.features.times import format_time


class History(Source):
    """A source's events in time order, each with its label and the time when that became known.

    A source that has columns of times, but none that is the events' own, keeps its order.
    """

    def __init__(
        self,
        source: Source,
        labels: Source | None,
        follow: Follow,
        keeps_records: bool,
        keeps_later_labels: bool,
    ) -> None:
        self._events = self._labeled = self._untimed = self._early = 0
        self._latest_events, self._latest_labels = LatestTimes(), LatestTimes()
        self._dates = LabelDates()
        self._first, self._last = np.inf, -np.inf  # of all times
        with ExitStack() as stack:
            index = None
            if labels is not None:
                rows = parsed_labels(labels, follow(labels.batches(), labels, "Reading labels"))
                index = stack.enter_context(indexed(labels.name, rows, keeps_later_labels))
            rows = source.batches_with_records() if keeps_records else source.batches()
            events = parsed_events(source, follow(rows, source, "Reading"))
            events = filter(len, events)
            if source.input.time is not None:
                events = _in_time_order(source, events)
            if index is not None:
                events = map(index.label, events)
            self._spool = Spool(source.name, map(self._counted, events))
        vars(self).update(vars(source))  # It stands in for the source, which has now been read.
        try:
            if labels is not None and index is not None:
                self._take_account_of(labels, index)
            self._conclude((labels or source).label_time)
        except BadUsage:
            self.close()
            raise
        self._rows, self.rows_read = self.rows_read, self.rows_read - self._events

    def batches(self) -> Iterator[EventBatch]:
        for batch in self._spool:
            self.rows_read += len(batch)
            known = self._dates.corrected(column(batch, LABEL_TIME))
            yield with_column(self._checked(batch), LABEL_TIME, known)
        self._finish_checks()

    def progress(self) -> float:
        return self.rows_read / self._rows

    def close(self) -> None:
        self._spool.close()

    def _counted(self, batch: EventBatch) -> EventBatch:
        self._events += len(batch)
        self._latest_events.add(batch.times.astype(np.float64))
        self._first = min(self._first, batch.times[0])
        if len(later := later_labels(batch)):
            self._count_labels(later)
        return with_column(batch, LABEL_TIME, self._count_labels(batch))

    def _count_labels(self, batch: EventBatch) -> NDArray[np.float64]:
        """Returns their times. No label is known before its event has happened."""
        given = np.where(batch.has_label, column(batch, LABEL_TIME), np.nan)
        known: NDArray[np.float64] = np.maximum(given, batch.times)
        self._dates.add(given, batch.times.astype(np.float64))
        self._labeled += int(np.count_nonzero(batch.has_label))
        self._untimed += int(np.count_nonzero(batch.has_label & np.isnan(given)))
        self._early += int(np.count_nonzero(given < batch.times))
        self._latest_labels.add(known)
        self._last = max(self._last, np.fmax(known, batch.times).max())
        return known

    def _take_account_of(self, labels: Source, index: LabelIndex) -> None:
        if self._events and not self._labeled:
            cause = "no label has the id of an event; check that both files spell ids alike"
            if not index.unmatched:
                cause = "no row has a label"
                if labels.rejections.count:
                    cause = labels.rejections.explain_no_valid_row()
            raise BadUsage(f"{labels.name}: {cause}")
        self.label = labels.label
        notes = [*labels.notes, *(f"rejected {each}" for each in labels.rejections.describe())]
        if index.unmatched:
            notes.append(f"labels whose id no event has are left out: {index.unmatched:,}")
        if index.repeated:
            notes.append(f"an id's first label counts, and later ones don't: {index.repeated:,}")
        self.notes += [f"{labels.name}: {note}" for note in notes]

    def _conclude(self, label_time: str | None) -> None:
        if not self._events:
            raise BadUsage(f"{self.name}: {self.rejections.explain_no_valid_row()}")
        if self.input.time is None:
            for field in list(time_features(self.input))[:1]:
                self.notes.append(f"without --time, features such as {field}.age are missing")
            return
        events = self._latest_events.without_outliers(np.empty(0))
        self._latest_labels.times = self._dates.corrected(self._latest_labels.times)
        times = self._latest_labels.without_outliers(events)
        end = int(times[-1] if len(times) else self._last)
        span = int(self._first), int(self._last)
        self.timing = Timing(
            self._events, end, label_time is not None, *span, self._dates.are_whole_days
        )
        if self._last > end:
            self.notes.append(
                f"the history is taken to end at {format_time(end)}. Times far after that, up to "
                f"{format_time(self._last)}, come last and end no wait"
            )
        if self._dates.are_whole_days:
            self.notes.append("the labels have only dates, so each comes at the end of its day")
        elif self._early:
            self.notes.append(
                f"labels dated before their events come at their events' times: {self._early:,}"
            )
        if label_time is not None and self._untimed:
            if self._untimed == self._labeled:
                raise BadUsage(f"{self.name}: no label has a time in {quoted(label_time)}")
            self.notes.append(
                f"labels with no time in {quoted(label_time)} come as late as they can, when "
                f"late_labels.max_wait or the history ends: {self._untimed:,}"
            )


def _in_time_order(source: Source, batches: Iterable[EventBatch]) -> Iterator[EventBatch]:
    latest, first_misplaced = np.iinfo(np.int64).min, None
    with closing(TimeQueue(source.name)) as queue:
        for batch in batches:
            is_misplaced = batch.times < np.append(latest, batch.times[:-1])
            if first_misplaced is None and is_misplaced.any():
                first_misplaced = batch.sources[is_misplaced.argmax()]
            latest = batch.times[-1]
            queue.push(batch)
        if first_misplaced is not None:
            source.notes.append(
                f"the rows were sorted by time, as line {first_misplaced} is earlier than the one "
                "before it"
            )
        yield from queue.pop_all()
