"""The type of each CSV column, and how it spells its numbers, from a sample of rows."""

import re
from collections.abc import Callable, Sequence

from levbag.events.event import quoted
from levbag.offline.readers.table import Column, Row

IsMissing = Callable[[str], bool]

_PLAIN = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[. ]\d{3})+|\d+)(?:,\d+)?(?:[eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[,' ]\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?")
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\xa0\u202f\u2019", "-  '")


def _from_decimal_comma(cell: str) -> float:
    cell = cell.translate(_TYPOGRAPHY)
    if not _DECIMAL_COMMA.fullmatch(cell):
        raise ValueError(cell)
    return float(re.sub("[. ]", "", cell).replace(",", "."))


def _from_grouped(cell: str) -> float:
    cell = cell.translate(_TYPOGRAPHY)
    return float(re.sub("[,' ]", "", cell) if _GROUPED.fullmatch(cell) else cell)


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number in any spelling that we read."""
    if _PLAIN.fullmatch(cell):
        return True
    cell = cell.translate(_TYPOGRAPHY)
    return bool(_GROUPED.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell))


def infer_columns(
    names: Sequence[str], rows: Sequence[Row], is_missing: IsMissing, separator: str
) -> list[Column]:
    """A column is a number if all of its sampled values are, and a category otherwise."""
    first_lines = [_first_lines(rows, index, is_missing) for index in range(len(names))]
    numbers = [cell for cells in first_lines for cell in cells if looks_numeric(cell)]
    decimal_comma = _uses_decimal_comma(numbers, separator)
    return [
        _column(name, cells, decimal_comma) for name, cells in zip(names, first_lines, strict=True)
    ]


def _first_lines(rows: Sequence[Row], index: int, is_missing: IsMissing) -> dict[str, int]:
    """Each value of a column, with the line on which it first stands."""
    lines = {row.cells[index]: row.line for row in reversed(rows)}
    return {cell: line for cell, line in lines.items() if not is_missing(cell)}


def _uses_decimal_comma(cells: Sequence[str], separator: str) -> bool:
    """1,234 could be either, so the file's other numbers decide, and else its separator."""
    if not any("," in cell or cell.count(".") > 1 for cell in cells):
        return False
    comma = sum(not _reads(_from_grouped, cell) for cell in cells)
    point = sum(not _reads(_from_decimal_comma, cell) for cell in cells)
    return comma > point if comma != point else separator == ";"


def _column(name: str, cells: dict[str, int], decimal_comma: bool) -> Column:
    if not cells:
        return Column(name, None)
    if decimal_comma and all(_reads(_from_decimal_comma, cell) for cell in cells):
        return Column(name, "number", _from_decimal_comma, _separator_remark(cells, "decimal"))
    if all(map(_PLAIN.fullmatch, cells)):
        return Column(name, "number")
    if all(looks_numeric(cell) and _reads(_from_grouped, cell) for cell in cells):
        return Column(name, "number", _from_grouped, _separator_remark(cells, "thousands"))
    to_number = _from_decimal_comma if decimal_comma else _from_grouped
    texts = [cell for cell in cells if not _reads(to_number, cell)]
    if _are_slips(texts, cells):
        return Column(name, "number", to_number)
    return Column(name, "category", to_number, _category_remark(texts, cells))


def _are_slips(texts: Sequence[str], cells: dict[str, int]) -> bool:
    """Whole numbers among text may be codes, but many fractions with a word or two are amounts."""
    fractions = sum(looks_numeric(cell) and not cell.isdigit() for cell in cells)
    return fractions >= 20 * len(texts)


def _separator_remark(cells: dict[str, int], role: str) -> str | None:
    commas = [cell for cell in cells if "," in cell]
    if commas and all(
        _reads(_from_grouped, cell) and _reads(_from_decimal_comma, cell) for cell in commas
    ):
        return f"has {quoted(commas[0])}, whose comma is taken for a {role} separator"
    return None


def _category_remark(texts: Sequence[str], cells: dict[str, int]) -> str | None:
    """Speak up about a column that may have been meant as numbers."""
    amounts = [cell for cell in texts if looks_numeric(cell.strip("$€£¥%()- \xa0"))]
    if not texts or len(texts) - len(amounts) >= len(cells) / 2:
        return None
    first = min(texts, key=cells.__getitem__)
    return (
        f"is taken for a category, because line {cells[first]} has {quoted(first)}; "
        "if it holds numbers, mend the value or list it under input.missing"
    )


def _reads(to_number: Callable[[str], float], cell: str) -> bool:
    try:
        to_number(cell)
    except ValueError:
        return False
    return True
