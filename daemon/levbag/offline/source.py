"""A file or a generator, opened as the records that `produce` sends and `evaluate` learns from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from levbag.batch.events import EventBatch
from levbag.batch.refusals import Refusal, Tombstone
from levbag.codecs.decoder import Decoder
from levbag.config.aggregates import DEFAULT_MEMORY
from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.checks.stream import StreamChecks
from levbag.offline.decoding import RecordChunk, SourceRecord
from levbag.offline.event_chunks import EventChunk
from levbag.offline.history.carried import with_records
from levbag.offline.opening import Opener, open_generated, shown
from levbag.offline.readers.hints import Hints
from levbag.offline.readers.table import BadRow
from levbag.offline.records import Item, SourceRows, for_json, in_chunks, naming
from levbag.offline.rejections import Rejections
from levbag.offline.roles import ColumnFlags
from levbag_core.aggregates.layout import Definition
from levbag_core.features.input_rules import feature_name
from levbag_core.generators import Stream

_Item = TypeVar("_Item")
_HELD_BYTES = 2**18


class Follow(Protocol):
    """Passes on what comes from a source, perhaps under a progress bar."""

    def __call__(self, items: Iterable[_Item], source: "Source", verb: str) -> Iterable[_Item]: ...


class Timing(NamedTuple):
    """What is known of a source that is in the order of its events' times."""

    events: int
    end: int  # the time of its latest event or label, leaving out any from the far future
    has_label_times: bool
    first: int  # the earliest time
    last: int  # the latest, even if it is from the far future
    has_label_dates: bool = False  # Labels have no time of day, and come at the end of their days.


class Source:
    """Rows that can be read once, as records or as batches, and the `input:` config for them.

    Raises `BadUsage` at once if there is no row that can be read.
    """

    def __init__(self, name: str, rows: SourceRows, limit: int | None = None) -> None:
        self.name = name
        self.input = rows.input
        self.label, self.columns = rows.label, rows.columns
        self.only_class = rows.only_class
        self.notes = rows.notes
        self.said_notes: list[str] = []  # Notes move here once the user has seen them.
        self.has_ids = rows.has_ids
        self.checks: StreamChecks | None = None
        self.warnings: list[str] = []  # what `checks` found, once the last row has been read
        self.label_time, self.kept = rows.label_time, rows.kept
        own_time = rows.input.time and feature_name(rows.input.time)
        # The fields, beside the label, that tell of it, and that no event is sent with.
        self.withheld = [name for name in [rows.label_time] if name and name != own_time]
        self.definitions: tuple[Definition, ...] = ()  # of the aggregates that its rows are for
        self.aggregates_memory: int | str = DEFAULT_MEMORY
        self.timing: Timing | None = None
        self.rejections = Rejections()
        self.deletions = 0  # changes in an envelope that leave no row
        self.rows_read = 0
        self._limit = limit
        self._fraction_read = rows.fraction_read
        items = rows.rows if limit is None else _limited(rows.rows, limit)
        with naming(name):
            for item in items:
                is_bad = isinstance(item, EventChunk) and len(item.problems) == len(item.lines)
                if not (is_bad or isinstance(item, BadRow)):
                    self._items = chain([item], items)
                    return
                self._count(item)
            raise BadUsage(self.rejections.explain_no_valid_row())

    def records(self) -> Iterator[SourceRecord]:
        """The rows that could be read. The others are added to `rejections`."""
        with naming(self.name):
            for item in self._checked_items() if self.checks else self._items:
                for row in item.rows() if isinstance(item, EventChunk) else [item]:
                    self._count(row)
                    if isinstance(row, SourceRecord):
                        yield row

    def batches(self) -> Iterator[EventBatch]:
        """The same rows as events, whose `sources` are line numbers. A batch may have no row.

        What the service's decoder would refuse is in `refusals`, and not yet in `rejections`.
        """
        decoder = Decoder(self.input, kept=self.kept)
        with naming(self.name):
            for chunk in in_chunks(self._items):
                self._count(chunk)
                yield from map(self._checked, chunk.batches(decoder))
        self._finish_checks()

    def batches_with_records(self) -> Iterator[EventBatch]:
        """As `batches`, and each row carries its record."""
        decoder = Decoder(self.input, kept=self.kept)
        with naming(self.name):
            for chunk in in_chunks(self._items):
                self._count(chunk)
                rows = chunk.rows() if isinstance(chunk, EventChunk) else chunk.rows
                records = {at: r for at, r in enumerate(rows) if isinstance(r, SourceRecord)}
                # Positions stand in for lines, as a JSON array may have all its rows on one.
                for batch in replace(chunk, lines=np.arange(len(chunk.lines))).batches(decoder):
                    own = [records[at] for at in batch.sources.tolist()]
                    refusals = [Refusal(records[at].line, why) for at, why in batch.refusals]
                    lines = chunk.lines[batch.sources]
                    yield replace(with_records(batch, own), sources=lines, refusals=refusals)

    def reject(self, refusals: Sequence[Refusal]) -> None:
        """Adds what the service would send to its dead letters."""
        faults = [refusal for refusal in refusals if not isinstance(refusal.cause, Tombstone)]
        for line, cause in sorted(faults, key=lambda refusal: refusal.source):
            self.rejections.add(BadRow(line, cause.detail))
        self.deletions += len(refusals) - len(faults)

    def progress(self) -> float | None:
        """From 0 to 1, or None where the end is unknown."""
        of_limit = self.rows_read / self._limit if self._limit else None
        return max((f for f in (of_limit, self._fraction_read()) if f is not None), default=None)

    def _checked(self, batch: EventBatch) -> EventBatch:
        if self.checks:
            self.checks.add(batch)
        return batch

    def _checked_items(self) -> Iterator[Item]:
        """Decodes the rows only after they have been passed on, so that none waits for a chunk."""
        decoder, held, size = Decoder(self.input, kept=self.kept), list[Item](), 0

        def check_held() -> None:
            for chunk in in_chunks(iter(held)):
                for batch in chunk.batches(decoder):
                    self._checked(batch)
            held.clear()

        for item in self._items:
            yield item
            held.append(item)
            size += len(item.value) if isinstance(item, SourceRecord) else 1
            if isinstance(item, EventChunk) or size >= _HELD_BYTES:
                check_held()
                size = 0
        check_held()
        self._finish_checks()

    def _finish_checks(self) -> None:
        if self.checks:
            notes, self.warnings = self.checks.findings()
            self.notes += notes

    def _count(self, item: Item | RecordChunk) -> None:
        if isinstance(item, BadRow):
            self.rejections.add(item)
        if isinstance(item, BadRow | SourceRecord):
            self.rows_read += 1
            return
        self.rows_read += len(item.lines)
        for at, problem in item.problems.items():
            self.rejections.add(BadRow(int(item.lines[at]), problem))


def _limited(items: Iterator[Item], limit: int) -> Iterator[Item]:
    while limit > 0 and (item := next(items, None)):
        if isinstance(item, EventChunk):
            problems = {at: problem for at, problem in item.problems.items() if at < limit}
            item = replace(item, lines=item.lines[:limit], problems=problems)
        limit -= len(item.lines) if isinstance(item, EventChunk) else 1
        yield item


@contextmanager
def open_source(
    name: str,
    config: InputConfig | None = None,
    flags: ColumnFlags | None = None,
    hints: Hints | None = None,
    *,
    limit: int | None = None,
    seed: int = 1,
) -> Iterator[Source]:
    """Open a file, "-", a generator such as `SEA(50)` or a join, for at most `limit` rows."""
    with ExitStack() as stack:
        config = for_json(config or InputConfig())
        rows = Opener(config, flags or ColumnFlags(), hints or Hints(), stack).open(name, seed)
        yield Source(shown(name), rows, limit)


def stream_source(
    name: str, stream: Stream, config: InputConfig, flags: ColumnFlags, limit: int | None = None
) -> Source:
    return Source(name, open_generated(name, stream, config, flags), limit)
