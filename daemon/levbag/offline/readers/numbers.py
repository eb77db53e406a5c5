"""Numbers as spreadsheets show them: `1,234.5`, `1.234,5`, `$12`, `12%`, `(12)` and `12-`."""

import re

_LONGEST = 400  # characters; a float has at most 309 digits before its point
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\xa0\u202f\u2019\uff0e\uff0c\uff0d", "-  '.,-")
_CURRENCY = re.compile(r" ?(?:(?:US|[ACR])?\$|[£¥\u20a0-\u20bf]) ?")
_PLAIN = re.compile(r"[-+]?(?:(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?\d++)?|inf|infinity)", re.IGNORECASE)
_EXPONENT = r"(?:[eE][-+]?\d+)?"
# The second kind of group is the Indian one: 12,34,567.
_WITH_POINT = re.compile(
    r"[-+]?(?:(?:[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|\d+)(?:\.\d+)?|\.\d+)"
    + _EXPONENT
)
_WITH_COMMA = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:[.' ]\d{3})+|\d+)(?:,\d+)?" + _EXPONENT)


def is_plain(cell: str) -> bool:
    """Whether a cell is a number as programs write it."""
    return _PLAIN.fullmatch(cell) is not None


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number in any spelling that we read."""
    if is_plain(cell):
        return True
    digits = _undressed(cell)[0]
    return bool(_WITH_POINT.fullmatch(digits) or _WITH_COMMA.fullmatch(digits))


def with_decimal_point(cell: str) -> float:
    if "_" in cell:  # Python would read 1_000.
        raise ValueError(cell)
    try:
        return float(cell)
    except ValueError:
        return _read(cell, _WITH_POINT, str.maketrans("", "", ",' "))


def with_decimal_comma(cell: str) -> float:
    return _read(cell, _WITH_COMMA, str.maketrans(",", ".", ".' "))


def currency_of(cell: str) -> str | None:
    return match[0].strip() if (match := _CURRENCY.search(cell)) else None


def _read(cell: str, spelling: re.Pattern[str], to_plain: dict[int, int | None]) -> float:
    digits, is_percentage = _undressed(cell)
    if not spelling.fullmatch(digits):
        raise ValueError(cell)
    # Dividing by 100 would round a second time.
    return float(digits.translate(to_plain) + "e-2" * is_percentage)


def _undressed(cell: str) -> tuple[str, bool]:
    """A cell with no currency or percent sign and its minus in front, and whether it had a `%`."""
    if len(cell) > _LONGEST:
        return "", False
    text = _CURRENCY.sub("", cell.translate(_TYPOGRAPHY), count=1)
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].strip()}"
    elif text.endswith("-"):
        text = f"-{text[:-1]}"
    return text.removesuffix("%").rstrip(), text.endswith("%")
