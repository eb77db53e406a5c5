"""Bins: a number's quantiles, or a category's commonest values.

Bin 0 is for missing values. For a category, bin 1 is for all values without a bin of their own.
"""

import math

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.sorting import sort
from levbag_core.experts.boosted.layout import BINS

_EDGES = BINS - 2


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
    found, inside, left = 0, 0.0, float(total)
    for at in range(len(values) - 1):
        inside += counts[at]
        spare = _EDGES - found
        is_full = inside + 0.5 * counts[at + 1] >= left / (spare + 1)
        if spare > 0 and (is_full or len(values) - 1 - at <= spare):
            middle = np.float32(0.5 * (values[at] + values[at + 1]))
            edges[found] = middle if middle < values[at + 1] else values[at]
            found, inside, left = found + 1, 0.0, left - inside
