"""A node's histogram of gradients, and the best split that it shows.

A histogram is float32[groups, BINS, GROUP, 2]: a bin's sums of gradients and of hessians, for four
columns side by side. One vector then covers the four, in its even lanes.
"""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.records import clear_bytes, prefetch
from levbag_core.compiled.simd import LANES, Lanes, add_pair, broadcast, lane, load, where
from levbag_core.compiled.sorting import sort
from levbag_core.experts.boosted.layout import BINS, COLUMNS

GROUP = LANES // 2
GROUP_FLOATS = BINS * LANES
HISTOGRAM_FLOATS = COLUMNS // GROUP * GROUP_FLOATS + LANES  # The last load reads one float more.
L2 = 4.0  # added to each sum of hessians
LEAST_HESSIAN = 3.0  # on each side of a split
_CATEGORY_L2 = 100.0
_AHEAD = 8  # examples


@inline
def cell_of(column: int, place: int) -> int:
    return column // GROUP * GROUP_FLOATS + place * LANES + column % GROUP * 2


@kernel
def fill_histogram(
    histogram: NDArray[np.float32],
    bins: NDArray[np.uint8],
    features: int,
    columns: NDArray[np.uint16],
    examples: NDArray[np.uint32],
    gradients: NDArray[np.float32],
) -> None:
    """`columns` is whole groups."""
    groups = len(columns) // GROUP
    clear_bytes(histogram, 4 * groups * GROUP_FLOATS)
    for at in range(len(examples)):
        prefetch(bins[np.uint64(examples[min(at + _AHEAD, len(examples) - 1)] * features) :])
        first, pair = np.uint64(examples[at] * features), load(gradients, 2 * examples[at])
        for group in range(groups):
            for member in range(GROUP):
                place = bins[first + columns[np.uint64(group * GROUP + member)]]
                add_pair(histogram, group * GROUP_FLOATS + place * LANES + 2 * member, pair)


@kernel
def rank_bins(
    histogram: NDArray[np.float32], column: int, keys: NDArray[np.float64], order: NDArray[np.uint8]
) -> None:
    """Order a category's bins by their mean gradient, shrunk. The missing bin stays first."""
    for place in range(1, len(order)):
        cell = cell_of(column, place)
        mean = histogram[cell] / (histogram[cell + 1] + _CATEGORY_L2)
        keys[place] = np.floor(mean * 2.0**20) * BINS + place
    sort(keys[1 : len(order)])
    for place in range(1, len(order)):
        order[place] = int(keys[place]) % BINS


@kernel
def reorder_bins(
    histogram: NDArray[np.float32], column: int, keys: NDArray[np.float64], order: NDArray[np.uint8]
) -> None:
    for part in range(2):
        for place in range(len(order)):
            keys[place] = histogram[cell_of(column, order[place]) + part]
        for place in range(len(order)):
            histogram[cell_of(column, place) + part] = keys[place]


@kernel
def best_split(histogram: NDArray[np.float32], groups: int) -> tuple[float, int, int, bool]:
    """The gain, the column, the last place that goes left, and whether missing values go left."""
    gradient = hessian = 0.0
    for place in range(BINS):
        gradient += histogram[place * LANES]
        hessian += histogram[place * LANES + 1]
    if hessian <= 2 * LEAST_HESSIAN:
        return 0.0, 0, 0, False
    unsplit = gradient * gradient / (hessian + L2)
    best, best_column, best_cut = unsplit, 0, 0
    for group in range(groups):
        scores, cuts = _scan(histogram, group * GROUP_FLOATS, gradient, hessian)
        for member in range(GROUP):
            if lane(scores, 2 * member) > best:
                best, best_cut = lane(scores, 2 * member), int(lane(cuts, 2 * member))
                best_column = group * GROUP + member
    is_missing_left = best_cut < 0
    if histogram[cell_of(best_column, 0) + 1] < 1e-4 * hessian:  # None is missing: join the most.
        left = 0.0
        for place in range(1, abs(best_cut) + 1):
            left += histogram[cell_of(best_column, place) + 1]
        is_missing_left = 2.0 * left > hessian
    return best - unsplit, best_column, abs(best_cut), is_missing_left


@inline
def _scan(
    histogram: NDArray[np.float32], first: int, gradient: float, hessian: float
) -> tuple[Lanes, Lanes]:
    """Each column's best score and its cut, which is negative if missing values go left."""
    missing_gradient, missing_hessian = load(histogram, first), load(histogram, first + 1)
    best = cuts = cut = left_gradient = left_hessian = broadcast(0.0)
    for at in range(first + LANES, first + GROUP_FLOATS, LANES):
        left_gradient += load(histogram, at)
        left_hessian += load(histogram, at + 1)
        cut += 1.0
        without = _score(left_gradient, left_hessian, gradient, hessian)
        along = _score(
            left_gradient + missing_gradient, left_hessian + missing_hessian, gradient, hessian
        )
        score = where(along > without, along, without)
        cuts = where(score > best, where(along > without, 0.0 - cut, cut), cuts)
        best = where(score > best, score, best)
    return best, cuts


@inline
def _score(left_gradient: Lanes, left_hessian: Lanes, gradient: float, hessian: float) -> Lanes:
    """The sum over both sides of gradient ** 2 / (hessian + L2), with one division."""
    right_gradient, right_hessian = gradient - left_gradient, hessian - left_hessian
    left, right = left_hessian + L2, right_hessian + L2
    score = left_gradient * left_gradient * right + right_gradient * right_gradient * left
    is_allowed = (left_hessian > LEAST_HESSIAN) & (right_hessian > LEAST_HESSIAN)
    return where(is_allowed, score / (left * right), 0.0)
