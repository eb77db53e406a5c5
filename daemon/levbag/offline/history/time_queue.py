"""An external merge sort by time, from which the earliest rows can be taken while more come."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from levbag.batch.events import EventBatch, RowKind
from levbag.offline.spool import Spool
from levbag_core.encoding.table import MOST_CELLS

RUNS_MERGED = 16  # at once
BLOCK_ROWS = 8192
_BLOCK_BYTES = 2 * 2**20
_NARROW = 64  # columns. Wider blocks are worth trimming, as their rows may share few names.
_END = 2**62


class TimeQueue:
    """Gives rows back by time. At one time events go first, then labels, then deadlines.

    Rows that are equal in both keep the order in which they were pushed. Each pushed batch is a
    sorted run, and `RUNS_MERGED` runs become one on disk, so memory grows only with the logarithm
    of the rows.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._runs: list[_Run] = []  # oldest first

    def push(self, batch: EventBatch) -> None:
        if not len(batch):
            return
        runs = self._runs = [run for run in self._runs if run.load()]
        runs.append(_Run([_sorted(batch)], merges=0))
        while len(runs) >= RUNS_MERGED and runs[-RUNS_MERGED].merges == runs[-1].merges:
            spool = Spool(self._name, _merged(runs[-RUNS_MERGED:], _END))
            runs[-RUNS_MERGED:] = [_Run(spool, runs[-1].merges + 1)]

    def pop_through_events_at(self, time: int) -> Iterator[EventBatch]:
        """All that is earlier, and the events at this time."""
        return _merged(self._runs, time * len(RowKind) + RowKind.EVENT)

    def pop_all(self) -> Iterator[EventBatch]:
        return _merged(self._runs, _END)

    def close(self) -> None:
        for run in self._runs:
            run.close()


class _Run:
    """Sorted rows in blocks, of which the first two are in memory."""

    def __init__(self, blocks: list[EventBatch] | Spool, merges: int) -> None:
        self.merges = merges  # that its rows have been through
        self.loaded: deque[EventBatch] = deque()
        self._blocks, self._next = blocks, 0

    @property
    def has_unloaded(self) -> bool:
        return self._next < len(self._blocks)

    def load(self) -> bool:
        """Returns whether any row is left."""
        while self.has_unloaded and len(self.loaded) < 2:
            self.loaded.append(self._blocks[self._next])
            self._next += 1
        if not self.has_unloaded:
            self.close()
        return bool(self.loaded)

    def take(self, last_key: int) -> Iterator[EventBatch]:
        """The loaded rows up to this key."""
        while self.loaded and (count := int(_keys(self.loaded[0]).searchsorted(last_key, "right"))):
            block = self.loaded.popleft()
            if count < len(block):
                self.loaded.appendleft(block.take(slice(count, None)))
            yield block.take(slice(count))

    def close(self) -> None:
        if isinstance(self._blocks, Spool):
            self._blocks.close()


def _keys(batch: EventBatch) -> NDArray[np.int64]:
    return batch.times * len(RowKind) + batch.kinds


def _sorted(batch: EventBatch) -> EventBatch:
    return batch.take(np.argsort(_keys(batch), kind="stable"))


def _merged(runs: Sequence[_Run], last_key: int) -> Iterator[EventBatch]:
    while runs := [run for run in runs if run.load()]:
        # No row may pass one that is still on disk. At an equal key, the older run goes first.
        ends = [(int(_keys(r.loaded[-1])[-1]), at) for at, r in enumerate(runs) if r.has_unloaded]
        key, last_run = min([(last_key, len(runs)), *ends])
        parts = [part for at, run in enumerate(runs) for part in run.take(key - (at > last_run))]
        if not parts:
            return
        yield from _interleaved(parts)


def _interleaved(parts: list[EventBatch]) -> Iterator[EventBatch]:
    """Sorted parts as sorted blocks, each of a bounded size."""
    order = np.argsort(np.concatenate(list(map(_keys, parts))), kind="stable")
    owners = np.repeat(np.arange(len(parts)), list(map(len, parts)))[order]
    tables = [part.features for part in parts]
    width = len({name for table in tables for name in table.number_names + table.text_names})
    fitting = _BLOCK_BYTES * len(order) // sum(part.nbytes for part in parts)
    step = max(1, min(BLOCK_ROWS, fitting, MOST_CELLS // max(width, 1)))
    starts = np.zeros(len(parts), np.intp)
    for some in np.array_split(owners, -(-len(owners) // step)):
        ends = starts + np.bincount(some, minlength=len(parts))
        taken = [p.take(slice(a, b)) for p, a, b in zip(parts, starts, ends, strict=True) if a < b]
        block, starts = _sorted(EventBatch.concatenate(taken)), ends
        yield replace(block, features=block.features.trimmed()) if width > _NARROW else block
