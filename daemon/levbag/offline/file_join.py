"""The service's label join, for a file. Without event times, delays are counted in events."""

import tempfile
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levbag.batch.events import NONE, EventBatch, RowKind
from levbag.config.late_labels import LateLabelsConfig
from levbag.errors import Failure
from levbag.join.entries import Sweep, WaitingCounts
from levbag.join.join import Join
from levbag.join.outcomes import JoinReport, LabelOutcome
from levbag.join.rules import JoinSettings, JoinState
from levbag.join.store import WaitingStore
from levbag.join.watermark import Watermark
from levbag.models.model_set import ModelSet
from levbag.pipeline.pipeline import Pipeline, Result

NEVER = 2**60
Due = tuple[EventBatch, NDArray[np.int64]]  # rows, and after which event each is to come


def unlearned(labels: dict[str, int]) -> list[str]:
    """The warning, if any, for these counts of labels by outcome."""
    counts = ", ".join(f"{count:,} {name}" for name, count in labels.items())
    return [f"the join left labels unlearned: {counts}"] if labels else []


class _RowClock(Watermark):
    """Starts each wait at its row's own time. It stands still, so only a row can end a wait."""

    def __init__(self) -> None:
        super().__init__(-1)

    def held_at(self, times: ArrayLike) -> NDArray[np.int64]:
        return np.asarray(times, np.int64)


class FileJoin(ABC):
    """Runs a source's rows through the pipeline, with a join whose store is a temporary folder.

    Without a config, labels find their events by row number, as a file need have no ids.
    """

    def __init__(self, config: LateLabelsConfig | None, wait: int) -> None:
        self._is_by_number = config is None
        self._config = config or LateLabelsConfig()
        self._settings = JoinSettings.of(self._config)._replace(wait=wait, slot_span=NEVER)
        self._state = JoinState(_RowClock(), WaitingCounts(), Sweep(next_id=None), sequence=0)
        self._report = JoinReport()

    @abstractmethod
    def process(self, batch: EventBatch) -> Iterator[Result]:
        """The rows' `times` are their numbers, and so are those of the results."""

    @abstractmethod
    def drain(self) -> Iterator[Result]:
        """The source has ended."""

    @contextmanager
    def running(self, models: ModelSet, reasons: int) -> Iterator[None]:
        with (
            tempfile.TemporaryDirectory(prefix="levbag-") as folder,
            closing(WaitingStore(Path(folder) / "waiting")) as self.store,
        ):
            self._models, self._reasons = models, reasons
            yield

    def unused_labels(self) -> dict[str, int]:
        """How many labels were not learned, by outcome."""
        counts = dict(self._report.labels)
        counts[LabelOutcome.UNMATCHED] += self._state.counts.labels
        del counts[LabelOutcome.JOINED], counts[LabelOutcome.CORRECTED]
        return {} if self._is_by_number else {name: n for name, n in counts.items() if n}

    def why_nothing_is_learned(self) -> str | None:
        cause = "no label met its event; name the id's column with --id"
        return cause if self.unused_labels() else None

    def notes(self) -> list[str]:
        corrected = self._report.labels[LabelOutcome.CORRECTED]
        return [f"labels that a later one corrected: {corrected:,}"] if corrected else []

    def warnings(self) -> list[str]:
        return unlearned(self.unused_labels())

    def _commit(self, batch: EventBatch) -> Iterator[Result]:
        """A batch is to the join what a transaction is in the service."""
        join = Join(self._settings, self.store, self._state)
        pipeline = Pipeline(self._models, join, self._reasons)
        yield from pipeline.process(batch)
        for evictions in join.due():
            yield from pipeline.process(evictions)
        cap = self._config.max_waiting
        if self._config.when_full == "stop" and cap is not None and self._state.counts.total > cap:
            raise Failure(
                f"More than late_labels.max_waiting ({cap}) events and labels would be waiting: "
                "raise it, or set late_labels.when_full to evict."
            )
        position = self.store.mark.position
        self.store.apply(join.close(), sequence=position, start=position, end=position + 1)
        join.report.delays.clear()
        self._report.add(join.report)


class DelayedJoin(FileJoin):
    """Puts rows into the stream that bring each label, or each deadline, `delay` events later.

    Under a default label the deadlines are late, and the labels come where the file has them.
    """

    def __init__(self, config: LateLabelsConfig | None, delay: int) -> None:
        if config and config.default_label is not None:  # The delay alone says how many wait.
            config = config.model_copy(update={"max_waiting": None})
        super().__init__(config, wait=delay)
        self._delay = delay
        self._lines: list[deque[Due]] = [deque(), deque()]  # one and two delays long
        self._events = 0

    def drain(self) -> Iterator[Result]:
        """The source has ended, so all that is still to come does."""
        for line in self._lines:
            while line:
                yield from self._commit(line.popleft()[0])

    def process(self, batch: EventBatch) -> Iterator[Result]:
        rows = batch.with_inline_labels() if self._config.inline else batch
        if self._is_by_number:
            rows = replace(rows, ids=np.where(rows.has_label, rows.times.astype(object), NONE))
        events = self._events + np.cumsum(rows.kinds == RowKind.EVENT)
        self._events += int(np.count_nonzero(rows.kinds == RowKind.EVENT))
        parts = [(self._put_off(rows, events), events)]
        for line in self._lines:
            while line and line[0][1][0] <= self._events:
                later, due = line.popleft()
                count = int(np.searchsorted(due, self._events, "right"))
                parts.append((later.take(slice(count)), due[:count]))
                if count < len(due):
                    line.appendleft((later.take(slice(count, None)), due[count:]))
        # What is due after an event comes before any inline label that follows that event.
        places = [2 * events + (rows.kinds == RowKind.LABEL), *(2 * due for _, due in parts[1:])]
        order = np.argsort(np.concatenate(places), kind="stable")
        for result in self._commit(EventBatch.concatenate([part for part, _ in parts]).take(order)):
            ids = batch.ids[result.served.times - batch.times[:1]]
            yield result._replace(served=replace(result.served, ids=ids))

    def _put_off(self, rows: EventBatch, events: NDArray[np.int64]) -> EventBatch:
        """Queues what these rows lead to later. Returns the rows as they come now."""
        has_default = self._config.default_label is not None
        which = np.flatnonzero(rows.has_id if has_default else rows.has_label)
        if not (len(which) and (has_default or self._delay)):
            return rows
        # An id is remembered for one more wait after it is learned.
        for delays, line in enumerate(self._lines[: 1 + has_default], 1):
            later = EventBatch.of(
                rows.ids[which],
                labels=None if has_default else rows.labels[which],
                sources=rows.sources[which],
                times=rows.times[which] + delays * self._delay,
                kinds=RowKind.DEADLINE if has_default else RowKind.LABEL,
            )
            line.append((later, events[which] + delays * self._delay))
        return rows if has_default else replace(rows, labels=np.full(len(rows), None))
