"""A file or a generator, opened as the records that `produce` sends and `evaluate` learns from."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path

from levbag.config.schema import InputConfig
from levbag.errors import BadUsage
from levbag.events.values import Markers, as_number
from levbag.offline.json_records import json_records
from levbag.offline.readers.arff import read_arff
from levbag.offline.readers.delimited import read_delimited
from levbag.offline.readers.generated import read_stream
from levbag.offline.readers.json_lines import read_json_lines
from levbag.offline.readers.table import BadRow, look_ahead
from levbag.offline.readers.text import STANDARD_INPUT, Line, open_text
from levbag.offline.records import Record, Records
from levbag.offline.rejections import Rejections
from levbag.offline.roles import ColumnFlags
from levbag.offline.table_records import table_records
from levbag_core.generators import Stream, is_generator, open_stream

_FORMAT_LINES = 20
_ARFF_HEADER = re.compile(r"@(relation|attribute)\b", re.IGNORECASE)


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
    ) -> None:
        self.name = name
        self.input = records.input
        self.label = records.label
        self.notes = records.notes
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
    *,
    limit: int | None = None,
    seed: int = 1,
) -> Iterator[Source]:
    """Open a file, "-" or a generator such as `SEA(50)`, for at most `limit` rows."""
    config, flags = config or InputConfig(), flags or ColumnFlags()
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
            file = stack.enter_context(open_text(name))
            records = _read(file.lines(), flags, config)
            source = Source(shown, records, limit, file.fraction_read)
        yield source


def stream_source(
    name: str, stream: Stream, config: InputConfig, flags: ColumnFlags, limit: int | None = None
) -> Source:
    with _naming(name):
        records = table_records(read_stream(stream), flags, config)
    return Source(name, records, min(limit or stream.length, stream.length))


def _read(lines: Iterator[Line], flags: ColumnFlags, config: InputConfig) -> Records:
    """Choose the reader by what the file holds, as names mislead and pipes have none."""
    comments: list[Line] = []
    for line in lines:
        if not line[1].lstrip().startswith("%") and line[1].strip():
            head, lines = look_ahead(chain([line], lines), _FORMAT_LINES)
            break
        if line[1].strip():
            comments = [line]  # It may be a CSV header, whose first name begins with "%".
    else:
        raise BadUsage("no valid row: the file is empty")
    starts = [text.strip() for _, text in head if text.strip()]
    if _ARFF_HEADER.match(starts[0]):
        return table_records(read_arff(lines), flags, config)
    if re.match(r"\[\s*(\{|$)", starts[0]) or starts[0] == "{":
        raise BadUsage(
            "this is one JSON document, not JSON Lines; put one object on each line, "
            "as `jq -c '.[]'` does for an array"
        )
    if any(re.match(r'\{\s*["\'}]', start) for start in starts):
        return json_records(read_json_lines(chain(comments, lines)), flags, config)
    table = read_delimited(chain(comments, lines), _missing_test(config))
    return table_records(table, flags, config)


def _missing_test(config: InputConfig) -> Callable[[str], bool]:
    """Whether a cell would be missing in a column of numbers, and so says nothing of its type."""
    markers = Markers(config.missing)

    def is_missing(cell: str) -> bool:
        number = as_number(cell)
        return (number is not None and math.isnan(number)) or (bool(markers) and cell in markers)

    return is_missing


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except BadUsage as error:
        raise BadUsage(f"{name}: {error}") from error
