"""A source that is parsed once, and then read any number of times from a temporary file."""

import copy
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

import msgspec
import zstandard

from levbag.errors import Failure
from levbag.offline.decoding import SourceRecord
from levbag.offline.readers.table import look_ahead
from levbag.offline.records import SourceRows
from levbag.offline.source import Source

_BLOCK_ROWS = 4096


class Recording:
    def __init__(self, source: Source, file: IO[bytes]) -> None:
        self.name = source.name
        self.rows = 0
        self.nbytes = 0  # of the records' values
        self._source = source
        self._file = file
        self._blocks: list[tuple[int, int]] = []  # offset and length

    def add(self, records: Iterator[SourceRecord]) -> None:
        while block := look_ahead(records, _BLOCK_ROWS, lambda record: len(record.value))[0]:
            packed = zstandard.compress(msgspec.msgpack.encode(block), level=1)
            self._blocks.append((self._file.tell(), len(packed)))
            self._file.write(packed)
            self.rows += len(block)
            self.nbytes += sum(len(record.value) for record in block)
        self._file.flush()

    def replay(self, limit: int | None = None) -> Source:
        """The source from its start. The rows that could not be read are already rejected."""
        original = self._source
        records = SourceRows(self._records(), original.input, original.label)
        source = Source(self.name, records, limit=limit or self.rows)
        source.rejections = copy.deepcopy(original.rejections)
        source.rows_read += original.rejections.count
        return source

    def _records(self) -> Iterator[SourceRecord]:
        for offset, length in self._blocks:
            self._file.seek(offset)
            packed = zstandard.decompress(self._file.read(length))
            yield from msgspec.msgpack.decode(packed, type=list[SourceRecord])


@contextmanager
def recorded(source: Source, records: Iterable[SourceRecord]) -> Iterator[Recording]:
    """`records` are those of `source`, which the caller may have put under a progress bar."""
    with ExitStack() as stack:
        try:
            with ExitStack() as unfinished:  # Closing a file on a full disk fails too.
                file = unfinished.enter_context(tempfile.TemporaryFile(prefix="levbag-"))
                recording = Recording(source, file)
                recording.add(iter(records))
                stack.push(unfinished.pop_all())
        except OSError as error:
            raise Failure(
                f"Cannot keep the rows of {source.name} in {tempfile.gettempdir()}: "
                f"{error.strerror}. Point TMPDIR at a folder with more room, or give --limit."
            ) from error
        yield recording
