"""CSV and its relatives."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from levbag.errors import BadUsage
from levbag.offline.readers.cells import Cells, as_texts, different_texts
from levbag.offline.readers.chunking import read_chunks, unquoted_columns
from levbag.offline.readers.hints import Hints
from levbag.offline.readers.inference import IsMissing, infer_columns
from levbag.offline.readers.layout import Dialect, find_dialect, find_headers, find_start
from levbag.offline.readers.lines import Line, Lines, line_length
from levbag.offline.readers.numbers import looks_numeric
from levbag.offline.readers.splitting import TOTAL, fitted, has_totals, split_rows
from levbag.offline.readers.table import (
    MOST_COLUMNS,
    UNNAMED_INDEX,
    BadRow,
    Row,
    SourceTable,
    look_ahead,
    sample_rows,
)
from levbag_core.encoding import limits
from levbag_core.encoding.values import quoted

_LAYOUT_LINES = 100
_HEADER_ROWS = 1000


def read_delimited(lines: Lines, is_missing: IsMissing, hints: Hints) -> SourceTable:
    """Read a table whose separator, header and types are found from its first rows."""
    head, _ = look_ahead(lines.fork(), _LAYOUT_LINES, line_length)
    notes: list[str] = []
    dialect = find_dialect(head, hints.separator, notes)
    start = find_start(head, dialect)
    lines.skip(start - lines.number)
    if any(text.strip() for number, text in head if number < start):
        notes.append(f"the table begins on line {start}; the text above it is skipped")

    if hints.header is not False and _has_row_names(head, start, dialect):
        _, header = next(lines)
        lines.put_back([dialect.quote * 2 + dialect.separator + header.lstrip(" ")])
        notes.append(
            f"the header on line {start} is one field short, so each row's first field is taken "
            "for its name, as R writes it; if not, add the missing name to the header"
        )
    first = _first_row(split_rows(lines.fork(), dialect))
    width = len(first.cells)
    top = _sample(split_rows(lines.fork(), dialect), min(_HEADER_ROWS, sample_rows(width)))
    headers = [] if hints.header is False else find_headers(top, is_missing)
    if hints.header and not headers:
        headers = [first]
    if headers:
        # Of two rows, the other one groups the columns or gives their units.
        first = max(headers, key=lambda row: len(set(row.cells) - {""}))
        if len(headers) > 1:
            notes.append(f"the header has two rows; the names on line {first.line} are used")
    names = _names(first.cells if headers else [""] * width)
    skipped = [header.cells for header in headers]  # Files that were joined repeat their header.

    def data_rows(lines: Lines, kept: int) -> Iterator[Row | BadRow]:
        for row in split_rows(lines, dialect, width):
            if isinstance(row, BadRow) or row.cells not in skipped:
                yield row if isinstance(row, BadRow) else fitted(row, kept)

    sampled = _sample(data_rows(lines.fork(), width), sample_rows(width))
    columns = infer_columns(names, sampled, is_missing, dialect.separator, hints.decimal)
    # Spreadsheets leave separators at the ends of lines.
    while len(columns) > 1 and not any(row.cells[len(columns) - 1] for row in [first, *sampled]):
        columns.pop()

    if hints.header is None and not headers:
        notes.append(
            f"no header found, so the columns are called column1 to {columns[-1].name}; "
            f"if line {first.line} is one, give --header"
        )
    elif hints.header is None and all(column.kind != "number" for column in columns):
        notes.append(f"line {first.line} is taken for the header; if it is data, give --no-header")
    kept = len(columns)
    split = partial(_regular_columns, dialect, skipped, width, kept)
    return SourceTable(columns, read_chunks(lines, kept, split, data_rows(lines, kept)), notes)


def _has_row_names(head: Sequence[Line], start: int, dialect: Dialect) -> bool:
    """R's `write.table` begins each row with a unique name, and has no header for that column."""
    header, *rows = (dialect.cells(text) for number, text in head if number >= start)
    rows = [row for row in rows if any(row)]
    longer = [row for row in rows if len(row) == len(header) + 1]
    # R quotes the names, and calls a row that was drawn twice "7" and "7.1".
    are_quoted = all(
        text.startswith(dialect.quote) for n, text in head if n > start and text.strip()
    )
    firsts = (row[0] for row in longer)
    names = {name for name in firsts if are_quoted or name.isdecimal() or not looks_numeric(name)}
    return (
        all(cell and not looks_numeric(cell) for cell in header)
        and any(row[-1] for row in longer)  # Otherwise the rows only end in a separator.
        and len(names) == len(longer) > max(2, 0.8 * len(rows))
    )


def _regular_columns(
    dialect: Dialect, headers: list[Sequence[str]], width: int, kept: int, texts: list[str]
) -> list[Cells] | None:
    """The first `kept` columns, if no line is blank, a header, totals or a bad row."""
    if max(map(len, texts)) > limits.RECORD_BYTES:
        return None
    # Spaces in a row are one separator, which only `csv` knows.
    quotes = dialect.quote + " " * (dialect.separator == " ")
    if (columns := unquoted_columns(texts, dialect.separator, quotes)) is None:
        rows = dialect.rows(texts)
        if len(rows) != len(texts) or set(map(len, rows)) != {width}:
            return None
        columns = [list(map(str.strip, column)) for column in zip(*rows, strict=True)]
    if len(columns) != width or any(different_texts(cells) != {""} for cells in columns[kept:]):
        return None
    # Such rows show in their first cell, which spares most chunks a look at each row.
    starts = different_texts(columns[0])
    may_have_header = any(header[0] in starts for header in headers)
    if may_have_header or "" in starts or any(map(TOTAL.fullmatch, starts)):
        for row in map(list, zip(*map(as_texts, columns), strict=True)):
            if row in headers or not any(row) or has_totals(row):
                return None
    return columns[:kept]


def _sample(rows: Iterator[Row | BadRow], count: int) -> list[Row]:
    """The good rows among the first ones."""
    head, _ = look_ahead(
        rows, count, lambda row: sum(map(len, row.cells)) if isinstance(row, Row) else 0
    )
    return [row for row in head if isinstance(row, Row)]


def _first_row(rows: Iterator[Row | BadRow]) -> Row:
    if (first := next(rows, None)) is None:
        raise BadUsage("no valid row: there are only separators")
    if isinstance(first, BadRow):
        raise BadUsage(f"line {first.line}: {first.problem}")
    if len(first.cells) > MOST_COLUMNS:
        raise BadUsage(f"line {first.line} is over the limit of {MOST_COLUMNS:,} columns")
    return first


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
