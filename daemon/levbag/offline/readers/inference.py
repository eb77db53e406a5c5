"""The type of each CSV column, and how it spells its numbers, from a sample of rows."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from levbag.offline.readers.numbers import (
    currency_of,
    is_plain,
    looks_numeric,
    with_decimal_comma,
    with_decimal_point,
)
from levbag.offline.readers.table import Row, SourceColumn
from levbag_core.encoding.values import quoted

IsMissing = Callable[[str], bool]

_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}")
TAKEN_FOR_CATEGORY = "is taken for a category"
_WITH_UNIT = re.compile(r"(?:[A-Z]{3} )?[-+]?\d[\d.,]*+ ?[^\d\s]{0,4}")


class _Mark(NamedTuple):
    """A file's decimal mark, and whether its numbers or a flag settle it."""

    is_comma: bool
    is_sure: bool


def infer_columns(
    names: Sequence[str],
    rows: Sequence[Row],
    is_missing: IsMissing,
    separator: str,
    decimal: str | None,
) -> list[SourceColumn]:
    """A column is a number if all of its sampled values are, and a category otherwise."""
    first_lines = [_first_lines(rows, index, is_missing) for index in range(len(names))]
    if decimal is None:
        mark = _find_mark({cell for cells in first_lines for cell in cells}, separator)
    else:
        mark = _Mark(decimal == ",", is_sure=True)
    return [
        _column(name, cells, mark, separator)
        for name, cells in zip(names, first_lines, strict=True)
    ]


def _first_lines(rows: Sequence[Row], index: int, is_missing: IsMissing) -> dict[str, int]:
    """Each value of a column, with the line on which it first stands."""
    lines = {row.cells[index]: row.line for row in reversed(rows)}
    return {cell: line for cell, line in lines.items() if not is_missing(cell)}


def _find_mark(cells: set[str], separator: str) -> _Mark:
    """1,234 could be either, so the file's other numbers decide, and else its separator."""
    marked = [cell for cell in cells if ("," in cell or "." in cell) and looks_numeric(cell)]
    comma = sum(not _reads(with_decimal_point, cell) for cell in marked)
    for_point = (cell for cell in marked if not _reads(with_decimal_comma, cell))
    point = sum(1 for _ in zip(range(comma + 1), for_point, strict=False))
    if comma != point:
        return _Mark(comma > point, is_sure=True)
    return _Mark(separator == ";" and any("," in cell for cell in marked), is_sure=False)


def _column(name: str, cells: dict[str, int], mark: _Mark, separator: str) -> SourceColumn:
    to_number = with_decimal_comma if mark.is_comma else with_decimal_point
    if not cells:
        return SourceColumn(name, None, to_number)
    texts = [cell for cell in cells if not _reads(to_number, cell)]
    if texts and all(map(is_plain, cells)):
        return SourceColumn(
            name, "number"
        )  # A program wrote this column, whatever the others have.
    if not _are_slips(texts, cells):
        return SourceColumn(name, "category", to_number, _category_remark(texts, cells))
    if mark.is_sure:
        return SourceColumn(name, "number", to_number, _currency_remark(cells))
    # With no sign of the mark, a comma that comes after the sample is refused and not guessed at.
    reader = float if all(map(is_plain, cells)) and not mark.is_comma else to_number
    remark = _mark_remark(cells, mark, separator) or _currency_remark(cells)
    return SourceColumn(name, "number", reader, remark)


def _are_slips(texts: Sequence[str], cells: dict[str, int]) -> bool:
    """Whole numbers among text may be codes, but many fractions with a word or two are amounts."""
    words = sum(not _SPREADSHEET_ERROR.fullmatch(text) for text in texts)
    if not words:
        return len(texts) < len(cells)
    numbers = cells.keys() - texts
    return sum(not cell.isdigit() for cell in numbers) >= 20 * words


def _mark_remark(cells: dict[str, int], mark: _Mark, separator: str) -> str | None:
    # A point is in doubt only where semicolons hint at a country that groups digits with it.
    doubtful = (cell for cell in cells if "," in cell or (separator == ";" and "." in cell))
    if (cell := min(doubtful, key=cells.__getitem__, default=None)) is None:
        return None
    sign = "comma" if "," in cell else "point"
    role = "decimal" if (sign == "comma") == mark.is_comma else "thousands"
    return (
        f"has {quoted(cell)}, whose {sign} is taken for a {role} separator; "
        f"if it isn't one, give --decimal '{'.' if mark.is_comma else ','}'"
    )


def _currency_remark(cells: dict[str, int]) -> str | None:
    signs = sorted({sign for cell in cells if not is_plain(cell) and (sign := currency_of(cell))})
    return f"mixes {' and '.join(signs)}, which are not converted" if len(signs) > 1 else None


def _category_remark(texts: Sequence[str], cells: dict[str, int]) -> str | None:
    """Speak up about a column that may have been meant as numbers."""
    amounts = [cell for cell in texts if looks_numeric(cell) or _WITH_UNIT.fullmatch(cell)]
    if len(texts) - len(amounts) >= len(cells) / 2:
        return None
    first = min(texts, key=cells.__getitem__)
    cure = "give --decimal" if looks_numeric(first) else "list it under input.missing"
    return (
        f"{TAKEN_FOR_CATEGORY}, because line {cells[first]} has {quoted(first)}; "
        f"if it holds numbers, mend the value or {cure}"
    )


def _reads(to_number: Callable[[str], float], cell: str) -> bool:
    try:
        to_number(cell)
    except ValueError:
        return False
    return True
