"""Grows one tree's splits, depth first, on the examples and columns that were drawn for it."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.simd import LANES, load, store
from levbag_core.experts.boosted.layout import (
    BINS,
    DEPTH,
    LEAVES,
    Forest,
    State,
    goes_right,
    size_at,
)
from levbag_core.experts.boosted.splits import (
    GROUP,
    GROUP_FLOATS,
    best_split,
    fill_histogram,
    rank_bins,
    reorder_bins,
)

_LEAST_GAIN = 0.1


@kernel
def grow_tree(state: State, forest: Forest, drawn: int, columns: int) -> int:
    """Writes the splits of the forest's next tree. Returns the work."""
    grower, size, groups = state.grower, size_at(forest.size, 0), columns // GROUP
    features, masks, pending = forest.features[size.trees], forest.masks[size.trees], grower.pending
    for node in range(LEAVES):
        features[node] = masks[node] = 0
    work = _measure(state, forest, grower.examples[0, :drawn], columns, 0)
    top = 0
    _put(pending[0], 1, 0, 0, drawn)
    while top >= 0:
        node, depth, start, end = pending[top, 0], pending[top, 1], pending[top, 2], pending[top, 3]
        gain, column, cut, is_missing_left = best_split(grower.histograms[top], groups)
        work += 250 * groups
        if gain > _LEAST_GAIN:
            features[node] = grower.columns[column]
            masks[node] = _mask(grower.orders[column], cut, is_missing_left)
        if gain <= _LEAST_GAIN or depth == DEPTH - 1:
            top -= 1
            continue
        source, target = grower.examples[depth % 2, start:end], grower.examples[1 - depth % 2]
        bins = state.fit.bins[features[node] :]
        middle = start + _partition(source, target[start:end], bins, size.features, masks[node])
        # Only the smaller child is measured. What is left of the parent's sums is the other's.
        is_left_smaller = int(middle - start < end - middle)
        _put(pending[top + is_left_smaller], 2 * node, depth + 1, start, middle)
        _put(pending[top + 1 - is_left_smaller], 2 * node + 1, depth + 1, middle, end)
        top += 1
        smaller = target[pending[top, 2] : pending[top, 3]]
        work += 2 * (end - start) + _measure(state, forest, smaller, columns, top)
        larger, measured = grower.histograms[top - 1], grower.histograms[top]
        for at in range(0, groups * GROUP_FLOATS, LANES):
            store(larger, at, load(larger, at) - load(measured, at))
    return work


@kernel
def _measure(
    state: State, forest: Forest, examples: NDArray[np.uint32], columns: int, top: int
) -> int:
    """Fill a pending node's histogram. The root's sets the order of categories for the tree."""
    grower, features = state.grower, size_at(forest.size, 0).features
    histogram, chosen = grower.histograms[top], grower.columns[:columns]
    fill_histogram(histogram, state.fit.bins, features, chosen, examples, grower.gradients)
    work = len(examples) * (3 + columns // 2) + 30 * columns
    for column in range(columns):
        order = grower.orders[column]
        if top == 0:
            for place in range(BINS):
                order[place] = place
        if state.is_category[chosen[column]]:
            used = 2
            while forest.edges[chosen[column], used - 2] < np.inf:
                used += 1
            if top == 0:
                rank_bins(histogram, column, grower.keys, order[:used])
            reorder_bins(histogram, column, grower.keys, order[:used])
            work += 6 * used
    return work


@inline
def _put(entry: NDArray[np.int64], node: int, depth: int, start: int, end: int) -> None:
    entry[0], entry[1], entry[2], entry[3] = node, depth, start, end


@inline
def _mask(order: NDArray[np.uint8], cut: int, is_missing_left: bool) -> np.uint64:
    mask = np.uint64(not is_missing_left)
    for place in range(cut + 1, BINS):
        mask |= np.uint64(1) << np.uint64(order[place])
    return mask


@inline
def _partition(
    source: NDArray[np.uint32],
    target: NDArray[np.uint32],
    bins: NDArray[np.uint8],
    stride: int,
    mask: np.uint64,
) -> int:
    """Returns how many go left. Each is written at both ends, which spares a branch."""
    left, right = 0, len(source) - 1
    for example in source:
        target[np.uint64(left)] = target[np.uint64(right)] = example
        side = np.int64(goes_right(mask, bins[np.uint64(example * stride)]))
        left, right = left + 1 - int(side), right - int(side)
    return left
