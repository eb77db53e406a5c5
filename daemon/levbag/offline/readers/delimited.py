"""CSV and its relatives."""

import csv
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from levbag.errors import BadUsage
from levbag.events.event import quoted
from levbag.offline.readers.inference import IsMissing, infer_columns
from levbag.offline.readers.layout import Dialect, find_dialect, find_headers, find_start
from levbag.offline.readers.table import BadRow, Row, Table, look_ahead, sample
from levbag.offline.readers.text import Line

_LAYOUT_LINES = 100
_HEADER_ROWS = 1000
# What we call a first column without a name: pandas and R write the row's name there.
_UNNAMED_INDEX = "id"


def read_delimited(lines: Iterator[Line], is_missing: IsMissing) -> Table:
    """Read a table whose separator, header and types are found from its first rows."""
    head, lines = look_ahead(lines, _LAYOUT_LINES)
    dialect = find_dialect(head)
    start = find_start(head, dialect)
    notes = []
    if any(text.strip() for number, text in head if number < start):
        notes.append(f"the table begins on line {start}; the text above it is skipped")

    rows = _rows(dropwhile(lambda line: line[0] < start, lines), dialect)
    top, rows = look_ahead(rows, _HEADER_ROWS)
    if not top:
        raise BadUsage("no valid row: there are only separators")
    if isinstance(first := top[0], BadRow):
        raise BadUsage(f"line {first.line}: {first.problem}")
    headers = find_headers([row for row in top if isinstance(row, Row)], is_missing)
    if headers:
        # Of two rows, the other one groups the columns or gives their units.
        first = max(headers, key=lambda row: len(set(row.cells) - {""}))
        names = _names(first.cells)
        if len(headers) > 1:
            notes.append(f"the header has two rows; the names on line {first.line} are used")
        # Files that were joined repeat their header.
        skipped = [header.cells for header in headers]
        rows = (row for row in rows if isinstance(row, BadRow) or row.cells not in skipped)
    else:
        names = _names([""] * len(first.cells))
        notes.append(f"no header found, so the columns are called column1 to {names[-1]}")

    sampled, rows = sample(rows, len(names))
    columns = infer_columns(names, sampled, is_missing, dialect.separator)
    # Spreadsheets leave separators at the ends of lines.
    while len(columns) > 1 and not any(row.cells[len(columns) - 1] for row in [first, *sampled]):
        columns.pop()
    if len(columns) < len(names):
        rows = (_fitted(row, len(columns)) if isinstance(row, Row) else row for row in rows)
    return Table(columns, rows, notes)


def _names(header: Sequence[str]) -> list[str]:
    names = [cell or f"column{number}" for number, cell in enumerate(header, 1)]
    if not header[0] and any(header) and _UNNAMED_INDEX not in map(str.casefold, names):
        names[0] = _UNNAMED_INDEX
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise BadUsage(f"{count} columns are called {quoted(name)}; give each its own name")
    return names


def _rows(lines: Iterator[Line], dialect: Dialect) -> Iterator[Row | BadRow]:
    """Split lines into rows that are as wide as the first."""
    feed = _Rewindable(lines)
    reader = iter(dialect.split(feed))
    width = 0
    while True:
        feed.taken.clear()
        row: Row | BadRow
        try:
            cells = list(map(str.strip, next(reader)))
        except StopIteration:
            return
        except csv.Error as error:
            row = BadRow(feed.taken[0][0], str(error))
        else:
            if not any(cells):
                continue
            width = width or len(cells)
            row = _fitted(Row(feed.taken[0][0], cells), width)
        if feed.ran_out or (isinstance(row, BadRow) and len(feed.taken) > 1):
            row = BadRow(row.line, f"a quote ({dialect.quote}) is opened and not closed")
            feed.rewind()
        yield row


def _fitted(row: Row, width: int) -> Row | BadRow:
    if len(row.cells) == width:
        return row
    if len(row.cells) > width and not any(row.cells[width:]):
        return Row(row.line, row.cells[:width])
    return BadRow(row.line, f"expected {width} fields, found {len(row.cells)}")


class _Rewindable:
    """Lines for the CSV parser, which can be taken back when a stray quote swallows them."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self._lines = lines
        self._again: deque[Line] = deque()
        self.taken: list[Line] = []
        self.ran_out = False

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        line = self._again.popleft() if self._again else next(self._lines, None)
        if line is None:
            self.ran_out = True
            raise StopIteration
        self.taken.append(line)
        return line[1]

    def rewind(self) -> None:
        """Offer again all but the first of the lines taken."""
        self._again.extendleft(reversed(self.taken[1:]))
        self.ran_out = False
