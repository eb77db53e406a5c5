"""Figures and names as they stand in the config's comments, and the words in a column's name."""

import re
from collections.abc import Iterable

from levbag_core.encoding.values import quoted
from levbag_core.features.times import DAY, HOUR, MINUTE

YEAR = 365.25 * DAY
_UNITS = (("year", YEAR), ("day", DAY), ("hour", HOUR), ("minute", MINUTE))


def duration(milliseconds: float) -> str:
    unit, length = next((one for one in _UNITS if milliseconds >= 2 * one[1]), ("second", 1000))
    amount = f"{milliseconds / length:.3g}"
    return f"{amount} {unit}{'' if amount == '1' else 's'}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{100 * share:.2g}%"


def listed(names: Iterable[str]) -> str:
    *others, last = map(quoted, names)
    return f"{', '.join(others)} and {last}" if others else last


def words_in(name: str) -> list[str]:
    """`customerID` and `customer_id` both have `customer` and `id`."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
