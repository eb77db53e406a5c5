"""Bins: a number's quantiles, or a category's commonest values.

Bin 0 is for missing values. For a category, bin 1 is for all values without a bin of their own.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.random import bits_at, uniform
from levbag_core.compiled.sorting import sort
from levbag_core.experts.boosted.layout import BINS, LEAVES, Forest, goes_right, size_at

_EDGES = BINS - 2
_REFINED = 4  # cuts of a number, each of which takes three edges
_QUANTILES = _EDGES - 3 * _REFINED


@inline
def bin_row(
    row: NDArray[np.float32],
    edges: NDArray[np.float32],
    is_category: NDArray[np.bool_],
    bins: NDArray[np.uint8],
) -> None:
    """Fills all of `bins`, which may be shorter than the row."""
    for feature in range(len(bins)):
        value, lower = row[feature], 0
        for half in (32, 16, 8, 4, 2, 1):
            lower += half * (edges[feature, np.uint64(lower + half - 1)] < value)
        if is_category[feature]:
            lower = (lower + 1) * (edges[feature, lower] == value)
        bins[feature] = 0 if math.isnan(value) else lower + 1


@kernel
def find_edges(
    column: NDArray[np.float32],
    is_category: bool,
    scratch: NDArray[np.float64],
    most: int,
    edges: NDArray[np.float32],
) -> bool:
    """From the first `most` values that are present. Returns whether the column varies."""
    values, counts = scratch[0], scratch[1]
    present = read = 0
    while read < len(column) and present < most:
        values[present] = column[read]
        present += not math.isnan(column[read])
        read += 1
    sort(values[:present])
    distinct = 0
    for at in range(present):
        if distinct == 0 or values[at] != values[distinct - 1]:
            values[distinct], counts[distinct] = values[at], 0.0
            distinct += 1
        counts[distinct - 1] += 1.0
    for at in range(BINS):
        edges[at] = math.inf
    if is_category:
        _keep_commonest(values[:distinct], counts, edges)
    else:
        _cut_evenly(values[:distinct], counts, present, edges)
    return distinct + (present < read) > 1


@inline
def _keep_commonest(
    values: NDArray[np.float64], counts: NDArray[np.float64], edges: NDArray[np.float32]
) -> None:
    too_rare, kept = 0, len(values)
    while kept > _EDGES:
        too_rare += 1
        for at in range(len(values)):
            kept -= counts[at] == too_rare
    found, ties = 0, _EDGES - kept
    for at in range(len(values)):
        if counts[at] > too_rare or (counts[at] == too_rare and ties > 0):
            ties -= counts[at] == too_rare
            edges[found] = values[at]
            found += 1


@inline
def _cut_evenly(
    values: NDArray[np.float64], counts: NDArray[np.float64], total: int, edges: NDArray[np.float32]
) -> None:
    """Each bin takes an even share of what is left, so that one common value wastes no bins."""
    most = _EDGES if len(values) <= _EDGES else _QUANTILES
    found, inside, left = 0, 0.0, float(total)
    for at in range(len(values) - 1):
        inside += counts[at]
        spare = most - found
        is_full = inside + 0.5 * counts[at + 1] >= left / (spare + 1)
        if spare > 0 and (is_full or len(values) - 1 - at <= spare):
            middle = np.float32(0.5 * (values[at] + values[at + 1]))
            edges[found] = middle if middle < values[at + 1] else values[at]
            found, inside, left = found + 1, 0.0, left - inside


@inline
def has_quantiles(edges: NDArray[np.float32]) -> bool:
    """Whether a number has too many values for each to have its own bin."""
    return bool(edges[_QUANTILES - 1] < math.inf and edges[_QUANTILES] == math.inf)


@kernel
def refine_edges(
    edges: NDArray[np.float32],
    last: Forest,
    feature: int,
    scratch: NDArray[np.float64],
    key: np.uint64,
) -> None:
    """Add the cuts of a number that the last fit used most, and a random one on each side.

    Fit by fit, this finds a sharp threshold that lies between two quantiles.
    """
    uses, merged, found = scratch[0, :BINS], scratch[1], _QUANTILES
    _count_uses(last, feature, uses)
    for edge in range(_QUANTILES):
        merged[edge] = edges[edge]
    for turn in range(_REFINED):
        best = np.argmax(uses)
        cut, upper = last.edges[feature, best], 1
        if uses[best] > 0.0 and cut < math.inf:
            while upper < _QUANTILES - 1 and edges[upper] < cut:
                upper += 1
            gap = edges[upper] - edges[upper - 1]
            merged[found] = cut
            merged[found + 1] = cut - gap * uniform(bits_at(key, 2 * turn)) ** 2
            merged[found + 2] = cut + gap * uniform(bits_at(key, 2 * turn + 1)) ** 2
            found += 3
        uses[best] = 0.0
    sort(merged[:found])
    for edge in range(found):
        edges[edge] = merged[edge]


@inline
def _count_uses(forest: Forest, feature: int, uses: NDArray[np.float64]) -> None:
    """By edge. A split counts for more, the nearer it is to its tree's root."""
    for edge in range(BINS):
        uses[edge] = 0.0
    for tree in range(size_at(forest.size, 0).trees):
        for node in range(1, LEAVES):
            mask = forest.masks[tree, node]
            if forest.features[tree, node] == feature and goes_right(mask, BINS - 1):
                edge = 0
                while not goes_right(mask, edge + 2):  # the first bin above the edge
                    edge += 1
                uses[edge] += 1.0 / node
