"""CSV and its relatives."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from levbag.errors import BadUsage
from levbag.offline.readers.hints import Hints
from levbag.offline.readers.inference import IsMissing, infer_columns
from levbag.offline.readers.layout import find_dialect, find_headers, find_start
from levbag.offline.readers.splitting import fitted, split_rows, without_totals
from levbag.offline.readers.table import (
    MOST_COLUMNS,
    UNNAMED_INDEX,
    BadRow,
    Row,
    Table,
    look_ahead,
    sample,
)
from levbag.offline.readers.text import Line, line_length
from levbag_core.encoding.values import quoted

_LAYOUT_LINES = 100
_HEADER_ROWS = 1000


def read_delimited(lines: Iterator[Line], is_missing: IsMissing, hints: Hints) -> Table:
    """Read a table whose separator, header and types are found from its first rows."""
    head, lines = look_ahead(lines, _LAYOUT_LINES, line_length)
    notes: list[str] = []
    dialect = find_dialect(head, hints.separator, notes)
    start = find_start(head, dialect)
    if any(text.strip() for number, text in head if number < start):
        notes.append(f"the table begins on line {start}; the text above it is skipped")

    rows = without_totals(split_rows(dropwhile(lambda line: line[0] < start, lines), dialect))
    first, rows = _first_row(rows)
    top, rows = sample(rows, len(first.cells))
    headers = [] if hints.header is False else find_headers(top[:_HEADER_ROWS], is_missing)
    if hints.header and not headers:
        headers = [first]
    if headers:
        # Of two rows, the other one groups the columns or gives their units.
        first = max(headers, key=lambda row: len(set(row.cells) - {""}))
        if len(headers) > 1:
            notes.append(f"the header has two rows; the names on line {first.line} are used")
        # Files that were joined repeat their header.
        skipped = [header.cells for header in headers]
        rows = (row for row in rows if isinstance(row, BadRow) or row.cells not in skipped)
    names = _names(first.cells if headers else [""] * len(first.cells))

    sampled, rows = sample(rows, len(names))
    columns = infer_columns(names, sampled, is_missing, dialect.separator, hints.decimal)
    # Spreadsheets leave separators at the ends of lines.
    while len(columns) > 1 and not any(row.cells[len(columns) - 1] for row in [first, *sampled]):
        columns.pop()
    if len(columns) < len(names):
        rows = (fitted(row, len(columns)) if isinstance(row, Row) else row for row in rows)

    if hints.header is None and not headers:
        notes.append(
            f"no header found, so the columns are called column1 to {columns[-1].name}; "
            f"if line {first.line} is one, give --header"
        )
    elif hints.header is None and all(column.kind != "number" for column in columns):
        notes.append(f"line {first.line} is taken for the header; if it is data, give --no-header")
    return Table(columns, rows, notes)


def _first_row(rows: Iterator[Row | BadRow]) -> tuple[Row, Iterator[Row | BadRow]]:
    top, rows = look_ahead(rows, 1, lambda _: 0)
    if not top:
        raise BadUsage("no valid row: there are only separators")
    if isinstance(first := top[0], BadRow):
        raise BadUsage(f"line {first.line}: {first.problem}")
    if len(first.cells) > MOST_COLUMNS:
        raise BadUsage(f"line {first.line} is over the limit of {MOST_COLUMNS:,} columns")
    return first, rows


def _names(header: Sequence[str]) -> list[str]:
    names = [cell or f"column{number}" for number, cell in enumerate(header, 1)]
    if not header[0] and any(header) and UNNAMED_INDEX not in map(str.casefold, names):
        names[0] = UNNAMED_INDEX
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise BadUsage(
            f"{count} columns are called {quoted(name)}; give each its own name, "
            "or --no-header if that row is data"
        )
    return names
