"""Times as people and databases write them, to milliseconds since 1970.

A time with no zone is in UTC.
"""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

import numpy as np
from dateutil import parser
from numpy.typing import NDArray

from levbag_core.encoding.table import Table
from levbag_core.encoding.values import as_number, as_text

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
_LONGEST = 80  # characters
# A count since 1970 is in the first unit in which it is before the year 5138.
_UNIT_ENDS, _MILLISECONDS_IN = (1e11, 1e14, 1e17, 1e20), (1e3, 1.0, 1e-3, 1e-6, math.nan)
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by digits
_COMPACT_BOUNDS = (19e6, 21e6, 19e10, 21e10, 19e12, 21e12)  # of each, from 1900 to 2099
_CLOCK = re.compile(
    r"(?:(?<=\d{4}):|T|\b)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:\s*([AP])\.?M\b\.?)?", re.I
)
# Beside an offset, a zone's name says nothing more: `GMT+0200 (CEST)`, `+02:00[Europe/Paris]`.
_NAME_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-]\d)")
_NAME_AFTER_OFFSET = re.compile(r"([+-]\d\d?(?::?\d\d)?|Z)\s*(?:\(.*\)|\[.*\]|[A-Z]{3,5})$")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)\b")
_YEAR_FIRST = re.compile(r"\b\d{4}[./-]?(\d\d?)")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.I)
_NOT_A_TIME = (
    "is not a time: write ISO 8601, such as 2026-03-01T09:30:00Z, or seconds to nanoseconds "
    "since 1970"
)


class BadTime(ValueError):
    """Why a value is no time. It reads on from a field's name, and leaves the value out."""


class AmbiguousDate(BadTime):
    """A date such as 03/04/2026, with nothing to say which number is the day."""

    def __init__(self) -> None:
        super().__init__(
            "is ambiguous, as its day may come before or after its month: set input.day_first "
            "to true or false, or write ISO 8601"
        )


class _FixedCentury(parser.parserinfo):
    """Takes two digits for a year from 1969 to 2068. The parser's own rule goes by today's date."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if century_specified or year > 99 else year + (1900 if year >= 69 else 2000)


_ENGLISH = _FixedCentury()


def read_times(
    table: Table, field: str, day_first: bool | None = None
) -> tuple[NDArray[np.float64], dict[int, BadTime]]:
    """Each row's time in this field, NaN where it has none; and the rows in which it is bad."""
    times, problems = np.full(len(table), np.nan), dict[int, BadTime]()
    for rows, distinct, places in table.distinct(field):
        counts, causes = distinct, {}
        if type(distinct[0]) is str:  # Nanoseconds are held as text, being too large for a float.
            counts = [float(text) if text.isdecimal() else math.nan for text in distinct]
        numbers = np.array(counts)
        found = np.where(_may_be_compact(numbers), np.nan, _from_counts(numbers))
        for at in np.isnan(found).nonzero()[0].tolist():
            try:
                found[at] = parse_time(distinct[at], day_first)
            except BadTime as error:
                causes[at] = error.with_traceback(None)
        times[rows] = found[places]
        if causes:
            pairs = zip(rows.tolist(), places.tolist(), strict=True)
            problems |= {row: causes[at] for row, at in pairs if at in causes}
    return times, problems


def parse_time(value: float | str, day_first: bool | None = None) -> float:
    """Whole milliseconds since 1970, or NaN for a missing value. Raises `BadTime`."""
    if isinstance(value, str) and value[4:5] == "-" and len(value) <= _LONGEST:
        try:
            return _milliseconds(datetime.fromisoformat(value))
        except ValueError:  # `suppress` would double the cost of the usual case.
            pass
    if (number := as_number(value)) is None:
        return _from_text(as_text(value), day_first)
    if _may_be_compact(np.array(number)) and len(digits := as_text(number)) in _COMPACT:
        with suppress(ValueError):
            return _milliseconds(datetime.strptime(digits, _COMPACT[len(digits)]))
        if len(digits) == 8:  # The longer ones may be milliseconds of 1976.
            raise BadTime("has a date that doesn't exist")
    if abs(number) >= _UNIT_ENDS[-1]:
        raise BadTime("is too large for a time, even in nanoseconds since 1970")
    return float(_from_counts(np.array(number)))


def format_time(milliseconds: float) -> str:
    """As ISO 8601, in UTC."""
    unit = "ms" if milliseconds % 1000 else "s"
    return f"{np.datetime64(int(milliseconds), 'ms').astype(f'M8[{unit}]')}Z"


def _may_be_compact(numbers: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Such as 20260301, or that with a time of day."""
    return np.asarray(np.searchsorted(_COMPACT_BOUNDS, numbers) % 2 == 1)


def _from_counts(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    units = np.searchsorted(_UNIT_ENDS, np.abs(counts), "right")
    return np.asarray(np.round(counts * np.take(_MILLISECONDS_IN, units)))


def _milliseconds(time: datetime) -> float:
    return float(round((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() * 1000))


def _from_text(text: str, day_first: bool | None) -> float:
    """The time of day is taken out, as what is left repeats, and the general parser is slow."""
    if len(text) > _LONGEST:
        raise BadTime(_NOT_A_TIME)
    text = _NAME_BEFORE_OFFSET.sub("", text)  # The parser would turn the sign of GMT+2 around.
    if (clock := _CLOCK.search(text)) is None:
        return _from_date(text, day_first)
    hours, minutes = int(clock[1]), int(clock[2])
    seconds = float((clock[3] or "0").replace(",", "."))
    is_day_end = hours == 24 and minutes == seconds == 0
    if minutes > 59 or seconds >= 61 or (hours > (12 if clock[4] else 23) and not is_day_end):
        raise BadTime("has a time of day that doesn't exist")
    if clock[4]:
        hours = hours % 12 + 12 * (clock[4].upper() == "P")
    zone = _NAME_AFTER_OFFSET.sub(r"\1", text[clock.end() :])
    midnight = _from_date(f"{text[: clock.start()]} 00:00:00 {zone}", day_first)
    return midnight + round(((hours * 60 + minutes) * 60 + seconds) * 1000)


@lru_cache(maxsize=4096)
def _from_date(text: str, day_first: bool | None) -> float:
    if digits := _YEAR_LAST.search(text):
        first, separator, second, year = digits.groups()
        if day_first is None:
            day_first = _order_of(int(first), int(second), separator, len(year))
        day, month = map(int, (first, second) if day_first else (second, first))
        if not 1 <= month <= 12:
            raise BadTime("has a month that doesn't exist: mend it, or check input.day_first")
        iso = f"{_ENGLISH.convertyear(int(year), len(year) == 4)}-{month:02}-{day:02}"
        text = f"{text[: digits.start()]}{iso}{text[digits.end() :]}"
    elif not _MONTH_NAME.search(text):  # The parser would guess at the order of other numbers.
        if (start := _YEAR_FIRST.search(text)) is None:
            raise BadTime(_NOT_A_TIME)
        if int(start[1]) > 12:
            raise BadTime("has a month that doesn't exist")
    try:
        # The parser fills in what is absent, which then differs between the two.
        one, other = (
            parser.parse(text, _ENGLISH, default=datetime(year, month, month), tzinfos=_zone)
            for year, month in ((2000, 1), (2004, 3))
        )
        if one != other:
            raise BadTime("lacks its year, its month or its day")
        return _milliseconds(one)
    except BadTime:
        raise
    except (ValueError, ArithmeticError) as error:
        is_impossible = "range" in str(error) or "must be in" in str(error)
        raise BadTime("has a date that doesn't exist" if is_impossible else _NOT_A_TIME) from None


def _order_of(first: int, second: int, separator: str, year_digits: int) -> bool:
    """Whether the day is first. Dates with dots are written that way everywhere."""
    is_plain = year_digits == 4 and (first == second or max(first, second) > 12)
    if separator != "." and not is_plain:
        raise AmbiguousDate
    return separator == "." or first > 12


def _zone(name: str | None, offset: int | None) -> timezone:
    if offset is None and name is not None:  # CST alone is three different zones.
        raise BadTime("names its time zone ambiguously: write an offset, such as -06:00, or Z")
    return timezone(timedelta(seconds=offset or 0))
