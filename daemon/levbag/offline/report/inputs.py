"""The features of a sample of rows: how each is spread in each class, and how they go together."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from levbag.offline.report.sampling import RowSample
from levbag.offline.report.scores import Floats
from levbag_core.encoding.tags import tags_or_none
from levbag_core.encoding.text import words_of
from levbag_core.encoding.values import (
    FeatureType,
    Value,
    as_number,
    as_text,
    category_key,
    composed,
    is_missing,
)

_FEWEST_BINS, _MOST_BINS = 12, 36
_MOST_VALUES = 8
_MOST_TERMS = 2000  # the commonest, among which the telling ones are sought
_TAIL = 0.005  # of the values on each side, which are drawn in the end bins
_LARGEST = 1e30  # as for the model
_LONGEST_VALUE = 200
_FEWEST_PAIRS = 5


class Histogram(NamedTuple):
    """How a number is distributed in each group of classes."""

    edges: Floats
    shares: Floats  # [groups, bins], of each group's rows that have a value


class CategoryShares(NamedTuple):
    """How often a category's commonest values come in each group of classes."""

    values: list[str | None]  # None for all the others
    shares: Floats  # [groups, values], likewise
    distinct: int


class CorrelationMatrix(NamedTuple):
    """The rank correlation of each pair of some features."""

    names: list[str]
    matrix: Floats  # NaN where too few rows have both, or one is constant


class FeatureStatistics:
    """The distributions and correlations of the features in a sample of rows."""

    def __init__(self, sample: RowSample, types: Mapping[str, FeatureType]) -> None:
        """`types` has the features to keep, the most telling first."""
        self.types = types
        labels, counts = [], []
        values: dict[str, list[float | str | None]] = {name: [] for name in types}
        for label, count, features in sample.rows():
            labels.append(label)
            counts.append(count)
            for name, kind in types.items():
                values[name].append(_READERS.get(kind, _whole_text)(features.get(name)))
        self._labels, self._counts = np.array(labels, np.intp), np.array(counts)
        self._values = values

    def missing(self, name: str) -> float:
        """The share of rows without a value."""
        return float(self._counts[~self._known(name)].sum() / self._counts.sum())

    def spread(
        self, name: str, groups: Sequence[Sequence[int]]
    ) -> Histogram | CategoryShares | None:
        """For each group of classes. None if no row has a value."""
        known = self._known(name)
        if not known.any():
            return None
        weights = np.array([np.isin(self._labels, group) * self._counts for group in groups])
        weights = weights[:, known]
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        values = [value for value in self._values[name] if value is not None]
        if self.types[name] == "category":
            return _shares(list(map(str, values)), weights)
        if self.types[name] != "number":
            split = words_of if self.types[name] == "text" else tags_or_none
            return _term_shares([split(str(value)) for value in values], weights)
        numbers = np.array(values, np.float64)
        if len(levels := np.unique(numbers)) <= 2:
            return _shares([f"{n:.15g}" for n in numbers], weights)
        return _histogram(numbers, levels, weights)

    def correlations(self, most: int) -> CorrelationMatrix:
        """Spearman's, of numbers and of categories with two values, where both are known."""
        columns = [found for name in self.types if (found := self._as_numbers(name))][:most]
        matrix = np.eye(len(columns))
        for (i, (_, first)), (j, (_, second)) in combinations(enumerate(columns), 2):
            both = ~np.isnan(first + second)
            matrix[i, j] = matrix[j, i] = _spearman(first[both], second[both], self._counts[both])
        return CorrelationMatrix([name for name, _ in columns], matrix)

    def _known(self, name: str) -> NDArray[np.bool_]:
        return np.array([value is not None for value in self._values[name]], np.bool_)

    def _as_numbers(self, name: str) -> tuple[str, Floats] | None:
        values = self._values[name]
        distinct = set(values) - {None}
        if self.types[name] == "number":
            return (name, np.array(values, np.float64)) if len(distinct) > 1 else None
        if len(distinct) != 2 or self.types[name] != "category":
            return None
        last = max(map(str, distinct))
        flags = [math.nan if value is None else float(value == last) for value in values]
        return f"{name} = {last}", np.array(flags)


def _number(value: Value) -> float | None:
    number = as_number(value)
    return number if number is not None and abs(number) < _LARGEST else None


def _category(value: Value) -> str | None:
    return None if is_missing(value) else composed(category_key(value))[:_LONGEST_VALUE]


def _whole_text(value: Value) -> str | None:
    return None if is_missing(value) else as_text(value)


_READERS: dict[str, Callable[[Value], float | str | None]] = {
    "number": _number,
    "category": _category,
}


def _term_shares(values: Sequence[Iterable[str]], weights: Floats) -> CategoryShares | None:
    """The words or tags whose shares of the rows differ most between the groups."""
    rows = defaultdict[str, list[int]](list)
    for row, terms in enumerate(values):
        for term in dict.fromkeys(terms):
            rows[term].append(row)
    common = heapq.nlargest(_MOST_TERMS, rows, key=lambda term: len(rows[term]))
    if not common:
        return None
    shares = np.column_stack([weights[:, rows[term]].sum(axis=1) for term in common])
    # By square roots, so that 1% against 30% counts for more than 50% against 80%.
    shown = np.argsort(-np.ptp(np.sqrt(shares), axis=0), kind="stable")[:_MOST_VALUES]
    return CategoryShares(
        [common[at][:_LONGEST_VALUE] for at in shown], shares[:, shown], len(rows)
    )


def _shares(values: Sequence[str], weights: Floats) -> CategoryShares:
    totals: Counter[str] = Counter()
    for value, weight in zip(values, weights.sum(axis=0).tolist(), strict=True):
        totals[value] += weight
    room = _MOST_VALUES if len(totals) <= _MOST_VALUES else _MOST_VALUES - 1
    shown = sorted(value for value, _ in totals.most_common(room))
    places = {value: place for place, value in enumerate(shown)}
    at = [places.get(value, len(shown)) for value in values]
    shares = np.array([np.bincount(at, group) for group in weights], np.float64)
    return CategoryShares([*shown, None][: shares.shape[1]], shares, len(totals))


def _histogram(numbers: Floats, levels: Floats, weights: Floats) -> Histogram:
    """Every group has the same say in the range, and the smallest sets the number of bins."""
    say = weights.sum(axis=0)
    ends = np.quantile(numbers, [_TAIL, 1 - _TAIL], weights=say, method="inverted_cdf")
    low, high = (ends if ends[0] < ends[1] else levels[[0, -1]]).tolist()
    fewest = min(filter(None, np.count_nonzero(weights, axis=1)))
    bins = int(np.clip(1.5 * math.sqrt(fewest), _FEWEST_BINS, _MOST_BINS))
    # Values on a grid get whole steps to a bin, or else some bins would hold more than others.
    step = float(np.diff(levels).min())
    if (steps := (high - low) / step) < 10 * bins:
        width = step * math.ceil((steps + 1) / _MOST_BINS)
        edges = low - step / 2 + width * np.arange(math.ceil((high - low + step) / width) + 1)
    else:
        edges = np.linspace(low, high, bins + 1)
    at = np.clip(np.searchsorted(edges, numbers, "right") - 1, 0, len(edges) - 2)
    return Histogram(edges, np.array([np.bincount(at, group, len(edges) - 1) for group in weights]))


def _spearman(first: Floats, second: Floats, counts: Floats) -> float:
    if len(counts) < _FEWEST_PAIRS or np.ptp(first) == 0 or np.ptp(second) == 0:
        return math.nan
    covariance = np.cov([_ranks(first, counts), _ranks(second, counts)], aweights=counts)
    return float(covariance[0, 1] / math.sqrt(covariance[0, 0] * covariance[1, 1]))


def _ranks(values: Floats, counts: Floats) -> Floats:
    """As they would be if each value came `counts` times."""
    _, levels = np.unique(values, return_inverse=True)
    sizes = np.bincount(levels, counts)
    return np.asarray((np.cumsum(sizes) - sizes / 2)[levels])
