"""Tries a key on the history: what does each value's past say about its next label?

The same is done with the keys shuffled among the events, and only the difference counts. That
leaves out what any key would show, such as a drift of the whole stream, or an amount by itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from levbag.offline.init.event_log import KeyedEvents
from levbag.offline.init.statistics import Codes, Floats, binned, correlation, entropy, explained

_LEAST_GAIN = 0.005  # of the labels' entropy
_LEAST_NATS = 8
_ENOUGH_LABELS = 200  # of the rarer class, for a trial that finds nothing to mean something


@dataclass(frozen=True)
class KeyTrial:
    """Shares of the labels' entropy that a key's past explains. One that may be chance is 0."""

    of_events: float  # by the counts, the labels' rates, or the time since the last event
    of_amounts: dict[str, float]  # by each amount's mean, or its ratio to that
    habits: dict[str, float]  # for each amount, its correlation with the key's earlier mean
    is_conclusive: bool

    @property
    def gain(self) -> float:
        return max([self.of_events, *self.of_amounts.values()])


def gaps(events: KeyedEvents) -> Floats:
    """For each event, the time since its key's last one, or NaN."""
    return _since_last(events.keys, events.times)


def try_key(events: KeyedEvents, spans: Sequence[float], target: int) -> KeyTrial:
    shuffled = np.random.default_rng(0).permutation(events.keys)
    real, control = _Past(events, events.keys), _Past(events, shuffled)
    least = max(_LEAST_GAIN, _LEAST_NATS / max(entropy(events.classes), 1))

    def gain(features: Iterator[Floats], controls: Iterator[Floats]) -> float:
        best = max(
            explained(binned(one), events.classes) - explained(binned(other), events.classes)
            for one, other in zip(features, controls, strict=True)
        )
        return best if best >= least else 0.0

    of_amounts, habits = {}, {}
    for name, amounts in events.amounts.items():
        means, others = real.means(amounts, spans[-1]), control.means(amounts, spans[-1])
        is_fixed = np.isclose(means, amounts)[np.isfinite(means)]
        if len(is_fixed) and is_fixed.mean() < 0.8:  # A customer's age has no history.
            of_amounts[name] = gain(_with_ratios(amounts, means), _with_ratios(amounts, others))
            habits[name] = correlation(amounts, means)
    hits = int(np.sum(events.classes == target))
    is_conclusive = min(hits, int(np.sum(events.classes >= 0)) - hits) >= _ENOUGH_LABELS
    of_events = gain(real.features(spans, target), control.features(spans, target))
    return KeyTrial(of_events, of_amounts, habits, is_conclusive)


def _with_ratios(amounts: Floats, means: Floats) -> Iterator[Floats]:
    yield means
    yield amounts / np.where(means == 0, np.nan, means)


def _since_last(keys: Codes, times: Floats) -> Floats:
    order, since = np.argsort(keys, kind="stable"), np.full(len(keys), np.nan)
    since[order[1:]] = np.where(np.diff(keys[order]) == 0, np.diff(times[order]), np.nan)
    return since


class _Past:
    """For each event, sums over what its key did in a window before it. They stand in for the
    aggregates' fading sums, which need a compiled table."""

    def __init__(self, events: KeyedEvents, keys: Codes) -> None:
        self._events, self._keys = events, keys
        self._order = np.argsort(keys, kind="stable")
        # With these added, one sorted array holds every key's rows, key after key.
        self._offsets = keys * (len(keys) + 1)

    def features(self, spans: Sequence[float], target: int) -> Iterator[Floats]:
        events, rows = self._events, np.arange(len(self._keys))
        yield _since_last(self._keys, events.times)
        has_label = (events.classes >= 0) & np.isfinite(events.known)
        # A label counts from the first event after it came, and never for its own.
        came = np.maximum(np.searchsorted(events.times, events.known), rows + 1)
        for span in spans:
            yield self._sums(rows + 1, span, np.ones(len(rows)))[0]
            labels, hits = self._sums(came, span, has_label, has_label & (events.classes == target))
            yield hits / np.where(labels > 0, labels, np.nan)

    def means(self, amounts: Floats, span: float) -> Floats:
        is_known = np.isfinite(amounts)
        starts = np.arange(len(amounts)) + 1
        counts, totals = self._sums(starts, span, is_known, np.where(is_known, amounts, 0))
        return totals / np.where(counts > 0, counts, np.nan)

    def _sums(self, starts: Codes, span: float, *columns: np.ndarray) -> list[Floats]:
        """Each row adds to its key's sums from the row in `starts` on, for a span."""
        times, rows = self._events.times, self._order
        order = np.argsort(places := self._offsets + starts, kind="stable")
        oldest = np.searchsorted(times, times - span) + 1
        last, first = np.empty((2, len(rows)), np.intp)
        last[rows] = np.searchsorted(places[order], self._offsets[rows] + rows, "right")
        first[rows] = np.searchsorted(places[order], (self._offsets + oldest)[rows])
        running = (np.append(0.0, np.cumsum(column[order])) for column in columns)
        return [sums[last] - sums[np.minimum(first, last)] for sums in running]
