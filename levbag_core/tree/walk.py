"""Branches, and the way through them from the root to a leaf."""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.jit import inline, kernel
from levbag_core.compiled.primitives import (
    ABOVE,
    BELOW,
    EQUAL,
    UNORDERED,
    compare,
    keep_rolled,
    lowest_bit,
)
from levbag_core.compiled.records import Bytes, Floats, floats_at, prefetch
from levbag_core.compiled.simd import LANES, broadcast, equal, load, store, where
from levbag_core.inputs.example import (
    Example,
    example_of,
    is_category,
    nth_category,
    nth_number,
    values_of,
)
from levbag_core.tree.layout import NO_LINK, NODE_BYTES, Node, Tree, node_at, root_of, stats_at
from levbag_core.tree.memory import add_node

_OLDEST_SPLITS = 32  # Few examples reach a later one, so it costs less to follow those few.
_MOST_COLUMNS = 256  # To transpose wider rows would take longer than the walk does.
_CACHE_LINE = 64
_PREFETCHED_LINES = 4  # of a `ClassStats`. The CPU goes on from there by itself.


@inline
def fork(tree: Tree, node: Node, column: int, cut: float) -> tuple[int, int]:
    """Give a node two empty children, and return them: for outside the cut, and for inside."""
    inside = add_node(tree)
    node.children, node.column, node.cut = add_node(tree), column, cut
    node.routes[UNORDERED] = node.routes[ABOVE] = 0
    node.routes[BELOW], node.routes[EQUAL] = 0 if is_category(column) else NODE_BYTES, NODE_BYTES
    return node.children, inside


@inline
def send_missing_inside(node: Node) -> None:
    node.routes[UNORDERED] = NODE_BYTES


@kernel
def transpose(examples: Bytes, columns: NDArray[np.float32]) -> None:
    """Copy a run's values to float32[columns, RUN_LENGTH] for `find_leaves`, once for all trees."""
    if _is_transposed(examples, columns):
        first = example_of(examples, 0)  # Columns that appear later in the run have no splits yet.
        for nth in range(first.numbers + first.categories):
            column = nth_number(nth) if nth < first.numbers else nth_category(nth - first.numbers)
            for index in range(len(examples)):
                columns[column, index] = values_of(example_of(examples, index))[column]


@inline
def _is_transposed(examples: Bytes, columns: NDArray[np.float32]) -> bool:
    return len(examples) >= LANES and len(columns) <= _MOST_COLUMNS


@kernel
def find_leaves(
    tree: Tree,
    examples: Bytes,
    columns: NDArray[np.float32],
    links: NDArray[np.int32],
    scratch: Floats,
) -> None:
    """Put the leaf of each of 1 to 64 examples in `links`.

    `columns` are what `transpose` made of them, and `scratch` has room for RUN_LENGTH floats.

    Below the oldest splits they go down together, a level at a time, so no step waits for the
    memory or the comparison of the one before. Those still walking are the bits of one word,
    because a list of them would be written at places that depend on those comparisons.
    """
    for first in range(0, len(examples), LANES):
        keep_rolled()
        store(scratch, first, 0.0)
    if _is_transposed(examples, columns):
        _pass_oldest_splits(tree, columns, len(examples), scratch)
    root, walking = root_of(tree), 0
    for index in range(len(examples)):
        keep_rolled()
        links[index] = link = root - int(scratch[index])
        walking |= int(node_at(tree, link).children != NO_LINK) << index
        _prefetch_below(tree, node_at(tree, link))
    while walking:
        waiting = walking
        while waiting:
            index = lowest_bit(waiting)
            waiting ^= 1 << index
            links[index] = link = _step(node_at(tree, links[index]), example_of(examples, index))
            walking ^= int(node_at(tree, link).children == NO_LINK) << index
            _prefetch_below(tree, node_at(tree, link))


@inline
def _pass_oldest_splits(
    tree: Tree, columns: NDArray[np.float32], count: int, places: Floats
) -> None:
    """Test eight examples at a time on each split, and move on those that are at it.

    A place is a node's distance from the root in bytes. Nodes lie in the order in which they were
    made, so parents come before their children, and the busiest tend to come first.
    """
    root = root_of(tree)
    last = max(tree.nodes_start, root - 2 * _OLDEST_SPLITS * NODE_BYTES)
    for link in range(root, last, -NODE_BYTES):
        node = node_at(tree, link)
        if node.children >= last:
            here, cut = broadcast(root - link), broadcast(node.cut)
            outside = broadcast(link - node.children)
            inside, below = outside - NODE_BYTES, outside - node.routes[BELOW]
            missing = outside - node.routes[UNORDERED]
            values = floats_at(columns, node.column * columns.strides[0])
            for first in range(0, count, LANES):
                keep_rolled()
                value, place = load(values, first), load(places, first)
                step = where(value > cut, outside, where(equal(value, cut), inside, missing))
                step = where(value < cut, below, step)
                # A sum, as LLVM makes a choice into a masked store, which is slow on AMD's CPUs.
                store(places, first, place + where(equal(place, here), step, 0.0))


@inline
def _prefetch_below(tree: Tree, node: Node) -> None:
    """A branch's two children, or the start of a leaf's first stats. No node has both."""
    link = node.children + node.first_stats
    prefetch(node_at(tree, link))
    prefetch(node_at(tree, link + NODE_BYTES))


@inline
def prefetch_stats(tree: Tree, link: int) -> int:
    """Start to bring a `ClassStats` into cache. Returns the next, or NO_LINK for NO_LINK."""
    for line in range(_PREFETCHED_LINES):
        prefetch(stats_at(tree, link + line * _CACHE_LINE))
    return stats_at(tree, link).next * (link != NO_LINK)


@inline
def leaf_below(tree: Tree, link: int, example: Example) -> int:
    """Go on from a node, such as a leaf that has split since it was found."""
    while node_at(tree, link).children != NO_LINK:
        link = _step(node_at(tree, link), example)
    return link


@inline
def _step(node: Node, example: Example) -> int:
    # A table, because a branch here would be mispredicted half the time.
    route: int = node.routes[compare(values_of(example)[node.column], node.cut)]
    return node.children + route
