"""The service's label join, on the clock of a history's own times."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from levbag.batch.events import NONE, EventBatch
from levbag.config.late_labels import LateLabelsConfig
from levbag.join.exported import export_waiting
from levbag.join.outcomes import EventOutcome, LabelOutcome
from levbag.models.model_set import ModelSet
from levbag.offline.file_join import NEVER, FileJoin, unlearned
from levbag.offline.history.columns import NUMBER, column, with_column
from levbag.offline.history.timeline import Timeline
from levbag.offline.source import Timing
from levbag.pipeline.pipeline import Result
from levbag_core.aggregates.inputs import TIME
from levbag_core.archive import State
from levbag_core.features.times import format_time


class TimedJoin(FileJoin):
    """Brings each label when it became known, and ends each wait at its deadline."""

    def __init__(self, name: str, config: LateLabelsConfig | None, timing: Timing) -> None:
        self._timeline = Timeline(name, config, timing)
        super().__init__(config, wait=self._timeline.wait or NEVER // 2)
        self._end = timing.end
        self._is_exported = False

    @contextmanager
    def running(self, models: ModelSet, reasons: int) -> Iterator[None]:
        with super().running(models, reasons), closing(self._timeline):
            yield

    def process(self, batch: EventBatch) -> Iterator[Result]:
        rows = with_column(batch, NUMBER, batch.times)
        rows = replace(rows, times=column(batch, TIME).astype(np.int64))
        if self._is_by_number:
            # An event with no label waits to the end. It keeps its id, for a service to go on with.
            keys = np.where(batch.has_label, batch.times.astype(object), NONE)
            for at in np.flatnonzero(batch.has_id & ~batch.has_label).tolist():
                keys[at] = f"{batch.times[at]} {batch.ids[at]}"
            rows = replace(rows, ids=keys)
        for result in self._run(self._timeline.add(rows)):
            ids = batch.ids[result.served.times - batch.times[:1]]
            yield result._replace(served=replace(result.served, ids=ids))

    def drain(self) -> Iterator[Result]:
        """All labels come, but a wait that lasts beyond the history goes on."""
        yield from self._run(self._timeline.drain())
        self._report.labels[LabelOutcome.TOO_LATE] += self._timeline.too_late

    def export(self) -> State | None:
        """The events that still wait, once the join is drained."""
        self._is_exported = True
        if self._is_by_number:
            return export_waiting(self.store, self._end, lambda key: key.partition(" ")[2])
        return export_waiting(self.store, self._end)

    def notes(self) -> list[str]:
        notes = super().notes()
        if expired := self._report.events[EventOutcome.EXPIRED]:
            notes.append(
                f"events whose wait ended with no label are neither learned nor scored: {expired:,}"
            )
        if waiting := self._state.counts.events:
            saved = "saved with the model, but " if self._is_exported else ""
            notes.append(
                f"events that still wait when the history ends, at {format_time(self._end)}, are "
                f"{saved}neither learned nor scored: {waiting:,}"
            )
        return notes

    def warnings(self) -> list[str]:
        unused = self.unused_labels()
        if not (late := unused.pop(LabelOutcome.TOO_LATE, 0)):
            return unlearned(unused)
        return [
            f"labels that came after their event's wait had ended were not learned: {late:,}. "
            "To learn them, raise late_labels.max_wait",
            *unlearned(unused),
        ]

    def why_nothing_is_learned(self) -> str | None:
        if self._config.default_label is not None and self._state.counts.events:
            return "the history ends before any wait does: lower late_labels.max_wait"
        if self.unused_labels():
            return "no label came within late_labels.max_wait of its event: raise it"
        return None

    def _run(self, batches: Iterator[EventBatch]) -> Iterator[Result]:
        for batch in batches:
            for result in self._commit(batch):
                served, learned = map(_numbered, (result.served, result.learned))
                yield result._replace(served=served, learned=learned)


def _numbered(events: EventBatch) -> EventBatch:
    return replace(events, times=column(events, NUMBER).astype(np.int64))
