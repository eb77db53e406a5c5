"""One round of boosting on the log loss.

A tree's splits come from a part of the examples. Its leaves then take a Newton step for every
class, on all of the examples.
"""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.functions import exp
from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.random import bits_at
from levbag_core.compiled.records import clear_bytes
from levbag_core.compiled.simd import LANES, broadcast, load, maximum, minimum, store, sum_lanes
from levbag_core.experts.boosted.drawing import draw_columns, draw_examples
from levbag_core.experts.boosted.growing import grow_tree
from levbag_core.experts.boosted.layout import (
    DEPTH,
    LEAVES,
    Forest,
    State,
    goes_right,
    progress_at,
    size_at,
)
from levbag_core.experts.boosted.splits import L2

_TOTAL_RATE = 4.5  # the learning rate times the trees
_HIGHEST_RATE = 0.4
_LARGEST_VALUE = 1.0
_LEAST_CHANCE = 1e-9
_BLOCK = 256  # examples that go down a tree together


@kernel
def add_tree(state: State, forest: Forest, key: np.uint64) -> int:
    """Returns the work."""
    size, count = size_at(forest.size, 0), progress_at(state.progress, 0).binned
    columns = draw_columns(state, bits_at(key, 0))
    drawn = draw_examples(state, forest, bits_at(key, 1))
    work = grow_tree(state, forest, drawn, columns)
    leaves = state.scratch.nodes[:count]
    _find_leaves(state.fit.bins, forest, leaves)
    _find_values(state, forest, leaves)
    _update_chances(state.fit.chances, size.width, leaves, state.scratch.sums[0])
    size.trees += 1
    return work + count * 10 + (count + 2 * LEAVES) * 3 * size.width // LANES


@kernel
def _find_leaves(bins: NDArray[np.uint8], forest: Forest, leaves: NDArray[np.uint8]) -> None:
    """Level by level, so that no example's step waits for its last."""
    size = size_at(forest.size, 0)
    features, masks, stride = forest.features[size.trees], forest.masks[size.trees], size.features
    for start in range(0, len(leaves), _BLOCK):
        nodes, block = leaves[start : start + _BLOCK], bins[start * stride :]
        for at in range(len(nodes)):
            nodes[at] = 1
        for _ in range(DEPTH):
            for at in range(len(nodes)):
                node = nodes[at]
                place = block[np.uint64(at * stride + features[node])]
                nodes[at] = np.uint64(2 * node) + goes_right(masks[node], place)
        for at in range(len(nodes)):
            nodes[at] -= LEAVES


@inline
def _find_values(state: State, forest: Forest, leaves: NDArray[np.uint8]) -> None:
    """Also leaves e to the power of each, times a constant, in the first row of `sums`."""
    fit, size, sums = state.fit, size_at(forest.size, 0), state.scratch.sums
    expected, observed, hessians, width = sums[0], sums[1], sums[2], size.width
    for part in range(3):
        clear_bytes(sums[part], 4 * LEAVES * width)
    for example in range(len(leaves)):
        leaf, weight = leaves[example] * width, fit.weights[example]
        observed[np.uint64(leaf + fit.labels[example])] += weight
        for first in range(0, width, LANES):
            chance, at = load(fit.chances, example * width + first), leaf + first
            store(expected, at, load(expected, at) + weight * chance)
            store(hessians, at, load(hessians, at) + weight * chance * (1.0 - chance))
    rate = min(_TOTAL_RATE / size.planned, _HIGHEST_RATE)
    for leaf in range(LEAVES):
        most = 0.0
        for label in range(width):
            most = max(most, hessians[leaf * width + label])
        forest.rates[size.trees, leaf] = rate / (most + L2)
    for at in range(0, LEAVES * width, LANES):
        step = rate * (load(observed, at) - load(expected, at)) / (load(hessians, at) + L2)
        value = minimum(maximum(step, -_LARGEST_VALUE), _LARGEST_VALUE)
        store(forest.values, size.trees * LEAVES * width + at, value)
        store(expected, at, exp(value - _LARGEST_VALUE))


@inline
def _update_chances(
    chances: NDArray[np.float32],
    width: int,
    leaves: NDArray[np.uint8],
    factors: NDArray[np.float32],
) -> None:
    """Adding to a score multiplies its chance, so no example needs an exponential of its own."""
    for example in range(len(leaves)):
        start, leaf, total = example * width, leaves[example] * width, broadcast(0.0)
        for first in range(0, width, LANES):
            total += load(chances, start + first) * load(factors, leaf + first)
        scale = 1.0 / broadcast(sum_lanes(total))
        for first in range(0, width, LANES):
            chance = load(chances, start + first) * load(factors, leaf + first) * scale
            store(chances, start + first, maximum(chance, _LEAST_CHANCE))
