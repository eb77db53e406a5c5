"""Chooses the aggregates: their keys, their amounts, their spans, and the memory for them."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from levbag.config.aggregates import DEFAULT_MEMORY
from levbag.offline.init.document import Entries, Remark, Setting
from levbag.offline.init.event_log import EventLog
from levbag.offline.init.key_trials import KeyTrial, gaps, try_key
from levbag.offline.init.sample import Sample, SampledColumn
from levbag.offline.init.statistics import binned, explained
from levbag.offline.init.wording import duration, listed, percent
from levbag_core.aggregates.layout import RATED_CLASSES
from levbag_core.encoding.values import quoted
from levbag_core.features.times import DAY, HOUR, MINUTE
from levbag_core.settings import parse_size

_SPANS = {
    "10s": 10_000,
    "1m": MINUTE,
    "10m": 10 * MINUTE,
    "1h": HOUR,
    "6h": 6 * HOUR,
    "1d": DAY,
    "7d": 7 * DAY,
    "30d": 30 * DAY,
    "90d": 90 * DAY,
    "365d": 365 * DAY,
}
_FEWEST_VALUES = 30  # With fewer, a category's own counts in the trees do as well.
_LEAST_RECURRENCE = 0.2
_KEYS_TRIED, _AMOUNTS_TRIED = 12, 6
_MOST_KEYS, _MOST_AMOUNTS = 4, 2
_KEY_BYTES, _SUM_BYTES = 44, 8


@dataclass(frozen=True)
class Candidate:
    """A key that was tried, with what was found."""

    by: tuple[str, ...]
    values: int  # different ones in the history; above `MOST_ROWS` events, an estimate
    gap: float  # the median time between two events of one value
    over: list[str]
    trial: KeyTrial

    @property
    def of(self) -> list[str]:
        trial = self.trial
        scores = {name: gain for name, gain in trial.of_amounts.items() if gain >= trial.gain / 5}
        if not (trial.is_conclusive or any(scores.values())):
            scores = {name: habit for name, habit in trial.habits.items() if habit >= 0.3}
        return sorted(filter(scores.get, scores), key=lambda name: -scores[name])[:_MOST_AMOUNTS]


def possible_keys(categories: Sequence[SampledColumn]) -> list[str]:
    keys = [
        column
        for column in categories
        if len(column.values) >= _FEWEST_VALUES and column.recurrence >= _LEAST_RECURRENCE
    ]
    keys.sort(key=lambda column: (-len(column.values), column.name))
    return [column.name for column in keys[:_KEYS_TRIED]]


def possible_amounts(numbers: Sequence[SampledColumn], sample: Sample) -> list[str]:
    amounts = [column for column in numbers if len(column.values) >= _FEWEST_VALUES]
    amounts.sort(key=lambda one: (-explained(binned(one.numbers), sample.classes), one.name))
    return [column.name for column in amounts[:_AMOUNTS_TRIED]]


class KeySearch:
    """Tries each key, and then pairs of the best. `length` is the history's, in milliseconds."""

    def __init__(self, log: EventLog, sample: Sample, length: float, wait: float) -> None:
        self._log, self._sample, self._length, self._wait = log, sample, length, wait
        self._delay = float(np.median(log.delays())) if log.delayed else 0.0
        self.chosen: list[Candidate] = []
        self.rejected: dict[str, str] = {}  # by field, the reason

    def run(self, keys: Sequence[str]) -> None:
        tried = filter(None, (self._try((key,)) for key in keys))
        for one in sorted(tried, key=lambda one: -one.trial.gain):
            if reason := self._objection(one):
                self.rejected[one.by[0]] = reason
            else:
                self.chosen.append(one)
        pairs = []
        for one, other in combinations(self.chosen[:3], 2):
            by = one.by + other.by
            is_finer = self._count(by) >= 1.5 * max(self._count(one.by), self._count(other.by))
            pair = self._try(by) if is_finer else None
            if pair and pair.trial.gain > max(one.trial.gain, other.trial.gain):
                pairs.append(pair)
        self.chosen += sorted(pairs, key=lambda pair: -pair.trial.gain)[:1]

    def _try(self, by: tuple[str, ...]) -> Candidate | None:
        events = self._log.events_by(by, self._count(by), self._wait)
        since = gaps(events)
        if np.sum(since > 0) < max(_LEAST_RECURRENCE * np.sum(since != 0), 1):
            return None
        gap = float(np.median(since[since > 0]))
        over = self._spans(gap)
        trial = try_key(events, [_SPANS[span] for span in over], self._sample.target)
        return Candidate(by, round((events.keys.max() + 1) / events.fraction), gap, over, trial)

    def _spans(self, gap: float) -> list[str]:
        """The shortest holds a few events. The longest fills up early in the history."""
        names, lengths = list(_SPANS), np.log(list(_SPANS.values()))

        def nearest(length: float) -> int:
            return int(np.abs(lengths - math.log(max(length, 1))).argmin())

        last = nearest(max(self._length / 4, min(self._delay, self._length)))
        first = max(min(nearest(2 * gap), last - 1), 0)
        middle = nearest(math.exp((lengths[first] + lengths[last]) / 2))
        return [names[at] for at in sorted({first, middle, last})]

    def _objection(self, candidate: Candidate) -> str | None:
        trial, best = candidate.trial, self.chosen[0].trial.gain if self.chosen else 0
        if trial.is_conclusive and trial.gain <= best / 10:
            return "a value's earlier events say little or nothing about the label"
        for other in self.chosen:
            fewer = min(self._count(candidate.by), self._count(other.by))
            if self._count(candidate.by + other.by) <= 1.2 * fewer:
                return f"it groups the events in the same way as {quoted(other.by[0])}"
        return "the chosen keys are more useful" if len(self.chosen) == _MOST_KEYS else None

    def _count(self, by: Sequence[str]) -> int:
        """The different values in the sample."""
        combined = np.zeros(len(self._sample.classes), np.intp)
        for column in (self._sample.columns[field] for field in by):
            combined = combined * (len(column.values) + 1) + column.codes + 1
        return len(np.unique(combined))

    def settings(self) -> Entries:
        entries: Entries = []
        for one in self.chosen:
            name = _name(one.by, [entry.key for entry in entries if isinstance(entry, Setting)])
            of = [Setting("of", one.of)] if one.of else []
            fields: Entries = [Setting("by", list(one.by)), *of, Setting("over", one.over)]
            entries.append(Setting(name, fields, self._reason(one)))
        for key, why in self.rejected.items():
            entries.append(Remark(f"No aggregate by {quoted(key)}: {why}."))
        if not self.chosen:
            return entries or [
                Remark("No aggregates: no column is a key, with many values that each repeat.")
            ]
        about = (
            "Extra features, computed from earlier events with the same value of a key ('by'): "
            "their count, their share of each class, and the mean of each column in 'of'. 'over' "
            "lists the time spans. The shortest is chosen to hold a few events of one value, and "
            f"the longest to fill up within this history of {duration(self._length)}."
        )
        return [Setting("aggregates", entries, about), *self._memory()]

    def _reason(self, candidate: Candidate) -> str:
        trial = candidate.trial
        found = "There are too few labels to tell how useful this key is."
        if trial.gain:
            found = (
                f"A value's earlier events remove {percent(trial.gain)} of the label's uncertainty."
            )
        if candidate.of and trial.of_amounts[candidate.of[0]]:
            found += f" The key's average of {listed(candidate.of)} helps to predict the label."
        elif candidate.of:
            found += f" The average of {listed(candidate.of)} differs from value to value."
        values = round(candidate.values, 2 - len(str(candidate.values)))
        return (
            f"This key has about {values:,} different values. Events with the same value are "
            f"typically {duration(candidate.gap)} apart. {found}"
        )

    def _memory(self) -> Entries:
        classes = min(max(len(self._sample.class_names), 2), RATED_CLASSES)
        sums = max(len(one.over) * (2 + 2 * len(one.of) + classes) for one in self.chosen)
        keys, each = sum(one.values for one in self.chosen), _KEY_BYTES + _SUM_BYTES * sums
        if 2 * keys * each <= parse_size(DEFAULT_MEMORY):
            return []
        size = min(2 ** math.ceil(math.log2(max(2 * keys * each / 2**20, 1))), 2**20)
        reason = f"Enough for twice the history's {keys:,} key values, at {each} bytes each."
        return [Setting("aggregates_memory", f"{size}MiB", reason)]


def _name(by: Sequence[str], taken: Collection[str]) -> str:
    parts = (re.sub(r"\W+", "_", field).strip("_").removesuffix("_id") or "key" for field in by)
    name = "_".join(parts)[:60]
    return f"{name}_{len(taken) + 1}" if name in taken else name
