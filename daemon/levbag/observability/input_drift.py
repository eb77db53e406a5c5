"""How far each feature's recent values are from its usual ones. It needs no labels.

It watches a small sample of the events that this process serves, and is no part of the model.
"""

import math
import random
import time
import zlib
from collections.abc import Callable, Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from levbag_core.encoding.table import Table
from levbag_core.encoding.values import Value, as_number, category_key, composed, is_missing

_SAMPLE = 1000  # events in the recent sample, and in the usual one
_FEWEST = 500  # in both, before there is a score
_EVENTS_A_SECOND = 20
_VALUES_A_SECOND = 2000  # Wide events are sampled less often, so the cost is the same.
_MEMORY = 86_400  # seconds in which the usual sample turns over
_OWN_BIN = 0.05  # Categories with less than this share of either sample count as one.
_DECILES = np.arange(1, 10) / 10
_UNSAMPLED = math.inf  # from before the model knew the feature
_LARGEST = 1e38

_Values = NDArray[np.float32]


class InputDrift:
    """Samples of each feature's recent and usual values. One thread observes; any may ask."""

    def __init__(
        self, clock: Callable[[], float] = time.monotonic, unwatched: Collection[str] = ()
    ) -> None:
        self._unwatched = unwatched
        self._clock = clock
        self._random = random.Random(0)
        self._samples: dict[tuple[str, str], _Values] = {}  # by name and type: [recent, usual]
        self._count = 0
        self._credit = 2.0 * _SAMPLE  # events that may be sampled now
        self._observed_at = clock()
        self._unspent = 0.0  # seconds since the latest sample

    def follow(self, types: Mapping[str, str]) -> None:
        """Watch these features, and no others."""
        types = {name: kind for name, kind in types.items() if name not in self._unwatched}
        if types.items() != self._samples.keys():
            unsampled = np.full((2, _SAMPLE), _UNSAMPLED, np.float32)
            self._samples = {key: self._samples.get(key, unsampled.copy()) for key in types.items()}

    def observe(self, events: Table) -> None:
        if not self._samples:
            return
        now = self._clock()
        elapsed, self._observed_at = now - self._observed_at, now
        rate = min(_EVENTS_A_SECOND, _VALUES_A_SECOND / len(self._samples))
        self._credit = max(self._credit, min(self._credit + rate * elapsed, _EVENTS_A_SECOND))
        self._unspent += elapsed
        taken = min(int(self._credit), len(events))
        if taken:
            rows = np.sort(self._random.sample(range(len(events)), taken))
            for features in events.take(rows).rows():
                self._add(features, self._unspent / taken)
            self._credit, self._unspent = self._credit - taken, 0.0

    def _add(self, features: Mapping[str, Value], seconds: float) -> None:
        """The oldest recent event makes way, and may take a place among the usual ones."""
        slot, retired = self._count % _SAMPLE, self._count - _SAMPLE
        self._count += 1
        place = retired if 0 <= retired < _SAMPLE else None
        if retired >= _SAMPLE:
            chance = _SAMPLE * max(1 / retired, seconds / _MEMORY)
            place = self._random.randrange(_SAMPLE) if self._random.random() < chance else None
        for (name, kind), samples in self._samples.items():
            if place is not None:
                samples[1, place] = samples[0, slot]
            samples[0, slot] = _encoded(features.get(name), kind)

    def scores(self) -> dict[str, float]:
        """By feature, the share of recent events that would have to change to look as usual."""
        scores = {}
        for (name, kind), samples in self._samples.items():
            recent, usual = (sample[sample != _UNSAMPLED] for sample in samples)
            if min(len(recent), len(usual)) >= _FEWEST:
                shares = _number_shares if kind == "number" else _category_shares
                now, before = shares(recent, usual)
                scores[name] = float(np.abs(now - before).sum() / 2)
        return scores


def _encoded(value: Value, kind: str) -> float:
    if kind == "number":
        number = as_number(value)
        return number if number is not None and abs(number) < _LARGEST else math.nan
    if is_missing(value):
        return -1.0
    text = composed(category_key(value))
    return zlib.crc32(text.encode(errors="replace")) >> 8  # exact in a float32


def _number_shares(recent: _Values, usual: _Values) -> NDArray[np.float64]:
    """A bin at each usual decile and between each two, and one for missing values."""
    known = usual[~np.isnan(usual)]
    edges = np.unique(np.quantile(known, _DECILES, method="lower")) if len(known) else known
    missing = 2 * len(edges) + 1

    def shares(values: _Values) -> NDArray[np.float64]:
        bins = np.searchsorted(edges, values, "left") + np.searchsorted(edges, values, "right")
        bins[np.isnan(values)] = missing
        return np.bincount(bins, minlength=missing + 1) / len(values)

    return np.stack([shares(recent), shares(usual)])


def _category_shares(recent: _Values, usual: _Values) -> NDArray[np.float64]:
    values, codes = np.unique(np.concatenate([recent, usual]), return_inverse=True)
    parts = np.split(codes, [len(recent)])
    shares = np.stack([np.bincount(part, minlength=len(values)) / len(part) for part in parts])
    is_common = shares.max(axis=0) >= _OWN_BIN
    return np.column_stack([shares[:, is_common], shares[:, ~is_common].sum(axis=1)])
