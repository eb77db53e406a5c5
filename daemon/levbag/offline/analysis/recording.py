"""A source that is decoded once, and then read any number of times from a temporary file."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np

from levbag.batch.events import EventBatch
from levbag.offline.source import Follow, Source
from levbag.offline.spool import Spool


class Recording:
    """A source's batches, in a temporary file."""

    def __init__(self, source: Source, batches: Iterable[EventBatch]) -> None:
        self.name, self.source = source.name, source
        self.events = 0
        self.rows = 0  # with those that the decoder refused
        self.nbytes = 0  # of the batches, in memory
        self._spool = Spool(self.name, map(self._counted, batches))

    def _counted(self, batch: EventBatch) -> EventBatch:
        self.rows += len(batch) + len(batch.refusals)
        self.events += len(batch)
        self.nbytes += batch.nbytes
        return batch

    def batches(self) -> Iterator[EventBatch]:
        return iter(self._spool)

    def close(self) -> None:
        self._spool.close()


class Replay(Source):
    """A recording's first rows, or all. Those that could not be read are already rejected."""

    def __init__(self, recording: Recording, limit: int | None = None) -> None:
        vars(self).update(vars(recording.source))
        self.notes, self.rejections = [], copy.deepcopy(recording.source.rejections)
        self.rows_read = self.rejections.count
        self._recording, self._end = recording, self.rows_read + (limit or recording.rows)

    def batches(self) -> Iterator[EventBatch]:
        for batch in self._recording.batches():
            first = _first(batch, self._end - self.rows_read)
            self.rows_read += len(first) + len(first.refusals)
            yield first
            if self.rows_read == self._end:
                return

    def progress(self) -> float:
        return self.rows_read / self._end


def _first(batch: EventBatch, count: int) -> EventBatch:
    """So many of the batch's lines, whether they became rows or were refused."""
    if len(batch) + len(batch.refusals) <= count:
        return batch
    lines = np.append(batch.sources, [refusal.source for refusal in batch.refusals])
    rows = int(np.count_nonzero(np.argsort(lines, kind="stable")[:count] < len(batch)))
    return replace(batch.take(slice(rows)), refusals=batch.refusals[: count - rows])


@contextmanager
def recorded(source: Source, follow: Follow) -> Iterator[Recording]:
    """Reads the source to its end. The file is gone afterwards."""
    with closing(Recording(source, follow(source.batches(), source, "Reading"))) as recording:
        yield recording
