"""What only a whole column can tell of its dates: whether 03/04/2026 has the day first."""

import re
from collections.abc import Sequence

import numpy as np

from levbag.errors import BadUsage
from levbag_core.encoding.table import Table
from levbag_core.encoding.values import quoted

_DATE = re.compile(r"(?<![\d:./-])((\d\d?)([/-])(\d\d?)\3(\d{4}|\d\d))(?!\d)")
_SPREADSHEET_DAYS = 25_569, 73_051  # 1970 to 2100, as days since 1900
_CURE = "set input.day_first to true or false in a --config, or write ISO 8601"


class DayOrder:
    """Looks through all values of some time fields, for the order of their days and months."""

    def __init__(self, fields: Sequence[str], day_first: bool | None) -> None:
        """`day_first` is what the config says."""
        self._fields, self._day_first = fields, day_first
        # The first date that proves each order, and under None the first that proves neither.
        self._examples: dict[bool | None, str] = {}
        self._numbers: dict[str, tuple[float, float]] = {}  # each field's least and greatest

    def add(self, table: Table) -> None:
        for field, numbers in zip(self._fields, table.matrix(self._fields).T, strict=True):
            if len(numbers := numbers[np.isfinite(numbers)]):
                numbers = np.append(numbers, self._numbers.get(field, ()))
                self._numbers[field] = numbers.min(), numbers.max()
            for _, texts, _ in table.distinct(field, texts_only=True):
                for date, *parts in dict.fromkeys(_DATE.findall("\n".join(texts))):
                    for order in _proven_by(int(parts[0]), int(parts[2]), len(parts[3])):
                        self._examples.setdefault(order, f"column {quoted(field)} has {date}")

    def settle(self, notes: list[str]) -> bool | None:
        """Whether the day is first, or None if no date asks. Raises `BadUsage` if in doubt."""
        for field, (least, greatest) in self._numbers.items():
            if _SPREADSHEET_DAYS[0] <= least <= greatest <= _SPREADSHEET_DAYS[1]:
                raise BadUsage(
                    f"column {quoted(field)} seems to hold a spreadsheet's day numbers, such as "
                    f"{least:g}, which would be read as seconds since 1970: format it as dates"
                )
        if self._day_first is not None:
            return self._day_first
        found = self._examples
        if True in found and False in found:
            raise BadUsage(
                f"{found[True]}, with the day first, and {found[False]}, with the month first: "
                f"{_CURE}"
            )
        for order, first in ((True, "day"), (False, "month")):
            if order in found:
                notes.append(f"{found[order]}, so dates are read with the {first} first")
                return order
        if found:
            raise BadUsage(f"{found[None]}, and no date shows if day or month is first: {_CURE}")
        return None


def _proven_by(first: int, second: int, year_digits: int) -> list[bool | None]:
    """Nothing for a date that is the same either way, or impossible either way."""
    low, high = sorted((first, second))
    if not (1 <= low <= 12 and high <= 31) or (low == high and year_digits == 4):
        return []
    # 26/04/13 may have its year first.
    return [None if high <= 12 or (first > 12 and year_digits == 2) else first > 12]
