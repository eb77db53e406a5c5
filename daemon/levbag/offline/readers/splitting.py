"""A CSV file's lines as rows of cells. A stray quote costs its own row and no other."""

import csv
import re
from collections import deque
from collections.abc import Iterator

from levbag.offline.readers.layout import Dialect
from levbag.offline.readers.numbers import looks_numeric
from levbag.offline.readers.table import BadRow, Row
from levbag.offline.readers.text import Line
from levbag_core.encoding import limits

_MOST_FOOTNOTES = 20
_TOTAL = re.compile(
    r"(?:(?:grand )?totals?|sum|summe|gesamt|totale|totaal|somme|suma|итого|合计|合計) ?:?",
    re.IGNORECASE,
)


def split_rows(lines: Iterator[Line], dialect: Dialect) -> Iterator[Row | BadRow]:
    """Split lines into rows that are as wide as the first."""
    feed = _Rewindable(lines)
    reader = iter(dialect.split(feed))
    width = 0
    while True:
        feed.start_row()
        row: Row | BadRow
        try:
            cells = list(map(str.strip, next(reader)))
        except StopIteration:
            return
        except csv.Error:
            row = BadRow(feed.taken[0][0], f"a cell is over {limits.RECORD_BYTES:,} characters")
        else:
            if not any(cells):
                continue
            width = width or len(cells)
            row = fitted(Row(feed.taken[0][0], cells), width)
        if feed.ran_out or (len(feed.taken) > 1 and not _is_one_row(row, feed.taken, dialect)):
            row = BadRow(row.line, f"a quote ({dialect.quote}) is opened and not closed")
            feed.rewind()
        yield row


def fitted(row: Row, width: int) -> Row | BadRow:
    if len(row.cells) == width:
        return row
    if len(row.cells) > width and not any(row.cells[width:]):
        return Row(row.line, row.cells[:width])
    return BadRow(row.line, f"expected {width} fields, found {len(row.cells)}")


def without_totals(rows: Iterator[Row | BadRow]) -> Iterator[Row | BadRow]:
    """Leave out a last row of numbers that is headed "Total", unless other rows are so too."""
    for row in rows:
        if isinstance(row, BadRow) or not _has_totals(row):
            yield row
            continue
        footnotes: list[BadRow] = []
        while isinstance(after := next(rows, None), BadRow) and len(footnotes) < _MOST_FOOTNOTES:
            footnotes.append(after)
        if after is None:
            yield from (BadRow(row.line, "a row of totals, which is no event"), *footnotes)
        else:
            yield from (row, *footnotes, after)
            yield from rows


def _has_totals(row: Row) -> bool:
    filled = filter(None, row.cells)
    return bool(_TOTAL.fullmatch(next(filled, ""))) and all(map(looks_numeric, filled))


def _is_one_row(row: Row | BadRow, lines: list[Line], dialect: Dialect) -> bool:
    """Two stray quotes can enclose many rows, but the second then stands before text."""
    return isinstance(row, Row) and dialect.is_well_quoted(text for _, text in lines)


class _Rewindable:
    """Lines for the CSV parser, which can be taken back when a stray quote swallows them."""

    def __init__(self, lines: Iterator[Line]) -> None:
        self._lines = lines
        self._again: deque[Line] = deque()
        self._room = 0
        self.taken: list[Line] = []
        self.ran_out = False

    def start_row(self) -> None:
        self.taken.clear()
        self.ran_out = False
        # Of the lines taken back only the last may begin a longer row, so none is read thrice.
        self._room = 1 if len(self._again) > 1 else limits.RECORD_BYTES

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        line = None
        if self._room > 0:
            line = self._again.popleft() if self._again else next(self._lines, None)
        if line is None:
            self.ran_out = True
            raise StopIteration
        self.taken.append(line)
        self._room -= len(line[1])
        return line[1]

    def rewind(self) -> None:
        """Offer again all but the first of the lines taken."""
        self._again.extendleft(reversed(self.taken[1:]))
