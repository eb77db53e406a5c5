"""A CSV file's lines as rows of cells. A stray quote costs its own row and no other."""

import csv
import re
from collections.abc import Generator, Iterator, Sequence
from inspect import GEN_CLOSED, getgeneratorstate
from itertools import islice

from levbag.offline.readers.layout import Dialect
from levbag.offline.readers.lines import Lines
from levbag.offline.readers.numbers import looks_numeric
from levbag.offline.readers.table import BadRow, Row
from levbag_core.encoding import limits

_MOST_FOOTNOTES = 20
TOTAL = re.compile(
    r"(?:(?:grand )?totals?|sum|summe|gesamt|totale|totaal|somme|suma|итого|合计|合計) ?:?",
    re.IGNORECASE,
)


def split_rows(lines: Lines, dialect: Dialect, width: int = 0) -> Iterator[Row | BadRow]:
    """Rows of `width` cells, or as many as the first has. It reads no line beyond the row given.

    A last row of numbers that is headed "Total" is left out, unless other rows are so too.
    """
    expects_totals = True
    for row in _split(lines, dialect, width):
        if expects_totals and isinstance(row, Row) and has_totals(row.cells):
            expects_totals = False
            if _are_footnotes(_split(lines.fork(), dialect, len(row.cells))):
                row = BadRow(row.line, "a row of totals, which is no event")
        yield row


def _split(lines: Lines, dialect: Dialect, width: int) -> Iterator[Row | BadRow]:
    # Of the lines that a stray quote swallowed only the last may begin a longer row, so that
    # none is read thrice.
    last_swallowed = 0
    for number, text in lines:
        taken = [text]
        room = limits.RECORD_BYTES if number >= last_swallowed else 0
        feed = _continued(taken, lines, room)
        row: Row | BadRow
        try:
            cells = list(map(str.strip, next(dialect.split(feed))))
        except csv.Error:
            row = BadRow(number, f"a cell is over {limits.RECORD_BYTES:,} characters")
        else:
            if not any(cells):
                continue
            width = width or len(cells)
            row = fitted(Row(number, cells), width)
        ran_out = getgeneratorstate(feed) == GEN_CLOSED
        # Two stray quotes can enclose many rows, but the second then stands before text.
        if ran_out or (len(taken) > 1 and not (isinstance(row, Row) and dialect.rows(taken))):
            row = BadRow(number, f"a quote ({dialect.quote}) is opened and not closed")
            last_swallowed = max(last_swallowed, lines.number - 1)
            lines.put_back(taken[1:])
        yield row


def _continued(taken: list[str], lines: Lines, room: int) -> Generator[str, None, None]:
    """The line in `taken`, and as many more as the parser asks for, which are added to it."""
    yield f"{taken[0]}\n"
    while (room := room - len(taken[-1]) - 1) > 0 and (line := next(lines, None)):
        taken.append(line[1])
        yield f"{line[1]}\n"


def fitted(row: Row, width: int) -> Row | BadRow:
    if len(row.cells) == width:
        return row
    if len(row.cells) > width and not any(row.cells[width:]):
        return Row(row.line, row.cells[:width])
    return BadRow(row.line, f"expected {width} fields, found {len(row.cells)}")


def has_totals(cells: Sequence[str]) -> bool:
    filled = filter(None, cells)
    return bool(TOTAL.fullmatch(next(filled, ""))) and all(map(looks_numeric, filled))


def _are_footnotes(rest: Iterator[Row | BadRow]) -> bool:
    is_bad = all(isinstance(row, BadRow) for row in islice(rest, _MOST_FOOTNOTES))
    return is_bad and next(rest, None) is None
