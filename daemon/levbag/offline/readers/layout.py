"""How a CSV file is laid out: its separator, its quotes, and where its table begins."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from levbag.errors import BadUsage
from levbag.offline.readers.inference import IsMissing
from levbag.offline.readers.lines import Line
from levbag.offline.readers.numbers import looks_numeric
from levbag.offline.readers.table import Row
from levbag_core.encoding import limits

if TYPE_CHECKING:
    from _csv import Reader

# Of two that fit equally well the earlier wins: commas also occur in numbers and prose.
_SEPARATORS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)

csv.field_size_limit(limits.RECORD_BYTES)


@dataclass(frozen=True)
class Dialect:
    """The characters that separate and quote a CSV file's cells."""

    separator: str
    quote: str

    def split(self, lines: Iterable[str], strict: bool = False) -> "Reader":
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=True,
            strict=strict,
        )

    def rows(self, lines: Iterable[str]) -> list[list[str]]:
        """The rows in some lines; none if a quote is out of place."""
        try:
            return list(self.split(lines, strict=True))
        except csv.Error:
            return []

    def cells(self, line: str) -> list[str]:
        """The cells of one line taken by itself; none if it cannot be split."""
        try:
            return [cell.strip() for cell in next(self.split([line.strip(" ")]), [])]
        except csv.Error:
            return []


def find_dialect(head: Sequence[Line], separator: str | None, notes: list[str]) -> Dialect:
    """The dialect that splits most of the first lines into the same number of cells."""
    lines = [text for _, text in head if text.strip()]
    if separator is not None:
        dialect = _with_quotes(separator, lines)
        if _usual_width(dialect, lines)[0] == 1:
            raise BadUsage(f"no columns found: --separator is {separator!r}, which splits no line")
        return dialect
    if (hint := _EXCEL_HINT.fullmatch(lines[0])) and hint[1] not in "\"'":
        return _with_quotes(hint[1], lines)
    candidates = [_with_quotes(separator, lines) for separator in _SEPARATORS]
    fits = {dialect: _usual_width(dialect, lines)[1] for dialect in candidates}
    best, rival = sorted(fits, key=lambda dialect: -fits[dialect])[:2]
    if fits[best] >= len(lines) / 4:
        if fits[rival] == fits[best]:
            notes.append(
                f"the separator is taken to be {best.separator!r}; "
                f"if it is {rival.separator!r}, give --separator"
            )
        return best
    spaces = _with_quotes(" ", lines)
    if _usual_width(spaces, lines)[1] > len(lines) * 0.9:
        return spaces
    raise BadUsage(
        "no columns found; give at least one feature and the label, and --separator if they "
        "are not separated by commas, semicolons, tabs or '|'"
    )


def find_start(head: Sequence[Line], dialect: Dialect) -> int:
    """The number of the table's first line, after any title or comments."""
    width, _ = _usual_width(dialect, [text for _, text in head])
    for number, text in _after_preamble(head, dialect, width):
        cells = dialect.cells(text)
        filled = sum(map(bool, cells))
        is_comment = text.startswith("#") and len(cells) != width
        is_title = filled < 2 or (len(cells) < width and filled <= width / 2)
        if not (is_comment or is_title):
            return number
    return head[0][0]


def _after_preamble(head: Sequence[Line], dialect: Dialect, width: int) -> Sequence[Line]:
    """A spreadsheet's notes are rows with gaps, then an empty row, then a full row of names."""
    follows_blank = False
    for index, (_, text) in enumerate(head):
        filled = [cell for cell in dialect.cells(text) if cell]
        if len(filled) >= width:
            return head[index:] if follows_blank and not any(map(looks_numeric, filled)) else head
        if len(filled) > width / 2:
            break
        follows_blank = not filled
    return head


def find_headers(rows: Sequence[Row], is_missing: IsMissing) -> Sequence[Row]:
    """The rows at the top that describe the columns: none, one or two."""
    below = [row.cells for row in rows[1:] if row.cells != rows[0].cells]
    if not _is_header(rows[0].cells, below, is_missing):
        return []
    if len(below) < 2 or any(map(looks_numeric, below[0])):
        return rows[:1]
    if all(map(is_missing, below[0])):  # Units, where each is a dash.
        return rows[:2]
    # One word among numbers is a bad value. Two, and no number beside them, are a header.
    words_over_numbers = sum(
        not is_missing(cell) and all(looks_numeric(c) or is_missing(c) for c in rest) and any(rest)
        for cell, *rest in zip(*below, strict=True)
    )
    # So is one, in a row that has nothing in common with those below it and has a gap.
    stands_apart = any(map(is_missing, below[0])) and not any(
        cell and cell in rest for cell, *rest in zip(*below, strict=True)
    )
    return rows[:2] if words_over_numbers > (0 if stands_apart else 1) else rows[:1]


def _is_header(first: Sequence[str], rest: Sequence[Sequence[str]], is_missing: IsMissing) -> bool:
    """Whether the first row is unlike the rows below it."""
    if list(first) == [str(index) for index in range(len(first))] and first not in rest:
        return True  # pandas numbers the columns that have no names
    recurs = []
    for index, cell in enumerate(first):
        below = [row[index] for row in rest if not is_missing(row[index])]
        if is_missing(cell) or not below:
            continue
        if sum(map(looks_numeric, below)) > len(below) / 2:
            if not looks_numeric(cell) and cell not in below:
                return True
        elif cell in below or len(set(below)) <= len(below) / 2:
            recurs.append(cell in below)
    numbers = [cell for cell in first if looks_numeric(cell)]
    if not numbers:
        return sum(recurs) <= len(recurs) / 2
    # Years and indices can name columns; then only the categories can tell.
    distinct_integers = len(set(numbers)) == len(numbers) and all(map(str.isdigit, numbers))
    return distinct_integers and bool(recurs) and not any(recurs)


def _usual_width(dialect: Dialect, lines: Sequence[str]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many lines have it.

    A quoted cell may span lines. From a quote that is out of place on, each line is by itself.
    """
    widths, reader = Counter[int](), dialect.split(lines, strict=True)
    with suppress(csv.Error):
        for row in reader:
            widths[len(row)] += reader.line_num - widths.total()
    widths.update(len(dialect.cells(line)) for line in lines[widths.total() :])
    return next(((width, count) for width, count in widths.most_common() if width > 1), (1, 0))


def _with_quotes(separator: str, lines: Sequence[str]) -> Dialect:
    def quoted_cells(quote: str) -> int:
        edge = re.escape(separator)
        cell = re.compile(rf"(?:^|{edge}) ?{quote}[^{quote}]*{quote}(?={edge}|$)")
        return sum(bool(cell.search(line)) for line in lines)

    single = quoted_cells("'") > len(lines) / 2 and not quoted_cells('"')
    return Dialect(separator, "'" if single else '"')
