"""A source that is decoded once, and then read any number of times from a temporary file."""

import copy
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import IO, Protocol, TypeVar

import numpy as np
import zstandard

from levbag.batch.events import EventBatch
from levbag.errors import Failure
from levbag.offline.source import Source

_Item = TypeVar("_Item")


class Follow(Protocol):
    """Passes on what comes from a source, perhaps under a progress bar."""

    def __call__(self, items: Iterable[_Item], source: Source, verb: str) -> Iterable[_Item]: ...


class Recording:
    """A source's batches, compressed in a file that has no name and that only we write."""

    def __init__(self, source: Source, batches: Iterable[EventBatch], file: IO[bytes]) -> None:
        self.name, self.source, self._file = source.name, source, file
        self.rows = 0  # with those that the decoder refused
        self.nbytes = 0  # of the batches, in memory
        self._blocks: list[tuple[int, int]] = []  # offset and length
        for batch in batches:
            packed = zstandard.compress(pickle.dumps(batch), level=1)
            self._blocks.append((file.tell(), file.write(packed)))
            self.rows += len(batch) + len(batch.refusals)
            self.nbytes += batch.nbytes
        file.flush()

    def batches(self) -> Iterator[EventBatch]:
        for offset, length in self._blocks:
            self._file.seek(offset)
            yield pickle.loads(zstandard.decompress(self._file.read(length)))


class Replay(Source):
    """A recording's first rows, or all. Those that could not be read are already rejected."""

    def __init__(self, recording: Recording, limit: int | None = None) -> None:
        original = recording.source
        self.name, self.input, self.label = original.name, original.input, original.label
        self.notes, self.rejections = [], copy.deepcopy(original.rejections)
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
    with ExitStack() as stack:
        try:
            with ExitStack() as unfinished:  # Closing a file on a full disk fails too.
                file = unfinished.enter_context(tempfile.TemporaryFile(prefix="levbag-"))
                recording = Recording(source, follow(source.batches(), source, "Reading"), file)
                stack.push(unfinished.pop_all())
        except OSError as error:
            raise Failure(
                f"Cannot keep the rows of {source.name} in {tempfile.gettempdir()}: "
                f"{error.strerror}. Point TMPDIR at a folder with more room, or give --limit."
            ) from error
        yield recording
