"""Guesses which time is the event's and which the label's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from levbag.offline.init.sample import Sample
from levbag.offline.init.statistics import binned, explained, orderliness
from levbag.offline.init.time_columns import TIME_WORDS, TimeColumn
from levbag.offline.init.wording import YEAR, words_in
from levbag_core.features.times import DAY, HOUR, MINUTE

_FEW_TERMS = 10
_OUTCOME_WORDS = {"label", "labeled", "labelled", "outcome", "known", "resolved", "closed"}
_PLAN_WORDS = {"arrival", "departure", "checkin", "due", "deadline", "expected", "planned"}
_PLAN_WORDS |= {"scheduled", "promised", "expires", "expiry", "expiration"}


def choose_event_time(columns: Sequence[TimeColumn], label: str) -> tuple[TimeColumn, str] | None:
    """The column and the reason. Each step narrows the choice, unless it would leave none."""
    left = [one for one in columns if one.is_present.mean() >= 0.9 and not _are_birthdays(one)]
    if len(left) <= 1:
        return (
            (left[0], "it is the only time column that is filled in nearly every row")
            if left
            else None
        )
    left = [one for one in left if not _is_named_as_outcome(one, label)] or left
    left = [one for one in left if not _is_named_as_plan(one)] or left
    if in_order := [one for one in left if orderliness(one.times) >= 0.9]:
        return min(in_order, key=_middle), "the rows are sorted by this column"
    left = [one for one in left if not one.has_whole_days] or left
    # A date of signing up reaches much further back, or repeats with its customer.
    left = [one for one in left if _reach(one) <= 1.5 * min(map(_reach, left))]
    sizes = {one.name: len(np.unique(one.times)) for one in left}
    left = [one for one in left if sizes[one.name] >= max(sizes.values()) / 2]
    return min(left, key=_middle), "it is the earliest time column that varies from row to row"


def _are_birthdays(column: TimeColumn) -> bool:
    return column.has_whole_days and _reach(column) > 20 * YEAR and orderliness(column.times) < 0.9


def _reach(column: TimeColumn) -> float:
    return float(np.ptp(np.nanquantile(column.times, (0.05, 0.95))))


def _middle(column: TimeColumn) -> float:
    """A mean that a few mistyped years don't move."""
    return float(np.nanmean(np.clip(column.times, *np.nanquantile(column.times, (0.05, 0.95)))))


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
    when = "only in rows with a label" if fits[best.name] > 1 else "in all rows with a label"
    if only_class_with(best, sample) is not None:
        when = "for one class only"
    return LabelTime(best, f"it is never before the event's time, and is filled in {when}", rivals)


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
        rarest = np.bincount(classes, minlength=2).min()
        for one in (0, 1):
            lacking, others = (classes == one) & ~is_present, (classes != one) & is_present
            if rarest and lacking.sum() <= 0.1 * rarest and others.sum() <= 0.02 * rarest:
                return one
    return None


def _follows(column: TimeColumn, event: TimeColumn) -> bool:
    delays = (column.times - event.times)[column.is_present & event.is_present]
    slack = DAY + 14 * HOUR if column.has_whole_days and not event.has_whole_days else 0
    mistakes = max(len(delays) / 100, min(len(delays) / 20, 5))
    return bool((delays > 0).any() and np.count_nonzero(delays < -slack) <= mistakes)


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
    own = {word for word in words_in(label) if len(word) > 2} - TIME_WORDS - {"column"}
    return not (_OUTCOME_WORDS | own).isdisjoint(words_in(column.name))


def _is_named_as_plan(column: TimeColumn) -> bool:
    return not _PLAN_WORDS.isdisjoint(words_in(column.name))
