"""Finds the columns that hold times, and among them the event's and the label's."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from levbag.features.times import BadTime, parse_time
from levbag.offline.init.integers import is_named_as_code
from levbag.offline.init.sample import Sample, SampledColumn
from levbag.offline.init.statistics import Floats, binned, explained, orderliness
from levbag.offline.init.wording import DAY, HOUR, MINUTE, words_in
from levbag_core.encoding import limits
from levbag_core.encoding.table import Mask

_Value = TypeVar("_Value")

_YEAR = 365.25 * DAY
_WRITTEN = (-70 * _YEAR, 130 * _YEAR)  # 1900 to 2100
_COUNTED = (20 * _YEAR, 80 * _YEAR)  # 1990 to 2050, as any number is some time since 1970
_NOT_YET = 8000 * _YEAR  # as databases write it: 9999-12-31
_NEARLY_ALL = 0.95
_PROBES = 200
_FEW_TERMS = 10
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "at", "on", "utc"}
_OUTCOME_WORDS = {"label", "labeled", "labelled", "outcome", "known", "resolved", "closed"}
_PLAN_WORDS = {"arrival", "departure", "checkin", "due", "deadline", "expected", "planned"}
_PLAN_WORDS |= {"scheduled", "promised", "expires", "expiry", "expiration"}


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
    if is_named_as_code(column.name) or not _TIME_WORDS.isdisjoint(words_in(column.name)):
        return is_named_as_code(column.name)
    values = np.unique(column.numbers[np.isfinite(column.numbers)])
    first, last = _parsed(values[[0, -1]].tolist(), None)
    if column.recurrence > 0 and orderliness(column.numbers) > 0.5:  # a clock on a busy stream
        return bool(last - first < 1000)
    is_dense = np.ptp(values) * column.fraction < 1.5 * len(values)
    return bool(is_dense or not 1000 < last - first < 30 * _YEAR)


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


def choose_event_time(columns: Sequence[TimeColumn], label: str) -> tuple[TimeColumn, str] | None:
    """The column and the reason. Each step narrows the choice, unless it would leave none."""
    left = [one for one in columns if one.is_present.mean() >= 0.9]
    if len(left) <= 1:
        return (left[0], "it is the only time that nearly every row has") if left else None
    left = [one for one in left if not _is_named_as_outcome(one, label)] or left
    left = [one for one in left if not _is_named_as_plan(one)] or left
    if in_order := [one for one in left if orderliness(one.times) >= 0.9]:
        return min(in_order, key=_middle), "the rows are in its order"
    left = [one for one in left if not one.has_whole_days] or left
    # A date of birth or of signing up reaches much further back, or repeats with its customer.
    reach = {one.name: np.ptp(np.nanquantile(one.times, (0.05, 0.95))) for one in left}
    left = [one for one in left if reach[one.name] <= 1.5 * min(reach.values())]
    sizes = {one.name: len(np.unique(one.times)) for one in left}
    left = [one for one in left if sizes[one.name] >= max(sizes.values()) / 2]
    return min(left, key=_middle), "it is the earliest time that is each row's own"


def _middle(column: TimeColumn) -> float:
    return float(np.nanmean(column.times))


@dataclass(frozen=True)
class LabelTime:
    """The column that seems to say when each label became known."""

    column: TimeColumn
    reason: str
    rivals: list[TimeColumn]  # that might as well be it, and so must not be learned from


def choose_label_time(
    columns: Sequence[TimeColumn], event: TimeColumn, sample: Sample, label: str
) -> LabelTime | None:
    later = [one for one in columns if _follows(one, event) and not _is_named_as_plan(one)]
    fits = {one.name: fit for one in later if (fit := _fit_to_labels(one, sample))}
    if not (later := [one for one in later if one.name in fits]):
        return None

    def evidence(one: TimeColumn) -> tuple[int, bool, bool]:
        return fits[one.name], _is_named_as_outcome(one, label), not one.has_whole_days

    def tells(one: TimeColumn) -> tuple[float, float]:
        return round(explained(binned(one.times - event.times), sample.classes), 2), _middle(one)

    best = max(later, key=lambda one: (evidence(one), tells(one)))
    # A plan is a date, or is there for events that have no label yet.
    rivals = [
        one
        for one in later
        if one is not best
        and fits[one.name] == fits[best.name]
        and one.has_whole_days <= best.has_whole_days
    ]
    when = "just when the label is" if fits[best.name] > 1 else "whenever the label is"
    if only_class_with(best, sample) is not None:
        when = "for one class only"
    return LabelTime(best, f"it is never before the event's time, and is there {when}", rivals)


def happens_later(column: TimeColumn, event: TimeColumn) -> bool:
    """Like a ticket's first reply, and unlike a plan: that is a round time, or a fixed term."""
    if not _follows(column, event) or _is_named_as_plan(column) or column.has_whole_days:
        return False
    is_round = np.mean(column.times[column.is_present] % (5 * MINUTE) == 0) > 0.9
    delays = (column.times - event.times)[column.is_present & event.is_present]
    return not is_round and len(np.unique(delays)) > _FEW_TERMS


def only_class_with(column: TimeColumn, sample: Sample) -> int | None:
    """The one of two classes whose rows have this time, as only chargebacks have a date."""
    if len(sample.class_names) == 2:
        has_label = sample.classes >= 0
        classes, is_present = sample.classes[has_label], column.is_present[has_label]
        slips = 0.02 * np.bincount(classes, minlength=2).min()
        for one in (0, 1):
            if np.sum((classes == one) != is_present) <= slips and not is_present.all():
                return one
    return None


def _follows(column: TimeColumn, event: TimeColumn) -> bool:
    delays = (column.times - event.times)[column.is_present & event.is_present]
    slack = DAY + 14 * HOUR if column.has_whole_days and not event.has_whole_days else 0
    return bool((delays > 0).any() and np.mean(delays >= -slack) >= 0.99)


def _fit_to_labels(column: TimeColumn, sample: Sample) -> int:
    """2 if it comes and goes with the label, 1 if it is always there, and 0 if labels lack it."""
    has_label = sample.classes >= 0
    if only_class_with(column, sample) is not None:
        return 2
    if not has_label.any() or column.is_present[has_label].mean() < 0.9:
        return 0
    return 2 if not has_label.all() and column.is_present[~has_label].mean() < 0.1 else 1


def _is_named_as_outcome(column: TimeColumn, label: str) -> bool:
    """As `chargeback_at` is beside the label `chargeback`."""
    own = {word for word in words_in(label) if len(word) > 2} - _TIME_WORDS - {"column"}
    return not (_OUTCOME_WORDS | own).isdisjoint(words_in(column.name))


def _is_named_as_plan(column: TimeColumn) -> bool:
    return not _PLAN_WORDS.isdisjoint(words_in(column.name))
