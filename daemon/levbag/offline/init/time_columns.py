"""Finds the columns that hold times, and reads them."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from levbag.offline.init.integers import is_named_as_code
from levbag.offline.init.sample import SampledColumn
from levbag.offline.init.statistics import Floats, orderliness
from levbag.offline.init.wording import YEAR, words_in
from levbag_core.encoding import limits
from levbag_core.encoding.table import Mask
from levbag_core.features.times import DAY, BadTime, parse_time

_Value = TypeVar("_Value")

_WRITTEN = (-70 * YEAR, 130 * YEAR)  # 1900 to 2100
_COUNTED = (20 * YEAR, 80 * YEAR)  # 1990 to 2050, as any number is some time since 1970
_DAY_NUMBERS = (32_874, 54_789)  # the same years
_NOT_YET = 8000 * YEAR  # as databases write it: 9999-12-31
_NEARLY_ALL = 0.95
_PROBES = 200
TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "at", "on", "utc"}


@dataclass(frozen=True)
class TimeColumn:
    """A column's times in the sampled rows, in milliseconds since 1970."""

    name: str
    times: Floats
    has_stray_text: bool

    @property
    def is_present(self) -> Mask:
        return np.isfinite(self.times)

    @property
    def has_whole_days(self) -> bool:
        """Midnight is another hour in another zone, and in summer."""
        return len(np.unique(self.times[self.is_present] % DAY)) <= 2


def holds_times(column: SampledColumn) -> bool:
    """Whether nearly all of it reads as times, with the day first or with the month first."""
    rows = _spread(column.codes[column.is_present].tolist(), _PROBES)
    probes = [column.values[code] for code in rows]
    if len(column.values) < 2 or len(column.name) > limits.NAME_LENGTH:
        return False
    is_written = len(column.words) > len(column.values) / 2 or _are_compact(column)
    earliest, latest = _WRITTEN if is_written else _COUNTED
    for day_first in (True, False):
        times = _parsed(probes, day_first)
        if np.mean((earliest < times) & ((times < latest) | (times > _NOT_YET))) >= _NEARLY_ALL:
            return is_written or not _are_long_ids(column)
    return False


def _are_compact(column: SampledColumn) -> bool:
    """Such as 20260301."""
    months, days = np.divmod(column.numbers[column.is_present], 100)
    is_date = (months > 19e4) & (months < 21e4) & (months % 100 <= 12) & (days >= 1) & (days <= 31)
    return bool(is_date.all())


def _are_long_ids(column: SampledColumn) -> bool:
    """They can lie where times since 1970 do, but follow on each other with hardly a gap."""
    if is_named_as_code(column.name) or not TIME_WORDS.isdisjoint(words_in(column.name)):
        return is_named_as_code(column.name)
    values = np.unique(column.numbers[np.isfinite(column.numbers)])
    wild = len(values) // 50
    values = values[wild : len(values) - wild]
    first, last = _parsed(values[[0, -1]].tolist(), None)
    if column.recurrence > 0 and orderliness(column.numbers) > 0.5:  # a clock on a busy stream
        return bool(last - first < 1000)
    is_dense = np.ptp(values) * column.fraction < 1.5 * len(values)
    return bool(is_dense or not 1000 < last - first < 30 * YEAR)


def holds_day_numbers(column: SampledColumn) -> bool:
    """A spreadsheet's dates lose their format easily, and then count the days since 1900."""
    numbers = column.numbers[column.is_present]
    if (
        len(column.values) < 2
        or not ((_DAY_NUMBERS[0] < numbers) & (numbers < _DAY_NUMBERS[1])).all()
    ):
        return False
    is_clock = orderliness(numbers) >= 0.9 and (column.recurrence > 0 or bool((numbers % 1).any()))
    return is_clock or not TIME_WORDS.isdisjoint(words_in(column.name))


def are_times(texts: Sequence[str]) -> bool:
    times = np.fmax(_parsed(texts, day_first=True), _parsed(texts, day_first=False))
    return bool(np.all((_COUNTED[0] < times) & (times < _COUNTED[1])))


def guess_day_first(columns: Sequence[SampledColumn]) -> bool:
    """Read the wrong way round, a few days on end become one day in each of several months."""
    texts = [word for column in columns for word in _spread(column.words, 10 * _PROBES)]

    def misfit(day_first: bool) -> tuple[int, float]:
        times = _parsed(texts, day_first)
        valid = times[np.isfinite(times)]
        return -len(valid), float(valid.std()) if len(valid) else 0.0

    return misfit(True) < misfit(False)


def _spread(values: list[_Value], count: int) -> list[_Value]:
    return values[:: max(len(values) // count, 1)]


def read_column(column: SampledColumn, day_first: bool | None) -> TimeColumn:
    times = np.append(_parsed(column.values, day_first), np.nan)[column.codes]
    is_stray = column.is_present & np.isnan(times)
    return TimeColumn(column.name, np.where(times < _NOT_YET, times, np.nan), bool(is_stray.any()))


def _parsed(values: Collection[float | str], day_first: bool | None) -> Floats:
    times = np.full(len(values), np.nan)
    for at, value in enumerate(values):
        with suppress(BadTime):
            times[at] = parse_time(value, day_first)
    return times
