"""A file or a generator, opened as the records that `produce` sends and `evaluate` learns from."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path

from levbag.config.schema import InputConfig
from levbag.errors import BadUsage
from levbag.offline.formats import open_parquet, read_text
from levbag.offline.readers.generated import read_stream
from levbag.offline.readers.hints import Hints
from levbag.offline.readers.table import BadRow
from levbag.offline.readers.text import STANDARD_INPUT, open_file
from levbag.offline.records import Record, Records, for_json
from levbag.offline.rejections import Rejections
from levbag.offline.roles import ColumnFlags
from levbag.offline.table_records import table_records
from levbag_core.generators import Stream, is_generator, open_stream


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
        with _naming(self.name):
            yield from self._records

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
    """Open a file, "-" or a generator such as `SEA(50)`, for at most `limit` rows."""
    config, flags = for_json(config or InputConfig()), flags or ColumnFlags()
    hints = hints or Hints()
    if is_generator(name) and not Path(name).exists():
        try:
            stream = open_stream(name, seed)
        except ValueError as error:
            raise BadUsage(str(error)) from None
        yield stream_source(name, stream, config, flags, limit)
        return
    shown = "standard input" if name == STANDARD_INPUT else name
    with ExitStack() as stack:
        with _naming(shown):
            file = stack.enter_context(open_file(name))
            if file.is_parquet:
                parquet = open_parquet(stack.enter_context(file.seekable()))
                records = table_records(parquet.table(), flags, config)
                source = Source(shown, records, limit, parquet.fraction_read)
            else:
                records = read_text(file.pieces(hints.encoding), flags, config, hints)
                source = Source(shown, records, limit, file.fraction_read, file.notes)
        yield source


def stream_source(
    name: str, stream: Stream, config: InputConfig, flags: ColumnFlags, limit: int | None = None
) -> Source:
    with _naming(name):
        records = table_records(read_stream(stream), flags, config)
    return Source(name, records, min(limit or stream.length, stream.length))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except BadUsage as error:
        raise BadUsage(f"{name}: {error}") from error
