"""A file or a generator, opened as the records that `produce` sends and `evaluate` learns from."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice

from levbag.batch.events import EventBatch
from levbag.config.schema import InputConfig
from levbag.errors import BadUsage
from levbag.offline.decoding import decoded
from levbag.offline.opening import Opener, open_generated
from levbag.offline.readers.hints import Hints
from levbag.offline.readers.table import BadRow
from levbag.offline.records import Opened, Record, Records, for_json, naming
from levbag.offline.rejections import Rejections
from levbag.offline.roles import ColumnFlags
from levbag_core.generators import Stream


class Source:
    """Records that can be read once, and the `input:` config that matches them.

    Raises `BadUsage` at once if there is no record at all.
    """

    def __init__(
        self,
        name: str,
        records: Records,
        limit: int | None = None,
        fraction_read: Callable[[], float | None] = lambda: None,
        notes: list[str] | None = None,
    ) -> None:
        self.name = name
        self.input = records.input
        self.label = records.label
        self.notes = [] if notes is None else notes
        """The guesses that were made. Reading on may add to them."""
        self.notes += records.notes
        self.rejections = Rejections()
        self.rows_read = 0
        self._limit = limit
        self._fraction_read = fraction_read
        rest = self._good_rows(islice(records.rows, limit))
        if (first := next(rest, None)) is None:
            raise BadUsage(self.rejections.explain_no_valid_row())
        self._records = chain([first], rest)

    def records(self) -> Iterator[Record]:
        """The rows that could be read. The others are added to `rejections`."""
        with naming(self.name):
            yield from self._records

    def batches(self) -> Iterator[EventBatch]:
        """The same rows as events, whose `sources` are line numbers. A batch may have no row.

        What the service's decoder would refuse is in `refusals`, and not yet in `rejections`.
        """
        return decoded(self.records(), self.input)

    def progress(self) -> float | None:
        """From 0 to 1, or None where the end is unknown."""
        of_limit = self.rows_read / self._limit if self._limit else None
        return max((f for f in (of_limit, self._fraction_read()) if f is not None), default=None)

    def _good_rows(self, rows: Iterator[Record | BadRow]) -> Iterator[Record]:
        for row in rows:
            self.rows_read += 1
            if isinstance(row, BadRow):
                self.rejections.add(row)
            else:
                yield row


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
        opened = Opener(config, flags or ColumnFlags(), hints or Hints(), stack).open(name, seed)
        yield _source(opened, limit)


def stream_source(
    name: str, stream: Stream, config: InputConfig, flags: ColumnFlags, limit: int | None = None
) -> Source:
    return _source(open_generated(name, stream, config, flags), limit)


def _source(opened: Opened, limit: int | None) -> Source:
    with naming(opened.name):
        return Source(opened.name, opened.records, limit, opened.fraction_read, opened.notes)
